"""The study of Vasconcelos, Almeida and Goncalves, "What Makes Your Opinion Popular?", on another log.

The features are the engine's own, as they stood at each posting, with parts of speech added.
"""

import warnings
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import f_oneway, kruskal
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import MinMaxScaler

from streamproc.evaluation.history import LikedPost, LikeHistory
from streamproc.evaluation.likes.grades import ENOUGH_OF_EACH_LEVEL
from streamproc.evaluation.likes.learners import LEARNERS, fit, says_high, tuned
from streamproc.evaluation.likes.results import FEATURE_SETS, Difference, Feature, LikeStudy, Removal, Strategy
from streamproc.evaluation.likes.speech import is_foreign, parts_of_speech
from streamproc.evaluation.uncertainty import ENOUGH_ITEMS, TooLittle, mean_of
from streamproc.events.times import MILLISECOND
from streamproc.jit import Array
from streamproc.likes.features import FEATURES, PAPER_FEATURES
from streamproc.measures import LevelScores, level_scores
from streamproc.settings import Rules

_LEAST_POSTS = 5  # by an author
_WINDOWS = _UNDERSAMPLES = 5
_TRAINING_SLICES = 4  # each window tests on the one slice after them
_MOST_CANDIDATES = 200_000
_MOST_OF_A_LEVEL = 400  # in one training sample
_MOST_TESTED_OF_A_LEVEL = 2000
_ENOUGH_LATEST = 50  # of each level, to train on authors' latest posts alone
_BINS = 10

_Name = tuple[str, str]  # group and feature


class _Window(NamedTuple):
    samples: list[Array]  # balanced sets of training posts
    tested: Array
    on_latest: bool


def study_likes(history: LikeHistory, rules: Rules) -> LikeStudy | TooLittle:
    """Filter the settled posts as the paper does, then train and test in sliding windows."""
    by_author = Counter(post.author for post in history.settled if post.author)
    posts = [post for post in history.settled[-_MOST_CANDIDATES:] if by_author[post.author] >= _LEAST_POSTS]
    posts = [post for post in posts if not is_foreign(post.text)]
    high = np.array([post.outcome.popular for post in posts], bool)
    windows = list(_windows(posts, high, rules.like_horizon)) if len(posts) >= ENOUGH_ITEMS else []
    if len(windows) < 2:
        return TooLittle(
            f"The paper keeps settled posts, not in a foreign language, by authors of {_LEAST_POSTS} or more. That "
            f"leaves {len(posts):,}, {high.sum():,} of them popular. Two windows are needed, with "
            f"{ENOUGH_OF_EACH_LEVEL} posts of each level settled before the test begins, and one of each in the test."
        )
    raw = dict(zip(FEATURES[:PAPER_FEATURES], np.array([post.features for post in posts]).T, strict=False))
    raw |= {("content", name): column for name, column in parts_of_speech([post.text for post in posts]).items()}
    columns = {name: np.sign(column) * np.log1p(abs(column)) for name, column in raw.items()}
    runs = _fixed_strategies(posts, high, windows, rules)
    for features, groups in FEATURE_SETS.items():
        matrix = np.column_stack([column for (group, _), column in columns.items() if group in groups])
        runs |= {(model, features): _runs(model, matrix, high, windows) for model in LEARNERS}
    ranked = _features(raw, high)
    kept = [(each.group, each.name) for each in ranked if each.group in FEATURE_SETS["all"]]
    return LikeStudy(
        candidates=len(posts),
        popular_share=float(high.mean()),
        runs=len(windows) * _UNDERSAMPLES,
        windows_on_latest_posts=sum(window.on_latest for window in windows),
        strategies=[Strategy(*name, *map(mean_of, zip(*scores, strict=True))) for name, scores in runs.items()],
        differences=list(_differences(runs)),
        features=ranked,
        removals=[_removal(kept[:count], columns, high, windows) for count in range(len(kept), 0, -1)],
    )


