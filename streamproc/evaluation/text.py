"""What the posts' embeddings are worth: the same predictions, made with them and without."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct

from streamproc.evaluation.history import LikeHistory, VoteHistory, replay_history
from streamproc.evaluation.likes.grades import graded_posts
from streamproc.evaluation.uncertainty import ENOUGH_ITEMS, Estimate, bootstrap
from streamproc.evaluation.votes.grades import graded_items
from streamproc.evaluation.votes.tallies import errors
from streamproc.events.table import SIZE_MASK, Events
from streamproc.jit import Array
from streamproc.measures import average_precision, misordered
from streamproc.settings import Rules


class TextGrades(Struct):
    """Each measure with embeddings over the same without. `worth_it` is null if the change could be chance."""

    worth_it: bool | None
    ratios: dict[str, Estimate]


def _grades(measure: Callable[[Array, Array], dict[str, float]], ours: Array, plain: Array) -> TextGrades:
    def ratios(chosen: Array) -> dict[str, float]:
        without = measure(plain, chosen)
        return {name: value / (without[name] or math.nan) for name, value in measure(ours, chosen).items()}

    found = bootstrap(ratios, len(ours))
    worse = found["misordered"].exceeds(1)
    return TextGrades(None if worse is None or np.isnan(found["misordered"].value) else not worse, found)


def grade_text(
    log: Sequence[Events], rules: Rules, votes: VoteHistory, likes: LikeHistory
) -> dict[str, TextGrades] | None:
    """Replay the log without its embeddings, if it has any, and grade each signal that has enough items."""
    if not any((events.details["embedding"] & SIZE_MASK).any() for events in log):
        return None
    bare = [events._replace(details=events.details.copy()) for events in log]
    for events in bare:
        events.details["embedding"] = 0
    plain_votes, plain_likes = replay_history(bare, rules)
    grades = {}
    if len(items := graded_items(votes, rules)) >= ENOUGH_ITEMS:
        truth = np.array([item.popularity for item in items])

        def of_votes(score: Array, chosen: Array) -> dict[str, float]:
            found = errors(score[chosen], truth[chosen])
            return {"misordered": found.misordered, "regret_at_10": found.regret_at_10}

        scores = ([item.predictions[0].score for item in each] for each in (items, graded_items(plain_votes, rules)))
        grades["votes"] = _grades(of_votes, *map(np.array, scores))
    if len(posts := graded_posts(likes)) >= ENOUGH_ITEMS:
        final = np.array([post.outcome.likes for post in posts])

        def of_likes(made: Array, chosen: Array) -> dict[str, float]:
            return {
                "misordered": misordered(made[chosen, 0], final[chosen]),
                "average_precision": average_precision(made[chosen, 1], final[chosen] >= rules.popular_likes),
            }

        both = ([post.predictions[0] for post in each] for each in (posts, graded_posts(plain_likes)))
        grades["likes"] = _grades(of_likes, *(np.array([(one.score, one.p_popular) for one in each]) for each in both))
    return grades
