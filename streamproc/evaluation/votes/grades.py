"""Every model's grades on the predictions that the engine made in time order."""

import math
from collections.abc import Mapping

import numpy as np
from msgspec import Struct, structs

from streamproc.evaluation.history import VotedItem, VoteHistory
from streamproc.evaluation.uncertainty import ENOUGH_ITEMS, Estimate, TooLittle, bootstrap
from streamproc.evaluation.votes.formulas import FORMULAS
from streamproc.evaluation.votes.front_page import FrontPage, front_page
from streamproc.evaluation.votes.refitted import refitted_scores
from streamproc.evaluation.votes.tallies import TOP, Errors, Tally, errors, grade_tallies
from streamproc.events.times import HOUR
from streamproc.jit import Array
from streamproc.measures import Contests, calibration_error, misordered, pages, reliability
from streamproc.settings import Rules
from streamproc.settings.values import duration_text
from streamproc.votes.models.popularity import TIE

_DEPTHS = (1, 2, 3, 5, 10, 15, 20, 30)
_MOST_VOTES_TO_MATCH = 4  # times n


class RankGrades(Struct):
    """One model against one truth. The ratios are to `count`'s value on the same items."""

    misordered: Estimate
    regret_at_10: Estimate
    rmse_at_10: Estimate
    ndcg_at_10: Estimate
    misordered_ratio: Estimate
    regret_ratio: Estimate


class Revision(Struct):
    """The forecast beside `count` at one revision, and how honest its odds and intervals were."""

    revision: int
    votes: int
    graded: int
    forecast: Errors
    count: Errors
    calibration_error: Estimate
    interval_coverage: Estimate
    reliability: list[tuple[float, float]]


class VoteGrades(Struct, tag_field="status", tag="graded"):
    """The first predictions, graded against the final popularity and the final net score."""

    predicted: int
    graded: int
    popularity: dict[str, RankGrades]
    net_score: dict[str, RankGrades]
    regret_at_k: dict[str, dict[int, float]]
    revisions: list[Revision]
    tallies: list[Tally]
    front_page: FrontPage | None  # null if too few items were open at once
    count_by_votes: dict[int, Errors]
    votes_to_match: dict[str, float | None]  # that `count` needs to equal the forecast; null if more than were tried