def _windows(posts: list[LikedPost], high: Array, horizon: int) -> Iterator[_Window]:
    random = np.random.default_rng(0)
    posted = np.array([post.predictions[0].ts * MILLISECOND for post in posts])
    slices = np.array_split(np.argsort(posted, kind="stable"), _TRAINING_SLICES + _WINDOWS)
    for first in range(_WINDOWS):
        training, tested = np.concatenate(slices[first : first + _TRAINING_SLICES]), slices[first + _TRAINING_SLICES]
        training = training[posted[training] + horizon <= posted[tested[0]]]
        latest = np.array(list({posts[post].author: post for post in training}.values()), int)
        on_latest = bool(np.bincount(high[latest], minlength=2).min() >= _ENOUGH_LATEST)
        training = latest if on_latest else training
        levels = training[high[training]], training[~high[training]]
        size = min(*map(len, levels), _MOST_OF_A_LEVEL)
        rarer = np.bincount(high[tested], minlength=2).min()
        if size >= ENOUGH_OF_EACH_LEVEL and rarer:
            samples = [
                np.concatenate([random.choice(level, size, replace=False) for level in levels])
                for _ in range(_UNDERSAMPLES)
            ]
            # A long test is sampled whole, so that it keeps the real balance of levels.
            yield _Window(
                samples, random.permutation(tested)[: len(tested) * _MOST_TESTED_OF_A_LEVEL // rarer], on_latest
            )


def _fixed_strategies(
    posts: list[LikedPost], high: Array, windows: list[_Window], rules: Rules
) -> dict[_Name, list[LevelScores]]:
    """Those that no sample trains: one run a window."""
    said = {
        ("forecast", "all"): np.array([post.predictions[0].level == "high" for post in posts]),
        ("median", "user"): np.array([post.predictions[0].models.median for post in posts]) >= rules.popular_likes,
        ("median", "user/cat"): np.array([post.category_median for post in posts]) >= rules.popular_likes,
    }
    return {name: [level_scores(each[w.tested], high[w.tested]) for w in windows] for name, each in said.items()}


def _runs(model: str, matrix: Array, high: Array, windows: list[_Window]) -> list[LevelScores]:
    scores = []
    for window in windows:
        learner = None
        for sample in window.samples:
            scaler = MinMaxScaler(clip=True).fit(matrix[sample])
            training = scaler.transform(matrix[sample])
            learner = learner or tuned(model, training, high[sample])
            said = says_high(fit(learner, training, high[sample]), scaler.transform(matrix[window.tested]))
            scores.append(level_scores(said, high[window.tested]))
    return scores


def _differences(runs: dict[_Name, list[LevelScores]]) -> Iterator[Difference]:
    contrasts = {
        "learners, on user+venue": [(model, "user+venue") for model in LEARNERS],
        "feature sets, with ols": [("ols", features) for features in FEATURE_SETS],
        "ols and median, on user": [("ols", "user"), ("median", "user")],
        "user and user+venue, with ols": [("ols", "user"), ("ols", "user+venue")],
        "user+venue and all, with ols": [("ols", "user+venue"), ("ols", "all")],
    }
    for between, strategies in contrasts.items():
        for measure in ("macro_precision", "macro_recall", "high_recall"):
            groups = [[getattr(run, measure) for run in runs[strategy]] for strategy in strategies]
            p_values = [np.nan, np.nan]
            if np.ptp(np.concatenate(groups)):
                with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a group may be constant
                    p_values = [float(test(*groups).pvalue) for test in (f_oneway, kruskal)]
            yield Difference(between, measure, *p_values)


def _features(raw: dict[_Name, Array], high: Array) -> list[Feature]:
    features = []
    for name, column in raw.items():
        bins = np.searchsorted(np.quantile(column, np.arange(1, _BINS) / _BINS), column)
        mean = float(column.mean())
        variation = float(column.std() / abs(mean)) if mean else None
        features.append(
            Feature(*name, _information_gain(bins, high), float(column.min()), mean, float(column.max()), variation)
        )
    return sorted(features, key=lambda feature: -feature.information_gain)


def _information_gain(bins: Array, high: Array) -> float:
    table = np.array([np.bincount(bins[level], minlength=_BINS) / level.sum() for level in (high, ~high)])
    return float(mutual_info_score(None, None, contingency=np.rint(table * 1e6).astype(int)) / np.log(2))


def _removal(kept: list[_Name], columns: dict[_Name, Array], high: Array, windows: list[_Window]) -> Removal:
    runs = _runs("ols", np.column_stack([columns[name] for name in kept]), high, windows)
    recalls = (mean_of([run.macro_recall for run in runs]), mean_of([run.high_recall for run in runs]))
    return Removal(len(kept), ": ".join(kept[-1]), *recalls)
