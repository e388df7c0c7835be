"""How cases teach the site's regressions, and how old lessons fade.

Sums fade by a fixed factor each epoch. A case remembers its epoch, so a lesson always enters, and is taken back, at
the weight that it would have faded to by now. A case from another version of a regression has lost that regression's
features, the constant among them, and teaches it nothing.
"""

import math

from streamproc.core.ridge import fade, observe
from streamproc.jit import Array, Record, compiled
from streamproc.votes.features import APPROVAL_WEIGHTS, GROWTH_WEIGHTS, IN_APPROVAL, IN_GROWTH, fit_of, update_means
from streamproc.votes.models import outlook
from streamproc.votes.models.packed import UNIT, clip
from streamproc.votes.models.popularity import popularity
from streamproc.votes.state import EPOCHS, STAGES

OF_ENDED, OF_OPEN = range(2)  # rows of the site's `growth_error`

_KEPT = 0.8  # of every sum, from one epoch to the next
_EPOCH_CASES = 2000  # concluded in an epoch, or as many as are open if that is more

_TELLING = 5  # later votes at which an item has half of its full weight

_PAST_CREDIT = 0.15  # an open item has about this share more votes than at its latest credit


@compiled
def note_prediction(site: Record, case: Record) -> None:
    """Count a prediction that was just made, before anything else is learned from it."""
    while 0 < (int(case.epoch) - site.epoch) % EPOCHS < EPOCHS // 2:  # its worker has reached a later epoch
        _next_epoch(site)
    site.predictions[case.stage] += 1
    site.pending += 1
    update_means(site, case)


@compiled
def teach(site: Record, case: Record, up: int, down: int, popular: float, sign: int) -> None:
    """Learn from the votes that came after a prediction, or with sign -1 take that back."""
    later = up + down - int(case.up + case.down)
    weight = sign * _weight(site, case)
    if case.growth[IN_GROWTH.base_constant]:  # compare the open item's growth so far with the default
        growth = _growth(case, later + _PAST_CREDIT * (case.up + case.down + later))
        site.growth_error[case.stage, OF_OPEN, 0] += weight * (growth - fit_of(GROWTH_WEIGHTS, case.growth))
        site.growth_error[case.stage, OF_OPEN, 1] += weight
    if later > 0:
        mean_vote = clip((up - down - int(case.up - case.down)) / later, -1.0, 1.0)
        _teach_approval(site, case, later, mean_vote, weight)
        outlook.teach_spread(site, case, later, mean_vote, weight)
        outlook.teach_errors(site, case, later, popularity(up, down), popular, weight)
        site.taught[case.stage] += sign * (case.approval[IN_APPROVAL.base_constant] != 0)
        site.stale[case.stage] += int(sign > 0)


@compiled
def conclude(site: Record, case: Record, up: int, down: int, graded: bool, popular: float) -> None:
    """Learn what only an item's end can tell. A `graded` item has a popularity, and has taught this very tally."""
    later = up + down - int(case.up + case.down)
    weight = _weight(site, case)
    if case.growth[IN_GROWTH.base_constant]:
        growth = _growth(case, float(later))
        _observe(site.growth[case.stage], case.growth, weight, weight * (growth - fit_of(GROWTH_WEIGHTS, case.growth)))
        site.growth_error[case.stage, OF_ENDED, 0] += weight * (growth - case.growth_fit / UNIT) ** 2
        site.growth_error[case.stage, OF_ENDED, 1] += weight
    if graded:
        if later > 0:
            outlook.teach_errors(site, case, later, popularity(up, down), popular, -weight)
        outlook.conclude_errors(site, case, popularity(up, down), popular, weight)
    site.stale[case.stage] += 1
    site.pending -= 1
    site.concluded += 1
    if site.concluded >= max(_EPOCH_CASES, site.pending):
        _next_epoch(site)


@compiled
def _weight(site: Record, case: Record) -> float:
    return float(_KEPT ** ((site.epoch - int(case.epoch)) % EPOCHS))


@compiled
def _next_epoch(site: Record) -> None:
    site.concluded = 0
    site.epoch += 1
    for stage in range(STAGES):
        fade(site.approval[stage], _KEPT)
        fade(site.growth[stage], _KEPT)
        fade(site.spread[stage], _KEPT)
        fade(site.growth_error[stage], _KEPT)
        fade(site.surprise[stage], _KEPT)
        fade(site.misses[stage], _KEPT)


@compiled
def _teach_approval(site: Record, case: Record, later: int, mean_vote: float, weight: float) -> None:
    """Add one Newton step of the regression, taken where the prediction was made."""
    fit = math.tanh(case.z / UNIT)
    weight *= later / (later + _TELLING)
    slope = 1 - fit * fit
    target = slope * (case.z / UNIT - fit_of(APPROVAL_WEIGHTS, case.approval)) + mean_vote - fit
    _observe(site.approval[case.stage], case.approval, weight * slope, weight * target)


@compiled
def _growth(case: Record, later: float) -> float:
    return math.log((max(later, 0.0) + 1) / (case.up + case.down))


@compiled
def _observe(sums: Array, packed: Array, weight: float, weighted_target: float) -> None:
    observe(sums, packed, weight / UNIT**2, weighted_target / UNIT)
