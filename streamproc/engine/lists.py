"""Ranked lists: one for the site, each category and each venue, under each signal."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np

from streamproc.core.containers import USED, extend, reserve
from streamproc.core.memory import Memory
from streamproc.core.records import DECIMALS, columns
from streamproc.core.state import SIGNALS, VOTES, State
from streamproc.engine.contests import room_for
from streamproc.engine.scoring import score, time_to_score
from streamproc.engine.visibility import UNDATED, has_enough, why_unlisted
from streamproc.events.records import Ranked, Ranking, Signal
from streamproc.events.times import MILLISECOND, NEVER
from streamproc.jit import Array, kernel
from streamproc.settings import Rules

ListName: TypeAlias = tuple[Signal, str | None, str | None]  # the signal, then a venue or a category or neither
# An item that may be on lists: minus its score, minus its opening time, its id, and then its signal, venue, category,
# whether it is private, and its shard. So the best sorts first.
Listed: TypeAlias = tuple[float, int, str, Signal, str | None, str | None, bool, int]


@kernel
def _find_listed(state: State) -> bool:
    """Fill `listings` with every contest that may be on a list now. False asks for room."""
    setup, progress = state.setup[0], state.progress[0]
    state.listings.sizes[USED] = progress.undated_open = 0
    progress.lists_stale, progress.lists_expire = False, NEVER
    if not reserve(state.listings, state.contests.sizes[USED]):
        return False
    for number in range(state.contests.sizes[USED]):
        contest, signal = state.contests.rows[number], number & 1
        if not has_enough(state, contest, signal):
            continue
        item = state.items.rows[number >> 1]
        unlisted = why_unlisted(state, item)
        progress.undated_open += unlisted == UNDATED
        if unlisted or not contest.listed_from or contest.listed_from + setup.rank_window <= progress.now:
            continue
        progress.lists_expire = min(progress.lists_expire, contest.listed_from + setup.rank_window)
        if contest.changed or not (setup.shared and contest.rescore_at):  # or else its last score record has it
            if not room_for(state, contest):
                return False
            scratch = state.scores.rows[state.scores.sizes[USED]]
            score(state, item, contest, signal, time_to_score(state, item, contest), scratch)
        listing = state.listings.rows[extend(state.listings, 1)]
        listing.key, listing.opened, listing.venue, listing.category = item.key, item.opened, item.venue, item.category
        listing.score, listing.signal, listing.private = contest.score, signal, item.private
    return True


def _contenders(listings: Array, top: int, *, by_venue: bool = True) -> Array:
    """The places of the listings, less those that `top` others on the very same lists outscore."""
    lists = (
        listings["venue"] * by_venue + listings["category"] * 3 + listings["signal"] * 2 + listings["private"]
    )  # a hash
    by_score = np.argsort(-listings["score"])
    order = by_score[lists[by_score].argsort(kind="stable")]
    lists, scores = lists[order], listings["score"][order]
    last_place = np.minimum(lists.searchsorted(lists) + top, lists.searchsorted(lists, "right")) - 1
    return np.asarray(order[scores >= scores[last_place]])


def _lists_of(signal: Signal, venue: str | None, category: str | None, private: bool) -> list[ListName]:
    names: list[ListName] = [] if venue is None else [(signal, venue, None)]
    if not private:
        names += [(signal, None, None)] if category is None else [(signal, None, None), (signal, None, category)]
    return names


def best(listed: Iterable[Listed], top: int) -> dict[ListName, list[Listed]]:
    """The first `top` of every list that has any."""
    lists: dict[ListName, list[Listed]] = defaultdict(list)
    for entry in sorted(listed):
        for name in _lists_of(*entry[3:7]):
            if len(members := lists[name]) < top:
                members.append(entry)
    return dict(lists)


def ranking(name: ListName, members: list[Listed], now: int, rules: Rules) -> Ranking:
    """The record of one list."""
    items = [Ranked(rank, entry[2], 0.0 - entry[0]) for rank, entry in enumerate(members, 1)]
    model = rules.model if name[0] == SIGNALS[VOTES] else rules.like_model
    return Ranking(signal=name[0], venue=name[1], category=name[2], ts=now // MILLISECOND, model=model, items=items)


def find_contenders(memory: Memory, top: int) -> Array:
    """The listings that may be on a list now, with their scores rounded."""
    memory.run(_find_listed)
    listings = memory.state.listings.drain()
    listings["score"] = listings["score"].round(DECIMALS)
    return np.asarray(listings.take(_contenders(listings, top)))


def changed_lists(memory: Memory, before: Array, found: Array, top: int) -> dict[ListName, list[Listed]]:
    """The lists that may differ between two sets of contenders. A site with many venues changes few at a time."""
    old, new = (_digests(listings) for listings in (before, found))
    changed = np.concatenate([before.compress(~np.isin(old, new)), found.compress(~np.isin(new, old))])
    names = {name for entry in _places(memory, changed) for name in _lists_of(*entry)}
    wanted = np.isin(found["venue"], changed["venue"][changed["venue"] != 0])
    wanted[_contenders(found, top, by_venue=False)] = True
    lists = best(listed(memory, found.compress(wanted)), top)
    return {name: lists.get(name, []) for name in names}


def _digests(listings: Array) -> Array:
    """A hash of each listing's every field."""
    digests = listings["score"].view(np.int64) + listings["signal"] + 2 * listings["private"]
    for name in ("opened", "venue", "category", "key"):
        digests = digests * 0x2545_F491_4F6C_DD1D + listings[name]
    return np.asarray(digests)


def _places(memory: Memory, listings: Array) -> Iterator[tuple[Signal, str | None, str | None, bool]]:
    for signal, venue, category, private in set(zip(*columns(listings, "signal venue category private"), strict=True)):
        yield SIGNALS[signal], memory.labels.get(venue), memory.labels.get(category), private


def listed(memory: Memory, found: Array) -> list[Listed]:
    """These listings, with their names."""
    signals, keys = found["signal"].tolist(), found["key"].tolist()
    parts = (
        (-found["score"]).tolist(),
        (-found["opened"]).tolist(),
        map(memory.item_names.__getitem__, keys),
        map(SIGNALS.__getitem__, signals),
        map(memory.labels.get, found["venue"].tolist()),
        map(memory.labels.get, found["category"].tolist()),
        found["private"].tolist(),
        memory.shards_of(found["key"]).tolist(),
    )
    return list(zip(*parts, strict=True))
