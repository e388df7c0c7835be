"""The sections on the current score: at each tally, on a front page, with text, and beside a site's own ranking."""

from collections.abc import Mapping, Sequence

from streamproc.evaluation.report.document import Cell, Section, Table
from streamproc.evaluation.rivals import RivalGrades
from streamproc.evaluation.text import TextGrades
from streamproc.evaluation.uncertainty import TooLittle
from streamproc.evaluation.votes.front_page import PLACES, FrontPage
from streamproc.evaluation.votes.tallies import Tally


def tallies_section(tallies: Sequence[Tally]) -> Section:
    """The forecast beside `count`, from no votes on."""
    errors = ("misordered", "count's", "regret@10", "count's")
    rows = [
        (
            *(each.votes, each.graded, each.forecast.misordered, each.count.misordered),
            *(each.forecast.regret_at_10, each.count.regret_at_10),
            *(each.calibration_error, each.interval_coverage, each.expected_votes_ratio),
        )
        for each in tallies
    ]
    return Section(
        "At each tally",
        "Each item's current score as it first had this many votes. Coverage should be near 0.8, and the sum of the "
        "votes expected near 1 times those that came.",
        [
            Table(
                "The forecast beside count",
                ("votes", "items", *errors, "calibration error", "coverage", "expected/came"),
                rows,
            )
        ],
    )


def front_page_section(page: FrontPage) -> Section:
    """The expected net beside the counted net and the hot formulas."""
    rows = [(name, each.typical_age_hours, each.regret, each.expected_net_regret) for name, each in page.rivals.items()]
    return Section(
        "Front page",
        f"The top {PLACES} open items at {page.pages} moments. Regret is how far their final net votes, on a "
        "logarithmic scale, fall short of those on an equally fresh page that knows the future. Each ranking is set "
        "beside the expected net, decayed by age until its page is as fresh.",
        [Table("Regret at equal age", ("ranking", "typical age in hours", "its regret", "expected net's"), rows)],
    )


def text_section(text: Mapping[str, TextGrades]) -> Section:
    """Whether the embeddings help."""
    verdicts = {
        True: "embeddings are worth having: they put more pairs in order.",
        False: "embeddings are not worth having: they put fewer pairs in order.",
        None: "embeddings make no clear difference to the order of pairs, so this log gives no reason to pay for them.",
    }
    rows = [
        (signal, name.replace("_", " "), ratio) for signal, each in text.items() for name, ratio in each.ratios.items()
    ]
    return Section(
        "The meaning of the text",
        " ".join(f"For {signal}, {verdicts[each.worth_it]}" for signal, each in text.items()),
        [Table("Only average precision is better when higher", ("signal", "measure", "with/without"), rows)],
    )


def rivals_section(rivals: Mapping[str, Mapping[str, RivalGrades | TooLittle]]) -> Section:
    """The forecast beside each ranking that was given."""
    rows: list[Sequence[Cell]] = []
    notes = []
    for name, by_truth in rivals.items():
        for truth, each in by_truth.items():
            if isinstance(each, TooLittle):
                notes.append(f"{name}, against {truth}: too little data. {each.reason}")
            else:
                errors = (each.misordered, each.forecast_misordered, each.forecast_ratio)
                rows.append((name, truth, each.graded, each.unscored, *errors))
    header = ("rival", "against", "items", "not scored", "misordered", "forecast's", "forecast/rival")
    text = "Each rival's latest score at an item's first prediction. A ratio under 1 favours the forecast."
    return Section(
        "Your own ranking", " ".join([text, *notes]), [Table("Misordered pairs", header, rows)] if rows else []
    )