def graded_items(history: VoteHistory, rules: Rules, revision: int = 0) -> list[VotedItem]:
    """The settled items with this revision and a popularity, but for the first fifth, on which models warm up."""
    items = [item for item in history.settled if len(item.predictions) > revision and item.votes >= rules.min_votes]
    return items[len(items) // 5 :]


def grade_votes(history: VoteHistory, rules: Rules) -> VoteGrades | TooLittle:
    """Grade the engine's models and their rivals."""
    items = graded_items(history, rules)
    predicted = sum(moment.revision == 0 for moment in history.moments)
    if len(items) < ENOUGH_ITEMS:
        return TooLittle(
            f"{predicted:,} items reached {rules.early_votes} votes, and {len(items):,} can be graded; {ENOUGH_ITEMS} "
            f"are needed. An item is graded if it ends with {rules.min_votes} votes, its horizon of "
            f"{duration_text(rules.horizon)} passes within the log, and it is not among the first fifth. "
            "Give a longer log, or lower --early-votes, --min-votes or --horizon."
        )
    scores = _scores(history, items)
    truth = np.array([item.popularity for item in items])
    contests = Contests(pages(truth))
    tried = np.unique(np.linspace(rules.early_votes, _MOST_VOTES_TO_MATCH * rules.early_votes, 31, dtype=int)).tolist()
    counts = {votes: errors(counted, truth) for votes, counted in zip(tried, _counted(items, tried), strict=True)}
    revisions: list[Revision] = []
    while len(later := graded_items(history, rules, len(revisions))) >= ENOUGH_ITEMS:
        revisions.append(_revision(later, len(revisions), rules))
    return VoteGrades(
        predicted=predicted,
        graded=len(items),
        popularity=_rank_grades(scores, truth),
        net_score=_rank_grades(scores, np.array([item.final.values.sum() for item in items], float)),
        regret_at_k={
            name: {k: contests.errors(pages(score), k).regret for k in _DEPTHS} for name, score in scores.items()
        },
        revisions=revisions,
        tallies=grade_tallies(history.glimpsed, rules),
        front_page=front_page(history.glimpsed.pages, rules.horizon),
        count_by_votes=counts,
        votes_to_match={
            measure: _crossing({votes: getattr(count, measure) for votes, count in counts.items()}, ours)
            for measure, ours in structs.asdict(revisions[0].forecast).items()
        },
    )


def _counted(items: list[VotedItem], tried: list[int]) -> Array:
    """`count` from each item's first votes, with a row for each number of them."""
    sizes = np.array([item.votes for item in items])
    nets = np.append(0, np.concatenate([item.final.values for item in items]).cumsum(dtype=np.int64))
    starts, votes = sizes.cumsum() - sizes, np.minimum.outer(tried, sizes)
    net = nets[starts + votes] - nets[starts]
    return np.asarray(np.where(net, net, TIE) / (votes + 1))


def _crossing(error_by_votes: dict[int, float], target: float) -> float | None:
    """Where the error first falls to the target, on a straight line between the nearest numbers of votes."""
    votes, error = np.array(list(error_by_votes.items())).T
    reached = np.flatnonzero(error <= target)
    if not len(reached):
        return None
    nearest = [reached[0], max(reached[0] - 1, 0)]
    return float(np.interp(target, error[nearest], votes[nearest]))


def _scores(history: VoteHistory, items: list[VotedItem]) -> dict[str, Array]:
    made = [item.predictions[0] for item in items]
    places = [item.first_moment for item in items]
    score, up, down = np.array([(each.score, each.up, each.down) for each in made]).T
    hours = np.array([item.wait for item in items]) / HOUR
    models = [structs.asdict(each.models) for each in made]
    return {
        "forecast": score,
        "net": np.array([item.net for item in items]),
        **{name: np.array([each[name] for each in models]) for name in models[0]},
        **{name: formula(up, down, hours) for name, formula in FORMULAS.items()},
        # Sums of the same terms in another order are a tie.
        **{name: each[places].round(9) for name, each in refitted_scores(history.moments, history.voters).items()},
    }


def _rank_grades(scores: Mapping[str, Array], truth: Array) -> dict[str, RankGrades]:
    def measure(chosen: Array) -> dict[tuple[str, str], float]:
        contests = Contests(pages(truth[chosen]))
        rows = {
            name: (misordered(score[chosen], truth[chosen]), *contests.errors(pages(score[chosen]), TOP))
            for name, score in scores.items()
        }
        values: dict[tuple[str, str], float] = {}
        for name, row in rows.items():
            ratios = [
                ours / count if count > 1e-12 else math.nan for ours, count in zip(row[:2], rows["count"], strict=False)
            ]
            values |= {(name, field): value for field, value in zip(fields, (*row, *ratios), strict=True)}
        return values

    fields = RankGrades.__struct_fields__
    estimates = bootstrap(measure, len(truth), largest=600)
    return {name: RankGrades(*(estimates[name, field] for field in fields)) for name in scores}


def _revision(items: list[VotedItem], revision: int, rules: Rules) -> Revision:
    made = [item.predictions[revision] for item in items]
    truth = np.array([item.popularity for item in items])
    score, count, chance, low, high = np.array(
        [(each.score, each.models.count, each.p_popular, *each.interval) for each in made]
    ).T
    popular, covered = truth >= rules.popular, (low <= truth) & (truth <= high)
    honesty = bootstrap(
        lambda chosen: {
            "calibration_error": calibration_error(chance[chosen], popular[chosen]),
            "interval_coverage": float(covered[chosen].mean()),
        },
        len(items),
    )
    return Revision(
        revision=revision,
        votes=rules.early_votes << revision,
        graded=len(items),
        forecast=errors(score, truth),
        count=errors(count, truth),
        reliability=reliability(chance, popular, 10),
        **honesty,
    )
