"""Scoring an item's votes with every model.

The forecast comes from its parts: final q = (net votes so far + later votes * their mean) / (all votes + 1).
"""

import math

import numpy as np

from streamproc.core.ballots import ballots_of
from streamproc.core.containers import extend, find, insert
from streamproc.core.keys import subkey
from streamproc.core.ridge import solve
from streamproc.core.state import State
from streamproc.jit import Array, Record, compiled
from streamproc.settings.rules import MODELS
from streamproc.votes.features import (
    APPROVAL,
    APPROVAL_WEIGHTS,
    GROWTH,
    GROWTH_WEIGHTS,
    IN_APPROVAL,
    IN_GROWTH,
    describe_pace,
    describe_setting,
    describe_voters,
    doubt_strangers,
    fit_of,
)
from streamproc.votes.learn import expect_voters, freshen_lean, freshen_leans, teach_prediction
from streamproc.votes.models import outlook
from streamproc.votes.models.outlook import SIZES
from streamproc.votes.models.packed import UNIT, clip, pack
from streamproc.votes.models.popularity import popularity
from streamproc.votes.models.posterior import posterior
from streamproc.votes.models.profile import conformer_weight, maverick_weight
from streamproc.votes.models.site import OF_ENDED, OF_OPEN
from streamproc.votes.state import EPOCHS, REASONS, STAGES

_FORECAST, _NET, _COUNT, _NCM, _QCM, _ACM, _CCMV1 = map(
    MODELS.index, ["forecast", "net", "count", "ncm", "qcm", "acm", "ccmv1"]
)
_SMALL_SITE = 256


# The weights are fitted again after one lesson for this many cases so far, or after this many lessons if sooner.
_REFIT_CASES, _REFIT_LESSONS = 64, 500
_SUREST = 4.0  # z; beyond it the regression could no longer learn from a surprise

_WOBBLE, _SETTLED = 0.1, 3000  # in z, and the lessons after which the score follows half of it
_FIRST_WOBBLE, _FIRST_LESSONS = 0.4, 200  # how much larger it may be at first, and the lessons that halve that

_FIRST_VARIANCE = 0.5
_FIRST_ITEMS = 10  # what that is worth in concluded items, and likewise all the open ones
_SHORTFALL = 0.75


_BASE, _TALLY, _VOTERS, _AUTHOR, _VENUE = range(len(REASONS))
_REASON_OF = np.array([REASONS.index(feature.reason) for feature in APPROVAL.features])
_APPROVAL_PENALTIES, _GROWTH_PENALTIES = APPROVAL.penalties, GROWTH.penalties


@compiled
def _part(site: Record, case: Record, reason: int) -> float:
    """What the features of one reason add to z."""
    total = 0.0
    for i in range(len(_REASON_OF)):
        if _REASON_OF[i] == reason:
            total += (APPROVAL_WEIGHTS[i] + site.approval_shift[case.stage, i]) * case.approval[i]
    return total / UNIT


@compiled
def _wobble(site: Record, case: Record) -> float:
    """The part of z that the score leaves out.

    The weights of the prior and the tally are learned fast, which calibration needs. But while they are unsettled,
    their small moves misorder items predicted at different times, so the score follows only their large ones.
    """
    moved = 0.0
    for i in (IN_APPROVAL.base_constant, IN_APPROVAL.base_prior, IN_APPROVAL.tally_lead, IN_APPROVAL.tally_curve):
        moved += site.approval_shift[case.stage, i] * case.approval[i]
    lessons = site.taught[case.stage]
    small = _WOBBLE + _FIRST_WOBBLE * _FIRST_LESSONS / (_FIRST_LESSONS + lessons)
    return float(clip(moved / UNIT, -small, small) * _SETTLED / (_SETTLED + lessons))


