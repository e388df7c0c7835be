"""The sections on likes."""

from msgspec.structs import astuple

from streamproc.evaluation.likes.grades import LikeGrades
from streamproc.evaluation.likes.results import FEATURE_SETS, LikeStudy
from streamproc.evaluation.report.document import Comparison, Plot, Section, Table, findings_table
from streamproc.evaluation.report.votes import calibration_plot
from streamproc.evaluation.uncertainty import Estimate

_MEASURES = {"macro_precision": "macro precision", "macro_recall": "macro recall", "high_recall": "recall of high"}
_FEATURES_PLOTTED = 12


def grades_section(grades: LikeGrades) -> Section:
    """The models at the moment of posting."""
    ours, first = grades.models["forecast"], grades.revisions[0]
    precisions = {name: each.average_precision for name, each in grades.models.items()}
    return Section(
        "Likes",
        f"{grades.predicted:,} posts were predicted at the moment of posting, in time order, and {grades.graded:,} are "
        "graded. Average precision grades the order by chance of becoming popular, and misordered the order by final "
        "likes. The rest grade the levels, high and low. ± gives a 95% interval.",
        [
            Table(
                "At posting",
                ("model", "average precision", "misordered", *_MEASURES.values()),
                [(name, *astuple(each)) for name, each in grades.models.items()],
                "forecast",
            ),
            Table(
                "Each revision of the forecast, among the posts that got that far",
                ("revision", "posts", "share popular", "average precision", "calibration error"),
                [astuple(each)[:-1] for each in grades.revisions],
            ),
            Comparison(
                "Finding the popular posts",
                "average precision",
                {**precisions, "guessing": Estimate(*[grades.popular_share] * 3)},
            ),
            calibration_plot(first.reliability),
        ],
        [
            (f"{ours.average_precision.value:.2f}", "average precision of the forecast"),
            (f"{precisions['median'].value:.2f}", "average precision of the author's median"),
            (f"{grades.popular_share:.1%}", "of posts became popular"),
            (f"{first.calibration_error.value:.3f}", "calibration error of p_popular"),
        ],
    )


def study_section(study: LikeStudy) -> Section:
    """The second paper's tables and figures."""
    on_both = {row.model: row.macro_recall for row in study.strategies if row.features == "user+venue"}
    medians = {f"median, {row.features}": row.macro_recall for row in study.strategies if row.model == "median"}
    return Section(
        "The micro-reviews study",
        'The study of Vasconcelos, Almeida and Goncalves, "What Makes Your Opinion Popular?", on this log. Its filters '
        f"keep {study.candidates:,} posts, {study.popular_share:.1%} of them popular. Each learner has {study.runs} "
        "runs, five undersamples in each sliding window. Windows with enough authors to train on the latest post of "
        f"each, as the paper does: {study.windows_on_latest_posts}. Any others train on every post. Runs in one "
        "window share their test posts, so intervals and p-values claim more than they should.",
        [
            findings_table(study.findings),
            Comparison(
                "Figure 1, the models, on user and venue features",
                "macro recall",
                {"forecast": study.at("forecast", "all").macro_recall, **on_both, **medians},
            ),
            *(
                Comparison(
                    f"Figure 1, ols on each set of features: {label}",
                    label,
                    {features: getattr(study.at("ols", features), measure) for features in FEATURE_SETS},
                )
                for measure, label in _MEASURES.items()
            ),
            Comparison(
                "The most informative features",
                "information gain, in bits",
                {
                    f"{each.group}: {each.name}": Estimate(*[each.information_gain] * 3)
                    for each in study.features[:_FEATURES_PLOTTED]
                },
            ),
            Plot(
                "Figure 3, removing one feature at a time",
                "features left, the most informative kept",
                "recall of ols",
                {
                    _MEASURES[measure]: [(row.features, getattr(row, measure)) for row in study.removals]
                    for measure in ("high_recall", "macro_recall")
                },
            ),
            Table(
                "Every model on every set of features",
                ("model", "features", "macro precision", "macro recall", "precision of high", "recall of high"),
                [astuple(row) for row in study.strategies],
                "forecast",
            ),
            Table(
                "Could the differences be chance? (p-values)",
                ("between", "measure", "ANOVA", "Kruskal-Wallis"),
                [(row.between, _MEASURES[row.measure], row.anova, row.kruskal_wallis) for row in study.differences],
            ),
            Table(
                "Features, the most informative first",
                ("group", "feature", "information gain", "least", "mean", "most", "deviation/mean"),
                [astuple(feature) for feature in study.features],
            ),
        ],
    )
