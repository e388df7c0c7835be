"""The sections on votes."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from streamproc.evaluation.report.document import Comparison, Plot, Section, Table, findings_table
from streamproc.evaluation.uncertainty import Estimate
from streamproc.evaluation.votes.advice import Advice
from streamproc.evaluation.votes.grades import RankGrades, VoteGrades
from streamproc.evaluation.votes.study import BASELINES, DEPTHS, EARLY, FOLDS, TOP, VoteStudy

_RANK_HEADER = ("model", "misordered", "regret@10", "RMSE@10", "NDCG@10", "misordered/count", "regret/count")


def calibration_plot(points: Sequence[tuple[float, float]]) -> Plot:
    """`p_popular` against what happened."""
    top = max(map(max, points))
    return Plot(
        "Are the odds honest?",
        "p_popular, by tenths of the items",
        "share that became popular",
        {"forecast": points},
        dashed={"perfect": [(0.0, 0.0), (top, top)]},
    )


def grades_section(grades: VoteGrades) -> Section:
    """The models against the final popularity."""
    ours, first = grades.popularity["forecast"], grades.revisions[0]
    matched, tried = grades.votes_to_match["misordered"], max(grades.count_by_votes)
    revisions = Table(
        "Each revision of the forecast, beside count",
        (
            "revision",
            "votes",
            "items",
            "misordered",
            "count's",
            "regret@10",
            "count's",
            "calibration error",
            "coverage",
        ),
        [
            (
                *(each.revision, each.votes, each.graded, each.forecast.misordered, each.count.misordered),
                *(each.forecast.regret_at_10, each.count.regret_at_10, each.calibration_error, each.interval_coverage),
            )
            for each in grades.revisions
        ],
    )
    return Section(
        "Votes",
        f"{grades.predicted:,} items were predicted from their first {first.votes} votes, in time order, and "
        f"{grades.graded:,} are graded. Misordered is the share of pairs in the wrong order. Regret@10 is the "
        "popularity lost by taking a model's top ten of each hundred items in place of the best ten; RMSE and NDCG "
        "grade the same lists by rank. Only NDCG is better when higher. ± gives a 95% interval.",
        [
            _comparison("Pairs in the wrong order", grades.popularity),
            Plot(
                "Popularity lost at the top of the list",
                "list length, of 100 items",
                "regret",
                {
                    name: list(grades.regret_at_k[name].items())
                    for name in ("forecast", "count", "dawid-skene", "community-notes")
                },
            ),
            Plot(
                "How long counting takes to catch up",
                "votes counted",
                "misordered pairs",
                {"count": [(votes, each.misordered) for votes, each in grades.count_by_votes.items()]},
                dashed={
                    f"forecast, from {first.votes}": [(x, first.forecast.misordered) for x in (first.votes, tried)]
                },
            ),
            calibration_plot(first.reliability),
            _rank_table("Against the final popularity", grades.popularity, "forecast"),
            revisions,
        ],
        [
            _change(ours.misordered_ratio, "misordered pairs"),
            _change(ours.regret_ratio, "regret at 10"),
            (
                f"{matched:.1f}" if matched else f">{tried}",
                f"votes that count needs to order pairs as well as the forecast's {first.votes}",
            ),
            (f"{first.interval_coverage.value:.0%}", "of items ended inside their 80% interval"),
        ],
    )


def _change(ratio: Estimate, measure: str) -> tuple[str, str]:
    if not ratio.value >= 0:
        return "-", f"count has no {measure} to improve on"
    doubt = "" if ratio.high < 1 or ratio.low > 1 else ", which could be chance"
    return f"{ratio.value - 1:+.0%}", f"{measure}, forecast against count{doubt}"


def _best_first(grades: Mapping[str, RankGrades]) -> list[tuple[str, RankGrades]]:
    return sorted(grades.items(), key=lambda pair: pair[1].misordered.value)


def _rank_table(caption: str, grades: Mapping[str, RankGrades], ours: str) -> Table:
    rows = [(name, *(getattr(each, field) for field in each.__struct_fields__)) for name, each in _best_first(grades)]
    return Table(caption, _RANK_HEADER, rows, ours)


def _comparison(caption: str, grades: Mapping[str, RankGrades]) -> Comparison:
    return Comparison(caption, "misordered pairs", {name: each.misordered for name, each in _best_first(grades)})


def reach_section(grades: VoteGrades) -> Section:
    """The models against the final net score."""
    regrets = sorted(grades.net_score.items(), key=lambda pair: pair[1].regret_at_10.value)
    return Section(
        "Net score",
        "The same predictions against final up minus down votes, which the hot formulas aim at, and --model net too. "
        "Each formula is taken at the item's own age when it was predicted. Regret is in votes.",
        [
            _comparison("Pairs in the wrong order", grades.net_score),
            Comparison(
                "Net votes lost in the top ten", "regret at 10", {name: each.regret_at_10 for name, each in regrets}
            ),
            _rank_table("Against the final net score", grades.net_score, "net"),
        ],
    )


def advice_section(advice: Advice) -> Section:
    """The settings to use."""
    recommended = [(each.flag, each.current, each.recommended, each.reason) for each in advice.recommendations]
    trials = [
        (
            *(each.early_votes, f"{each.reached:.0%}", str(timedelta(seconds=round(each.median_wait_seconds)))),
            *(each.graded, each.forecast.misordered, each.count.misordered),
            *(each.forecast.regret_at_10, each.count.regret_at_10),
        )
        for each in advice.trials
    ]
    header = ("n", "items reached", "median wait", "graded", "misordered", "count's", "regret@10", "count's")
    return Section(
        "Settings",
        "The trials use the present horizon. If another is recommended, change that first and evaluate again.",
        [
            Table("Recommended", ("flag", "now", "try", "why"), recommended),
            *([Table("The score at each n (--early-votes)", header, trials)] if trials else []),
        ],
    )


def study_section(study: VoteStudy) -> Section:
    """The first paper's figures."""
    models = list(dict.fromkeys(row.model for row in study.accuracy))
    folds = sorted({row.folds for row in study.accuracy})
    rivals, variants = ("qcm", "ncm", *BASELINES, "count"), ("qcm", "ncm", "ccmv1", "ccmv2", "acm")

    def curves(caption: str, names: Sequence[str], varied: str, values: Sequence[int]) -> list[Plot]:
        x = {"k": "list length k", "n": "early votes n", "folds": "folds N"}[varied]
        return [
            Plot(
                f"{caption}: {measure.upper()}",
                x,
                f"{measure.upper()}@{'k' if varied == 'k' else TOP}",
                {
                    name: [(value, getattr(study.at(name, **{varied: value}), measure).value) for value in values]
                    for name in names
                },
            )
            for measure in ("rmse", "ndcg")
        ]

    early = range(1, EARLY + 1)
    by_n_and_k = [
        Plot(
            f"Figure 8, qcm by early votes and list length: {measure.upper()}",
            "list length k",
            f"{measure.upper()}@k",
            {f"n = {n}": [(k, getattr(study.at("qcm", n=n, k=k), measure).value) for k in DEPTHS] for n in early},
        )
        for measure in ("rmse", "ndcg")
    ]
    accuracy = Table(
        f"Mean of {FOLDS} folds, from {EARLY} early votes",
        ("model", "RMSE@5", "RMSE@10", "RMSE@20", "NDCG@5", "NDCG@10", "NDCG@20"),
        [
            (name, *(getattr(study.at(name, k=k), measure) for measure in ("rmse", "ndcg") for k in (5, 10, 20)))
            for name in models
        ],
    )
    return Section(
        "The early-votes study",
        'The study of Yin, Luo, Wang and Lee, "A Straw Shows Which Way the Wind Blows", on this log. The Pareto rule '
        f"keeps items with {study.item_threshold:,} votes and voters with {study.voter_threshold:,}: {study.items:,} "
        f"items, {study.voters:,} voters and {study.votes:,} votes. Folds are random, so models here learn from later "
        "items too, and meet only active voters. Figures carry the paper's numbers.",
        [
            findings_table(study.findings),
            accuracy,
            *_analyses(study),
            *curves("Figure 7, by list length", rivals, "k", DEPTHS),
            *curves("Figure 8, by early votes", rivals, "n", early),
            *by_n_and_k,
            *curves("Figure 9, by folds", rivals, "folds", folds),
            *curves("Figure 10, profiles against ranking functions", variants, "k", DEPTHS),
        ],
    )


def _analyses(study: VoteStudy) -> list[Plot]:
    means = [(e.early, Estimate(e.mean, e.mean - e.deviation, e.mean + e.deviation)) for e in study.early_levels]
    return [
        Plot(
            "Figure 2, early against final popularity",
            f"popularity of the first {EARLY} votes",
            "final popularity",
            {"items": study.early_against_final},
            "dots",
            {"mean and deviation": means},
        ),
        Plot(
            "Figure 3, how voters' votes follow popularity",
            "Pearson's r",
            "voters",
            {"voters": study.voters_by_correlation},
            "bars",
        ),
        *(
            Plot(
                f"Figure 6, votes per {who}", "votes", f"{who}s", {who: list(counts.items())}, "dots", logarithmic=True
            )
            for who, counts in (("item", study.items_by_votes), ("voter", study.voters_by_votes))
        ),
    ]
