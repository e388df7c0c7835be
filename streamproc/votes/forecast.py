"""The forecast, from its parts: final q = (net votes so far + later votes * their mean) / (all votes + 1)."""

import math

import numpy as np

from streamproc.core.ridge import solve
from streamproc.jit import Record, compiled
from streamproc.votes.features import APPROVAL, APPROVAL_WEIGHTS, IN_APPROVAL, describe_setting, describe_voters, fit_of
from streamproc.votes.growth import describe_growth, growth_fit, later_votes, spread_of
from streamproc.votes.models import outlook
from streamproc.votes.models.outlook import EARLY_LEVELS, SIZES, STAGES, level_of
from streamproc.votes.models.packed import UNIT, clip, pack
from streamproc.votes.state import EPOCHS, REASONS

# The weights are fitted again after one lesson for this many cases so far, or after this many lessons if sooner.
_REFIT_CASES, _REFIT_LESSONS = 64, 500
_SUREST = 4.0  # z; beyond it the regression could no longer learn from a surprise

_WOBBLE, _SETTLED = 0.1, 3000  # in z, and the lessons after which the score follows half of it
_FIRST_WOBBLE, _FIRST_LESSONS = 0.4, 200  # how much larger it may be at first, and the lessons that halve that

_BASE, _TALLY, _VOTERS, _AUTHOR, _VENUE = range(len(REASONS))
_REASON_OF = np.array([REASONS.index(feature.reason) for feature in APPROVAL.features])
_PENALTIES = APPROVAL.penalties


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
    for i in (IN_APPROVAL.base_constant, IN_APPROVAL.base_prior, IN_APPROVAL.base_early_prior, IN_APPROVAL.tally_lead):
        moved += site.approval_shift[case.stage, i] * case.approval[i]
    lessons = site.taught[case.stage]
    small = _WOBBLE + _FIRST_WOBBLE * _FIRST_LESSONS / (_FIRST_LESSONS + lessons)
    return float(clip(moved / UNIT, -small, small) * _SETTLED / (_SETTLED + lessons))


@compiled
def _estimate_sizes(site: Record, case: Record, min_votes: int) -> None:
    """Set the site's `sizes`, equally likely numbers of later votes if it gets `min_votes`, and the case's dilution."""
    count = int(case.up + case.down)
    median, deviation = spread_of(site, level_of(case), math.expm1(case.remaining / UNIT))
    scale, needed = 0.6 * deviation, max(min_votes - count, 0)  # of a log-logistic distribution
    reached = max(1 / (1 + ((needed + 0.5) / median) ** (1 / scale)), 1e-9) if needed else 1.0
    share = 0.0
    for index in range(SIZES):
        above = reached * (index + 0.5) / SIZES
        site.sizes[index] = max(math.floor(median * (1 / above - 1) ** scale - 0.5), needed)
        share += 1 / (count + 1 + site.sizes[index])
    case.dilution = pack(math.log(max(SIZES / share - count, 1.0)))


@compiled
def refit(site: Record, stage: int) -> None:
    """Fit a stage's weights again, if it has had enough lessons since."""
    if site.stale[stage] > min(site.predictions[stage] // _REFIT_CASES, _REFIT_LESSONS):
        site.stale[stage] = 0
        solve(site.approval[stage], _PENALTIES, site.equations, site.approval_shift[stage])


@compiled
def stage_of(standing: int, early_votes: int) -> int:
    """The stage whose lessons suit an item with this many votes: that of the revision which they would bring."""
    stage = 0
    while stage < STAGES - 1 and standing >= early_votes << (stage + 1):
        stage += 1
    return stage


@compiled
def expect(site: Record, setup: Record, evidence: Record, case: Record, made: Record) -> float:
    """Fill in the case's features, and `expected_votes` and `net`. Give z, as the score uses it."""
    count, net = evidence.up + evidence.down, evidence.up - evidence.down
    case.up, case.down = evidence.up, evidence.down
    case.stage, case.epoch = stage_of(count, setup.early_votes), site.epoch % EPOCHS
    case.early = min(count + 1, EARLY_LEVELS) if count < setup.early_votes else 0
    describe_voters(site, evidence, case)
    describe_setting(site, evidence, case)
    describe_growth(site, evidence, case)
    z = fit_of(APPROVAL_WEIGHTS, case.approval) + fit_of(site.approval_shift[case.stage], case.approval)
    case.z, case.growth_fit = pack(clip(z, -_SUREST, _SUREST)), pack(growth_fit(site, case.growth))
    z -= _wobble(site, case)
    later = later_votes(site, case.growth_fit / UNIT, count)
    case.remaining = pack(math.log1p(later))
    made.expected_votes, made.net = count + later, net + later * math.tanh(z)
    return z


@compiled
def forecast(site: Record, setup: Record, evidence: Record, case: Record, made: Record) -> None:
    """Fill `case` and `made` from the evidence on an item. Nothing that the site has learned changes.

    The score, chance and interval suppose that the item reaches `min_votes`, since otherwise it has no popularity.
    """
    z, count = expect(site, setup, evidence, case, made), evidence.up + evidence.down
    _estimate_sizes(site, case, setup.min_votes)
    outlook.estimate(site, case, setup.popular, made)
    dilution = math.expm1(case.dilution / UNIT)
    made.score = (evidence.up - evidence.down + dilution * math.tanh(z)) / (count + dilution + 1)

    base, by_voters = _part(site, case, _BASE), _part(site, case, _VOTERS)
    by_author, by_venue = _part(site, case, _AUTHOR), _part(site, case, _VENUE)
    # Each part of z is carried to the score along the chord of tanh. The tally also counts directly, so takes the rest.
    made["base"] = usual = math.tanh(base)  # as an attribute, `base` is taken by numpy
    chord = (math.tanh(z) - usual) / (z - base) if abs(z - base) > 1e-6 else 1 - usual**2
    chord *= 1 - (count + 1) / (count + math.exp(case.dilution / UNIT))
    made.voters, made.author, made.venue = chord * by_voters, chord * by_author, chord * by_venue
    made.tally = made.score - usual - made.voters - made.author - made.venue
