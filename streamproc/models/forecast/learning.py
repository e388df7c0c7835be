"""How items teach the forecast. Whatever is added with sign +1 can be taken back with sign -1."""

import math

from streamproc.jit import Record, compiled
from streamproc.models.forecast.layout import BINS, FEATURES, ROWS, UNIT
from streamproc.models.popularity import popularity


@compiled
def next_credit(standing: int, early_votes: int, min_votes: int) -> int:
    """The number of standing votes at which an open item next gives provisional credit."""
    if standing < early_votes:
        return early_votes
    if standing < min_votes:
        return min_votes
    return 3 * standing if standing < 100 else 1 << 30


@compiled
def credit_voter(voter: Record, value: int, up: int, down: int, sign: int) -> None:
    """Record how the others voted on an item that this voter voted on."""
    others = sign * int((up - down - value) * UNIT / (up + down))
    if value > 0:
        voter.ups = max(voter.ups + sign, 0)
        voter.up_company = voter.up_company + others if voter.ups else 0
    else:
        voter.downs = max(voter.downs + sign, 0)
        voter.down_company = voter.down_company + others if voter.downs else 0


@compiled
def _credit_group(group: Record, amount: int, sign: int) -> None:
    group.item_count = max(group.item_count + sign, 0)
    group.item_total = group.item_total + sign * amount if group.item_count else 0


@compiled
def credit_item(
    site: Record, author: Record, venue: Record, has_author: bool, has_venue: bool, up: int, down: int, sign: int
) -> None:
    """Add an item's popularity to the records of the site, its author and its venue."""
    amount = int(popularity(up, down) * UNIT)
    _credit_group(site, amount, sign)
    if has_author:
        _credit_group(author, amount, sign)
    if has_venue:
        _credit_group(venue, amount, sign)


@compiled
def row_of(fit: float) -> int:
    """The row of the table of outcomes that a fitted popularity falls in."""
    return min(int((math.asin(fit) / math.pi + 0.5) * ROWS), ROWS - 1)


@compiled
def notice(site: Record, case: Record) -> None:
    """Count a prediction that was just made."""
    if case.length:
        site.length[0] += 1
        site.length[1] += case.length


@compiled
def teach(site: Record, case: Record, up: int, down: int, popular: float, sign: int) -> None:
    """Take one Newton step of the regression q ~ tanh(w . x), at the point where the prediction was made."""
    q, fit, stage = popularity(up, down), math.tanh(case.z), case.stage
    slope = 1 - fit * fit
    for i in range(FEATURES):
        site.xy[stage, i] += sign * (slope * (case.z - case.base_z) + q - fit) * case.x[i]
        for j in range(FEATURES):
            site.xx[stage, i, j] += sign * slope * case.x[i] * case.x[j]
    site.taught[stage] += sign
    site.stale[stage] += 1
    site.table[stage, row_of(fit), int((q + 1) * BINS / 2 + 1e-9)] += sign


@compiled
def conclude(site: Record, case: Record, up: int, down: int, graded: bool, popular: float) -> None:
    """Learn how far an item grew after a prediction."""
    site.growth[case.stage, 0] += 1
    site.growth[case.stage, 1] += (up + down) / (case.up + case.down)
