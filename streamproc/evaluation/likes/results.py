"""What the second paper's study yields."""

from msgspec import Struct

from streamproc.evaluation.uncertainty import Estimate, Finding

FEATURE_SETS = {
    "user": ("user",),
    "user/cat": ("user/cat",),
    "venue": ("venue",),
    "content": ("content",),
    "user+venue": ("user", "venue"),
    "all": ("user", "venue", "content"),
}


class Strategy(Struct):
    """One model on one set of features: its mean over every window and undersample."""

    model: str
    features: str
    macro_precision: Estimate
    macro_recall: Estimate
    high_precision: Estimate
    high_recall: Estimate


class Difference(Struct):
    """The p-values of two tests that some strategies are alike in one measure. Null if the runs do not vary."""

    between: str
    measure: str
    anova: float
    kruskal_wallis: float


class Feature(Struct):
    """One feature over the candidates, before its logarithm is taken."""

    group: str
    name: str
    information_gain: float  # bits, with the levels balanced
    least: float
    mean: float
    most: float
    variation: float | None  # deviation over mean


class Removal(Struct):
    """`ols` on the most informative features, just before the least of them is removed too."""

    features: int
    least_informative: str
    macro_recall: Estimate
    high_recall: Estimate


class LikeStudy(Struct, tag_field="status", tag="graded"):
    """What the paper's table 1 and figures 1 to 3 show, for this log."""

    candidates: int
    popular_share: float
    runs: int
    windows_on_latest_posts: int  # trained as in the paper; the rest had too few authors, and trained on every post
    strategies: list[Strategy]
    differences: list[Difference]
    features: list[Feature]  # the most informative first
    removals: list[Removal]
    findings: list[Finding] = []

    def at(self, model: str, features: str) -> Strategy:
        """One row of `strategies`."""
        return next(row for row in self.strategies if (row.model, row.features) == (model, features))
