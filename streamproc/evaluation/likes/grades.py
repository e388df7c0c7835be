"""Every likes model's grades on the predictions that the engine made in time order."""

import numpy as np
from msgspec import Struct

from streamproc.evaluation.history import LikedPost, LikeHistory
from streamproc.evaluation.uncertainty import ENOUGH_ITEMS, Estimate, TooLittle, bootstrap
from streamproc.jit import Array
from streamproc.measures import average_precision, calibration_error, level_scores, misordered, reliability
from streamproc.settings import Rules
from streamproc.settings.values import duration_text

ENOUGH_OF_EACH_LEVEL = 5


class LevelGrades(Struct):
    """One model at the moment of posting. `misordered` is against the final number of likes."""

    average_precision: Estimate
    misordered: Estimate
    macro_precision: Estimate
    macro_recall: Estimate
    high_recall: Estimate


class LikeRevision(Struct):
    """The forecast at one revision, among the posts that got that far."""

    revision: int
    graded: int
    popular_share: float
    average_precision: float
    calibration_error: Estimate
    reliability: list[tuple[float, float]]


class LikeGrades(Struct, tag_field="status", tag="graded"):
    """The predictions made at posting, graded against whether each post became popular."""

    predicted: int
    graded: int
    popular_share: float
    models: dict[str, LevelGrades]
    revisions: list[LikeRevision]


def graded_posts(history: LikeHistory) -> list[LikedPost]:
    """The settled posts, but for the first third, on which models warm up."""
    return history.settled[len(history.settled) // 3 :]


def grade_likes(history: LikeHistory, rules: Rules) -> LikeGrades | TooLittle:
    """Grade the models on the predictions made at posting."""
    posts = graded_posts(history)
    popular = np.array([post.outcome.popular for post in posts], bool)
    if not _enough(posts):
        return TooLittle(
            f"{history.predicted:,} posts were predicted, and {len(posts):,} can be graded, {popular.sum():,} of them "
            f"popular; {ENOUGH_ITEMS} are needed, with {ENOUGH_OF_EACH_LEVEL} popular and {ENOUGH_OF_EACH_LEVEL} not. "
            f"A post is graded if its horizon of {duration_text(rules.like_horizon)} passes within the log, and it is "
            "not among the first third. Give a longer log with its posts, or change --like-horizon or --popular-likes."
        )
    made = [post.predictions[0] for post in posts]
    likes = np.array([post.outcome.likes for post in posts])
    chance, expected, median, ols = np.array([(p.p_popular, p.score, p.models.median, p.models.ols) for p in made]).T
    in_category = np.array([post.category_median for post in posts])
    models = {  # what orders posts by level, what orders them by likes, and which are called high
        "forecast": (chance, expected, np.array([each.level == "high" for each in made])),
        "ols": (ols, ols, ols >= 0.5),
        "median": (median, median, median >= rules.popular_likes),
        "median/cat": (in_category, in_category, in_category >= rules.popular_likes),
    }
    revisions: list[LikeRevision] = []
    while _enough(later := [post for post in posts if len(revisions) in post.predictions]):
        revisions.append(_revision(later, len(revisions)))
    return LikeGrades(
        predicted=history.predicted,
        graded=len(posts),
        popular_share=float(popular.mean()),
        models={name: _level_grades(*said, popular, likes) for name, said in models.items()},
        revisions=revisions,
    )


def _enough(posts: list[LikedPost]) -> bool:
    popular = sum(post.outcome.popular for post in posts)
    return len(posts) >= ENOUGH_ITEMS and min(popular, len(posts) - popular) >= ENOUGH_OF_EACH_LEVEL


def _level_grades(chance: Array, expected: Array, said_high: Array, popular: Array, likes: Array) -> LevelGrades:
    def measure(chosen: Array) -> dict[str, float]:
        levels = level_scores(said_high[chosen], popular[chosen])
        return {
            "average_precision": average_precision(chance[chosen], popular[chosen]),
            "misordered": misordered(expected[chosen], likes[chosen]),
            "macro_precision": levels.macro_precision,
            "macro_recall": levels.macro_recall,
            "high_recall": levels.high_recall,
        }

    return LevelGrades(**bootstrap(measure, len(likes), largest=20_000))


def _revision(posts: list[LikedPost], revision: int) -> LikeRevision:
    chance = np.array([post.predictions[revision].p_popular for post in posts])
    popular = np.array([post.outcome.popular for post in posts])
    error = bootstrap(lambda chosen: {"error": calibration_error(chance[chosen], popular[chosen])}, len(posts))
    return LikeRevision(
        revision=revision,
        graded=len(posts),
        popular_share=float(popular.mean()),
        average_precision=average_precision(chance, popular),
        calibration_error=error["error"],
        reliability=reliability(chance, popular, 10),
    )
