"""How cases teach the site's regressions, and how old lessons fade.

Sums fade by a fixed factor each epoch. A case remembers its epoch, so a lesson always enters, and is taken back, at
the weight that it would have faded to by now.
"""

from streamproc.jit import Array, Record, compiled
from streamproc.models.forecast import approval, growth, outlook
from streamproc.models.forecast.layout import EPOCHS, STAGES, clip
from streamproc.models.popularity import popularity

_KEPT = 0.8  # of every sum, from one epoch to the next
_EPOCH_CASES = 2000  # concluded in an epoch, or as many as are open if that is more


@compiled
def notice(site: Record, case: Record) -> None:
    """Count a prediction that was just made, before anything else is learned from it."""
    while 0 < (int(case.epoch) - site.epoch) % EPOCHS < EPOCHS // 2:  # its worker has reached a later epoch
        _next_epoch(site)
    site.noticed[case.stage] += 1
    site.pending += 1
    growth.notice(site, case)
    approval.notice(site, case)


@compiled
def teach(site: Record, case: Record, up: int, down: int, popular: float, sign: int) -> None:
    """Learn from the votes that came after a prediction, or with sign -1 take that back."""
    later = up + down - int(case.up + case.down)
    weight = sign * _weight(site, case)
    growth.teach(site, case, later, weight)
    if later > 0:
        mean_vote = clip((up - down - int(case.up - case.down)) / later, -1.0, 1.0)
        approval.teach(site, case, later, mean_vote, weight)
        outlook.teach_spread(site, case, later, mean_vote, weight)
        outlook.teach_errors(site, case, later, popularity(up, down), popular, weight)
        site.taught[case.stage] += sign
        site.stale[case.stage] += int(sign > 0)


@compiled
def conclude(site: Record, case: Record, up: int, down: int, graded: bool, popular: float) -> None:
    """Learn what only an item's end can tell. A `graded` item has a popularity, and has taught this very tally."""
    later = up + down - int(case.up + case.down)
    weight = _weight(site, case)
    growth.conclude(site, case, later, weight)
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
        _fade(site.approval[stage])
        _fade(site.growth[stage])
        _fade(site.spread[stage])
        _fade(site.growth_error[stage])
        _fade(site.surprise[stage])
        _fade(site.misses[stage])


@compiled
def _fade(sums: Array) -> None:
    for row in range(sums.shape[0]):
        for column in range(sums.shape[1]):
            sums[row, column] *= _KEPT
