"""The track records of voters, authors and venues: integer sums, added with sign +1 and taken back with -1."""

import math
from typing import Any

from streamproc.jit import Record, compiled
from streamproc.votes.models.packed import SIZE_UNIT, UNIT
from streamproc.votes.models.popularity import popularity

# On the items credited so far. `item_size` sums log(votes).
GROUP_FIELDS: list[tuple[Any, ...]] = [("item_total", "i8"), ("item_count", "i4"), ("item_size", "i4")]
# A voter's company is how the others voted, summed over the items that the voter voted up, or down.
TRACK_RECORD_FIELDS: list[tuple[Any, ...]] = [
    ("up_company", "i8"),
    ("down_company", "i8"),
    ("ups", "i4"),
    ("downs", "i4"),
    *GROUP_FIELDS,
]

# Fresh credit sharpens the forecast, and costs a pass over the item's voters on every worker. So an item's votes grow
# by the first factor between credits on a quiet site, and by up to the second on a busy one.
_QUIET, _BUSY = 1.25, 3.0
_PENDING_PER_STEP = 4000  # open cases that add 1 to the factor
_ENOUGH = 20  # times the early votes: past that, the rest can wait until the item settles
_NEVER = 2**31 - 1


@compiled
def next_credit(site: Record, standing: int, early_votes: int, min_votes: int) -> int:
    """The number of standing votes at which an open item, just credited at `standing`, next gives credit."""
    factor = min(_QUIET + site.pending / _PENDING_PER_STEP, _BUSY)
    following = max(int(factor * standing), standing + 3) if standing < _ENOUGH * max(early_votes, 5) else _NEVER
    return min(following, min_votes) if standing < min_votes else following


@compiled
def _company(value: int, up: int, down: int) -> int:
    return int((up - down - int(value)) * (UNIT / (up + down)))


@compiled
def _worth(up: int, down: int) -> tuple[int, int]:
    return int(popularity(up, down) * UNIT), int(math.log(up + down) * SIZE_UNIT)


@compiled
def voter_record(voter: Record, credited: int, up: int, down: int) -> tuple[int, int, float, float]:
    """A voter's up and down votes and the company of each, without a vote that was `credited` at this tally."""
    own = _company(credited, up, down) if credited else 0
    ups, downs = max(int(voter.ups) - int(credited > 0), 0), max(int(voter.downs) - int(credited < 0), 0)
    on_ups, on_downs = voter.up_company - own * int(credited > 0), voter.down_company - own * int(credited < 0)
    return ups, downs, on_ups / UNIT if ups else 0.0, on_downs / UNIT if downs else 0.0


@compiled
def group_record(group: Record, credited: bool, up: int, down: int) -> tuple[int, float, float]:
    """An author's or a venue's items, total popularity and total log size, without one `credited` at this tally."""
    amount, size = _worth(up, down) if credited else (0, 0)
    count = int(group.item_count) - int(credited)
    if count <= 0:
        return 0, 0.0, 0.0
    return count, (group.item_total - amount) / UNIT, (group.item_size - size) / SIZE_UNIT


@compiled
def credit_voter(voter: Record, value: int, up: int, down: int, sign: int) -> None:
    """Record how the others voted on an item. An erased voter has nothing to take back."""
    others = sign * _company(value, up, down)
    if value > 0:
        voter.ups = max(voter.ups + sign, 0)
        voter.up_company = voter.up_company + others if voter.ups else 0
    else:
        voter.downs = max(voter.downs + sign, 0)
        voter.down_company = voter.down_company + others if voter.downs else 0


@compiled
def credit_item(
    site: Record, author: Record, venue: Record, has_author: bool, has_venue: bool, up: int, down: int, sign: int
) -> None:
    """Add an item's popularity and size to the records of the site, its author and its venue."""
    amount, size = _worth(up, down)
    _credit_group(site, amount, size, sign)
    if has_author:
        _credit_group(author, amount, size, sign)
    if has_venue:
        _credit_group(venue, amount, size, sign)


@compiled
def _credit_group(group: Record, amount: int, size: int, sign: int) -> None:
    group.item_count = max(group.item_count + sign, 0)
    group.item_total = group.item_total + sign * amount if group.item_count else 0
    group.item_size = group.item_size + sign * size if group.item_count else 0


@compiled
def lift(total: float, count: int, usual: float, prior: float) -> float:
    """How far an average lies above the usual, once `prior` usual items are added to it."""
    return (total - count * usual) / (count + prior)
