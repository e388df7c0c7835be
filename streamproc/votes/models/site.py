"""How cases teach the site's regressions, and how old lessons fade.

Sums fade by a fixed factor each epoch. A case remembers its epoch, so a lesson always enters, and is taken back, at
the weight that it would have faded to by now. A case from another version of a regression has lost that regression's
features, the constant among them, and teaches it nothing.
"""

import math

from streamproc.core.ridge import fade, observe
from streamproc.jit import Record, compiled
from streamproc.votes import growth
from streamproc.votes.features import APPROVAL_WEIGHTS, IN_APPROVAL, fit_of, update_means
from streamproc.votes.growth import IN_GROWTH
from streamproc.votes.models import outlook
from streamproc.votes.models.outlook import LEVELS, STAGES
from streamproc.votes.models.packed import UNIT, clip
from streamproc.votes.models.popularity import popularity
from streamproc.votes.state import EPOCHS, PREDICTED_ITEMS, WATCHED

_KEPT = 0.8  # of every sum, from one epoch to the next
_EPOCH_CASES = 2000  # concluded in an epoch, or as many as are open if that is more

TELLING = 5  # later votes at which an item has half of its full weight


@compiled
def watch(site: Record, group: int, item: int) -> None:
    """Let an item take the place of the one that has been watched for longest."""
    site.watched[group, site.ever_watched[group] % WATCHED] = item
    site.ever_watched[group] += 1


@compiled
def note_prediction(site: Record, case: Record) -> None:
    """Count a prediction that was just made, before anything else is learned from it."""
    _catch_up(site, case)
    if case.stage == 0 and site.predictions[0] % (1 + site.pending // WATCHED) == 0:
        watch(site, PREDICTED_ITEMS, case["item"])
    site.predictions[case.stage] += 1
    site.pending += 1
    update_means(site, case)


@compiled
def teach(site: Record, case: Record, up: int, down: int, popular: float, sign: int) -> None:
    """Learn from the votes that came after a prediction, or with sign -1 take that back."""
    later = up + down - int(case.up + case.down)
    weight = sign * _weight(site, case)
    site.largest = max(site.largest, up + down)
    if later > 0:
        mean_vote = clip((up - down - int(case.up - case.down)) / later, -1.0, 1.0)
        _teach_approval(site, case, later, mean_vote, weight)
        outlook.teach_spread(site, case, later, mean_vote, weight)
        outlook.teach_errors(site, case, later, popularity(up, down), popular, weight)
        site.taught[case.stage] += sign * (case.approval[IN_APPROVAL.base_constant] != 0)
        site.stale[case.stage] += int(sign > 0)


@compiled
def conclude(site: Record, case: Record, up: int, down: int, settled: bool, graded: bool, popular: float) -> None:
    """Learn what only an item's end can tell. A `graded` item has a popularity, and has taught this very tally."""
    later = up + down - int(case.up + case.down)
    weight = _weight(site, case)
    if settled and case.growth[IN_GROWTH.base_constant]:
        growth.teach_spread(site, case, later, weight)
        if not case.early:  # which was made only because more votes came
            growth.teach_growth(site, case, float(later), weight)
    if graded:
        if later > 0:
            outlook.teach_errors(site, case, later, popularity(up, down), popular, -weight)
        outlook.conclude_errors(site, case, popularity(up, down), popular, weight)
    site.stale[case.stage] += 1
    site.pending -= not case.early
    site.concluded += not case.early
    if site.concluded >= max(_EPOCH_CASES, site.pending):
        _next_epoch(site)


@compiled
def teach_hindsight(site: Record, case: Record) -> None:
    """Learn from a case that was made when its later votes were known."""
    if case.growth[IN_GROWTH.base_constant]:
        _catch_up(site, case)
        growth.teach_growth(site, case, math.expm1(case.remaining / UNIT), _weight(site, case))


@compiled
def _catch_up(site: Record, case: Record) -> None:
    while 0 < (int(case.epoch) - site.epoch) % EPOCHS < EPOCHS // 2:  # its worker has reached a later epoch
        _next_epoch(site)


@compiled
def _weight(site: Record, case: Record) -> float:
    return float(_KEPT ** ((site.epoch - int(case.epoch)) % EPOCHS))


@compiled
def _next_epoch(site: Record) -> None:
    site.concluded = 0
    site.epoch += 1
    fade(site.growth, _KEPT)
    fade(site.growth_error, _KEPT)
    for stage in range(STAGES):
        fade(site.approval[stage], _KEPT)
    for level in range(LEVELS):
        fade(site.spread[level], _KEPT)
        fade(site.surprise[level], _KEPT)
        fade(site.misses[level], _KEPT)


@compiled
def _teach_approval(site: Record, case: Record, later: int, mean_vote: float, weight: float) -> None:
    """Add one Newton step of the regression, taken where the prediction was made."""
    fit = math.tanh(case.z / UNIT)
    weight *= later / (later + TELLING)
    slope = 1 - fit * fit
    target = slope * (case.z / UNIT - fit_of(APPROVAL_WEIGHTS, case.approval)) + mean_vote - fit
    observe(site.approval[case.stage], case.approval, weight * slope / UNIT**2, weight * target / UNIT)
