"""Everything that happens to one cohort of items, and around them, as lines of JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import orjson
from numpy.typing import NDArray

from streamproc.logs.simulate.community import Community, Floats, Integers, Items
from streamproc.logs.simulate.site import Site
from streamproc.logs.simulate.words import category_name, texts, venue_name

NO_ITEM = -1
MODERATION = (0.2, 0.35, 0.3, 0.15)  # delete, hide, ban, forget
LIKES_FROM_FANS = 0.3
LIKE_SLOWNESS = 4  # likes come this many times later than votes
DELAY_SHAPE = 1.4


@dataclass(frozen=True)
class Batch:
    """Events: one entry of each array an event."""

    ts: Integers
    item: Integers  # the item is "i" and this number; NO_ITEM where the event names none
    lines: NDArray[np.object_]  # bytes of JSON, with no newline

    def __len__(self) -> int:
        return len(self.ts)

    def __getitem__(self, index: slice | Integers) -> Self:
        return type(self)(self.ts[index], self.item[index], self.lines[index])

    def keys(self) -> list[bytes | None]:
        """Each event's Kafka key."""
        return [None if item == NO_ITEM else b"i%d" % item for item in self.item.tolist()]


class Activity:
    """The events of `items`, which are posted between the fractions `period` of the site's span."""

    def __init__(
        self, site: Site, community: Community, random: np.random.Generator, items: Items, period: tuple[float, float]
    ) -> None:
        self._site = site
        self._community = community
        self._random = random
        self._items = items
        self._period = period

    def events(self, count: int, newcomers: Integers) -> Iterator[Batch]:
        """The posts, then `count` other events, unsorted. Each of `newcomers` votes, if there are votes enough."""
        kind, moderation = self._site.behaviour, self._site.moderation
        shares = np.array([kind.votes, kind.likes, kind.follows, kind.checkins]) * (1 - moderation)
        votes, likes, follows, checkins, moderated = _divide(count, [*shares, moderation])
        yield self._posts()
        yield self._votes(votes, newcomers)
        yield self._likes(likes)
        yield self._follows(follows)
        yield self._checkins(checkins)
        yield from self._moderation(moderated)

    def _posts(self) -> Batch:
        items = self._items
        columns = (items.number, items.author, items.venue, items.posted)
        posts = [
            {
                "type": "post",
                "item": f"i{item}",
                "author": f"u{author}",
                "venue": venue_name(venue),
                "category": category_name(venue),
                "ts": ts,
            }
            for item, author, venue, ts in zip(*(column.tolist() for column in columns), strict=True)
        ]
        if self._site.behaviour.likes:
            for post, text in zip(posts, texts(items.style, self._random, self._site.behaviour.chinese), strict=True):
                post["text"] = text
        return Batch(items.posted, items.number, np.array([orjson.dumps(post) for post in posts], object))

    def _votes(self, count: int, newcomers: Integers) -> Batch:
        items, changes = self._items, int(count * self._site.changed)
        on = self._community.weighted(count - changes, items.audience * self._in_time(items.posted))
        users = self._community.users(len(on))
        seats = self._random.choice(len(on), min(len(newcomers), len(on)), replace=False)
        users[seats] = newcomers[: len(seats)]
        self._spread(users, on)
        ts = self._after(items.posted[on])
        values = self._community.vote(users, items.quality[on], items.slant[on], ts)
        row, ts, values = self._change(changes, ts, values, reversed_share=0.6)
        template = b'{"type":"vote","user":"u%d","item":"i%d","value":%d,"ts":%d}'
        return _render(template, items.number[on][row], users[row], items.number[on][row], values, ts)

    def _likes(self, count: int) -> Batch:
        items, changes = self._items, int(count * self._site.changed)
        on = self._community.weighted(count - changes, items.appeal * self._in_time(items.posted, LIKE_SLOWNESS))
        from_fan = self._random.random(len(on)) < LIKES_FROM_FANS
        users = np.where(from_fan, self._community.fans(items.author[on]), self._community.users(len(on)))
        self._spread(users, on)
        row, ts, values = self._change(changes, self._after(items.posted[on], LIKE_SLOWNESS), np.ones_like(on))
        template = b'{"type":"like","user":"u%d","item":"i%d","value":%d,"ts":%d}'
        return _render(template, items.number[on][row], users[row], items.number[on][row], values, ts)

    def _follows(self, count: int) -> Batch:
        changes = int(count * self._site.changed)
        followees = self._community.celebrities(count - changes)
        users = self._community.fans(followees)
        row, ts, values = self._change(changes, self._moments(len(users)), np.ones_like(users))
        template = b'{"type":"follow","user":"u%d","followee":"u%d","value":%d,"ts":%d}'
        return _render(template, None, users[row], followees[row], values, ts)

    def _checkins(self, count: int) -> Batch:
        venues = np.array([venue_name(venue) for venue in self._community.visited_venues(count).tolist()], np.bytes_)
        template = b'{"type":"checkin","user":"u%d","venue":"%s","ts":%d}'
        return _render(template, None, self._community.users(count), venues, self._moments(count))

    def _moderation(self, count: int) -> Iterator[Batch]:
        """A third of the hides and bans lift an earlier one."""
        items, random = self._items, self._random
        deletes, hides, bans, forgets = _divide(count, list(MODERATION))

        on = random.integers(len(items.number), size=deletes)
        template = b'{"type":"delete","item":"i%d","ts":%d}'
        yield _render(template, items.number[on], items.number[on], self._after(items.posted[on]))

        on = random.integers(len(items.number), size=hides - hides // 3)
        row, ts, values = self._change(hides // 3, self._after(items.posted[on]), np.ones_like(on))
        template = b'{"type":"hide","item":"i%d","value":%d,"ts":%d}'
        yield _render(template, items.number[on][row], items.number[on][row], values, ts)

        users = random.integers(self._site.voter_count, size=bans - bans // 3)
        row, ts, values = self._change(bans // 3, self._moments(len(users)), np.ones_like(users))
        yield _render(b'{"type":"ban","user":"u%d","value":%d,"ts":%d}', None, users[row], values, ts)

        users = random.integers(self._site.voter_count, size=forgets)
        yield _render(b'{"type":"forget","user":"u%d","ts":%d}', None, users, self._moments(forgets))

    def _moments(self, count: int) -> Integers:
        return self._community.moments(count, *self._period)

    def _after(self, ts: Integers, slowness: float = 1) -> Integers:
        """Later times, by log-logistic delays that end with the log."""
        share = self._random.random(len(ts)) * self._in_time(ts, slowness)
        delays = (share / (1 - share)) ** (1 / DELAY_SHAPE) * self._site.attention * slowness * 1000
        return np.asarray(ts + 1 + delays, np.int64)

    def _in_time(self, ts: Integers, slowness: float = 1) -> Floats:
        """The share of delays from each time that are neither past the log's end nor over 100 times their median."""
        left = np.maximum(self._site.opening + self._site.span - ts, 1) / (self._site.attention * slowness * 1000)
        return np.asarray(1 / (1 + np.minimum(left, 100) ** -DELAY_SHAPE))

    def _spread(self, users: Integers, on: Integers) -> None:
        """Where a user was drawn twice for one item, puts anyone in the second place. A few repeats remain."""
        pairs = on * self._site.voter_count + users
        order = np.argsort(pairs, kind="stable")
        repeats = order[1:][np.diff(pairs[order]) == 0]
        users[repeats] = self._random.integers(self._site.voter_count, size=len(repeats))

    def _change(
        self, count: int, ts: Integers, values: Integers, reversed_share: float = 0
    ) -> tuple[Integers, Integers, Integers]:
        """Appends `count` later events that take back or reverse one of these. Gives rows, times and values."""
        earlier = self._random.choice(len(ts), count, replace=False)
        changed = -values[earlier] * (self._random.random(count) < reversed_share)
        return np.r_[np.arange(len(ts)), earlier], np.r_[ts, self._after(ts[earlier])], np.r_[values, changed]


def _divide(count: int, shares: list[float]) -> list[int]:
    """Whole numbers in proportion to `shares` that add up to `count`."""
    ends = np.cumsum([0, *shares])
    return [int(part) for part in np.diff(np.rint(ends / ends[-1] * count))]


def _render(template: bytes, item: Integers | None, *columns: NDArray[np.generic]) -> Batch:
    """Fills `template` from each row of `columns`, the last of which is the time."""
    lines = [template % row for row in zip(*(column.tolist() for column in columns), strict=True)]
    ts = columns[-1].astype(np.int64)
    return Batch(ts, np.full(len(ts), NO_ITEM) if item is None else item, np.array(lines, object))