@compiled
def _estimate_growth(site: Record, case: Record, min_votes: int) -> None:
    """Set the case's growth, and the site's `sizes`: equally likely numbers of later votes, if it gets `min_votes`."""
    count, errors = int(case.up + case.down), site.growth_error[case.stage]
    case.growth[IN_GROWTH.tally_approval] = pack(math.tanh(case.z / UNIT) - site.mood)
    doubt_strangers(site, case)
    fit = fit_of(GROWTH_WEIGHTS, case.growth) + fit_of(site.growth_shift[case.stage], case.growth)
    # Until items conclude, open ones are the only guide. They are still growing, so a shortfall counts only in part.
    error = errors[OF_OPEN, 0] / (errors[OF_OPEN, 1] + _FIRST_ITEMS / 2)
    default_share = _FIRST_ITEMS / (_FIRST_ITEMS + errors[OF_ENDED, 1])
    fit = clip(fit + default_share * max(error, error * _SHORTFALL), -12.0, 10.0)
    variance = max(default_share * (_FIRST_VARIANCE + errors[OF_ENDED, 0] / _FIRST_ITEMS), 0.01)
    median, scale = count * math.exp(fit), 0.6 * math.sqrt(variance)
    case.growth_fit = pack(fit)
    case.remaining = pack(max(math.log(median) + min(variance, 2.0) / 2, 0.0))

    needed = max(min_votes - count, 0)
    reached = max(1 / (1 + ((needed + 0.5) / median) ** (1 / scale)), 1e-9) if needed else 1.0
    share = 0.0
    for index in range(SIZES):
        above = reached * (index + 0.5) / SIZES
        site.sizes[index] = max(math.floor(median * (1 / above - 1) ** scale - 0.5), needed)
        share += 1 / (count + 1 + site.sizes[index])
    case.dilution = pack(math.log(max(SIZES / share - count, 1.0)))


