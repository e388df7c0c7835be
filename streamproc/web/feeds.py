"""The open items of one signal that may be shown, in every order that a feed can take.

Nothing is kept sorted. A page picks its items from arrays of sort keys, so a new score costs only a few writes.
"""

from array import array
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from streamproc.events.records import Score
from streamproc.events.times import MILLISECOND

Sort: TypeAlias = Literal["score", "net", "hot", "rising", "new"]
SORTS: tuple[Sort, ...] = get_args(Sort)
_LEAST_EXPONENT = -1075  # below the logarithm of any float


class Position(NamedTuple):
    """Where an item stands in one order. The lower comes first, so the value and the opening time are negated."""

    value: float
    opened: float
    item: str


class Feeds:
    """Items are known by their slot, which is their place in `items`."""

    def __init__(self, items: Sequence[str], half_life: int) -> None:
        self._items, self._half_life = items, half_life / MILLISECOND
        # By sort and slot, a Position's two numbers. numpy orders complex numbers by one part and then the other.
        self._keys = np.zeros((len(SORTS), 0), complex)
        self._public = np.zeros(0, bool)  # by slot, whether it is in feeds that name no venue
        self._categories = np.zeros(0, np.intc)  # by slot, its category's code
        self._codes: dict[str | None, int] = {}
        self._venues: dict[str, array[int]] = {}  # the slots in each venue's feed, in no order
        self._venue_of: list[str | None] = []  # by slot
        self._seat_of = array("i")  # by slot, its index among its venue's

    def update(self, changed: dict[int, Score]) -> None:
        """Take in the newest record of each of these slots."""
        self._grow(max(changed) + 1)
        codes, rows = self._codes, []
        for slot, score in changed.items():
            shown = score.state == "open" and score.unlisted is None
            if (venue := score.venue if shown else None) != self._venue_of[slot]:
                self._move(slot, venue)
            net = score.net if score.signal == "votes" else score.score
            category = codes.setdefault(score.category, len(codes))
            rows.append((slot, shown and not score.private, category, score.score, net, score.rising, score.opened))
        places, public, categories, value, nets, rising, opened = np.nan_to_num(np.array(rows, float)).T
        slots = places.astype(int)
        self._public[slots], self._categories[slots] = public, categories
        # Decay never changes the order of two items, so the logarithm of the net at a fixed time stands for it.
        size = np.log2(np.abs(nets), where=nets != 0, out=np.zeros(len(rows))) + opened / self._half_life
        hot = np.sign(nets) * (size - _LEAST_EXPONENT)
        self._keys[:, slots] = -(np.array([value, nets, hot, rising, opened]) + 1j * opened)

    def page(
        self, sort: Sort, venues: Collection[str], category: str | None, limit: int, after: Position | None
    ) -> tuple[list[int], Position | None]:
        """The slots of the first items after a position, and the last one's position if there are more."""
        slots: NDArray[np.signedinteger]
        if venues:
            slots = np.frombuffer(b"".join(filter(None, list(map(self._venues.get, venues)))), np.intc)
        else:
            slots = np.flatnonzero(self._public)
        if category is not None:
            slots = slots[self._categories[slots] == self._codes.get(category, -1)]
        keys, items = self._keys[SORTS.index(sort)].take(slots), self._items
        if after is not None:
            later, tied = keys > complex(*after[:2]), keys == complex(*after[:2])
            later[tied] = [items[slot] > after.item for slot in slots[tied].tolist()]
            slots, keys = slots[later], keys[later]
        if more := len(keys) > limit:
            first = keys <= np.partition(keys, limit - 1)[limit - 1]
            slots, keys = slots[first], keys[first]
        order = keys.argsort()
        chosen, ordered = slots[order].tolist(), keys[order].tolist()
        if len(set(ordered)) < len(ordered):  # ids are slow to reach, and matter only in a tie
            ties = sorted((key.real, key.imag, items[slot], slot) for key, slot in zip(ordered, chosen, strict=True))
            chosen = [tie[-1] for tie in ties]
        if not more:
            return chosen, None
        last = ordered[limit - 1]
        return chosen[:limit], Position(last.real, last.imag, items[chosen[limit - 1]])

    def _move(self, slot: int, venue: str | None) -> None:
        if (left := self._venue_of[slot]) is not None:
            members, seat = self._venues[left], self._seat_of[slot]
            if (last := members.pop()) != slot:
                members[seat], self._seat_of[last] = last, seat
            if not members:
                del self._venues[left]
        if venue is not None:
            members = self._venues.setdefault(venue, array("i"))
            self._seat_of[slot] = len(members)
            venue = self._venue_of[members[0]] if members else venue  # so that its items share one string
            members.append(slot)
        self._venue_of[slot] = venue

    def _grow(self, slots: int) -> None:
        if slots > len(self._public):
            more = slots + slots // 4 - len(self._public)
            self._keys = np.pad(self._keys, ((0, 0), (0, more)))
            self._public, self._categories = np.pad(self._public, (0, more)), np.pad(self._categories, (0, more))
            self._venue_of += [None] * more
            self._seat_of += array("i", [0]) * more