@compiled
def forecast(
    site: Record,
    voters: Array,
    ballots: Array,
    author: Record,
    venue: Record,
    revision: int,
    age: float,
    text_length: int,
    min_votes: int,
    popular: float,
    case: Record,
    made: Record,
) -> None:
    """Fill `case` and `made` from an item's ballots, in arrival order. At least one of them must stand.

    `age` is the share of the horizon gone. An absent author or venue is a row of zeros. Only the site's caches change.
    The score, chance and interval suppose that the item reaches `min_votes`, since otherwise it has no popularity.
    """
    stage = min(revision, STAGES - 1)
    case.stage, case.epoch = stage, site.epoch % EPOCHS
    if site.stale[stage] > min(site.predictions[stage] // _REFIT_CASES, _REFIT_LESSONS):
        site.stale[stage] = 0
        solve(site.approval[stage], _APPROVAL_PENALTIES, site.equations, site.approval_shift[stage])
        solve(site.growth[stage], _GROWTH_PENALTIES, site.equations, site.growth_shift[stage])

    describe_pace(site, ballots, author, venue, age, case)
    describe_voters(site, voters, ballots, case)
    describe_setting(site, author, venue, text_length, case)
    base, by_voters = _part(site, case, _BASE), _part(site, case, _VOTERS)
    by_author, by_venue = _part(site, case, _AUTHOR), _part(site, case, _VENUE)
    z = base + _part(site, case, _TALLY) + by_voters + by_author + by_venue
    case.z = pack(clip(z, -_SUREST, _SUREST))
    z -= _wobble(site, case)
    case.steady_z = pack(z)
    _estimate_growth(site, case, min_votes)
    outlook.estimate(site, case, popular, made)

    count = int(case.up + case.down)
    made.score, made.net = follow(case, int(case.up), int(case.down))
    made.expected_votes = count + math.exp(case.remaining / UNIT) - 1
    # Each part of z is carried to the score along the chord of tanh. The tally also counts directly, so takes the rest.
    made["base"] = usual = math.tanh(base)  # as an attribute, `base` is taken by numpy
    chord = (math.tanh(z) - usual) / (z - base) if abs(z - base) > 1e-6 else 1 - usual**2
    chord *= 1 - (count + 1) / (count + math.exp(case.dilution / UNIT))
    made.voters, made.author, made.venue = chord * by_voters, chord * by_author, chord * by_venue
    made.tally = made.score - usual - made.voters - made.author - made.venue


@compiled
def follow(case: Record, up: int, down: int) -> tuple[float, float]:
    """An item's score, and its expected final net votes, from its latest case and its tally now."""
    count, net = up + down, up - down
    more, more_net = count - int(case.up + case.down), net - int(case.up - case.down)
    mean_vote = math.tanh(case.steady_z / UNIT)
    mean_vote = clip(mean_vote + (more_net - more * mean_vote) / (outlook.strength(case) + abs(more)), -1.0, 1.0)
    dilution = math.exp(case.dilution / UNIT) - 1
    score = (net + dilution * mean_vote) / (count + dilution + 1)
    return score, score * (count + math.exp(case.remaining / UNIT))


@compiled
def _mean_lean(state: State) -> float:
    """Over all voters with evidence. On a large site it lags by at most one piece for every four voters."""
    progress = state.progress[0]
    if progress.profiled <= _SMALL_SITE or 4 * progress.fresh_evidence >= progress.profiled:
        freshen_leans(state)
    mean: float = progress.lean_sum / max(progress.profiled, 1)
    return mean


@compiled
def _score_plainly(state: State, contest: Record, scores: Record) -> None:
    """Fill in `count` and the Conformer-Maverick models, and leave each voter's lean fresh."""
    ballots, pulls = ballots_of(state, contest), state.votes.pulls.rows[: contest.up + contest.down]
    scores.count = popularity(contest.up, contest.down)
    for naive in (False, True):
        standing, total = 0, 0.0
        for at in range(len(ballots)):
            ballot = ballots[at]
            if not naive:
                expect_voters(state, ballots, at)
            if ballot.value:
                voter = state.voters.rows[ballot.voter]
                freshen_lean(state, voter)
                pull = ballot.value * (conformer_weight(voter) - maverick_weight(voter) if naive else voter.lean)
                pulls[standing], standing, total = pull, standing + 1, total + pull
        chance, mean = posterior(pulls, state.setup[0].popular)
        if naive:
            scores.ncm, scores.ccmv2 = total, chance
        else:
            scores.ccmv1, scores.qcm, scores.acm = total, chance, mean * _mean_lean(state)


@compiled
def _keep_score(state: State, contest: Record, scores: Record) -> None:
    model = state.setup[0].model
    contest.scored_up, contest.scored_down = contest.up, contest.down
    if model <= _COUNT:
        contest.score = scores.score if model == _FORECAST else scores.net if model == _NET else scores.count
    elif model <= _ACM:
        contest.score = scores.ncm if model == _NCM else scores.qcm if model == _QCM else scores.acm
    else:
        contest.score = scores.ccmv1 if model == _CCMV1 else scores.ccmv2


@compiled
def predict_votes(state: State, item: Record, contest: Record, record: Record) -> None:
    """Fill in the record of the contest's newest revision. It needs `room_for` the contest."""
    setup = state.setup[0]
    _score_plainly(state, contest, record)
    case = state.votes.cases.rows[insert(state.votes.cases, subkey(item.key, contest.revision))]
    case.item = item.key
    forecast(
        state.votes.site[0],
        state.voters.rows,
        ballots_of(state, contest),
        state.voters.rows[find(state.voters, item.author)],
        state.votes.venues.rows[find(state.votes.venues, item.venue)],
        contest.revision,
        min(max((record.ts - item.opened) / setup.horizons[0], 0.0), 1.0),
        item.text_length,
        setup.min_votes,
        setup.popular,
        case,
        record,
    )
    _keep_score(state, contest, record)
    if setup.shared:
        state.votes.changed_cases.rows[extend(state.votes.changed_cases, 1)] = case
    teach_prediction(state, case)


@compiled
def rescore_votes(state: State, item: Record, contest: Record, scratch: Record) -> None:
    """Make the score that orders lists follow the current tally. It needs `room_for` the contest."""
    if state.setup[0].model > _COUNT:
        _score_plainly(state, contest, scratch)
    else:
        case = state.votes.cases.rows[find(state.votes.cases, subkey(item.key, contest.revision))]
        scratch.score, scratch.net = follow(case, contest.up, contest.down)
        scratch.count = popularity(contest.up, contest.down)
    _keep_score(state, contest, scratch)
