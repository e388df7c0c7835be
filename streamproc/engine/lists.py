"""Ranked lists: one for the site, each category and each venue, under each signal."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from streamproc.core.containers import USED, extend, reserve
from streamproc.core.memory import Memory
from streamproc.core.records import DECIMALS
from streamproc.core.state import SIGNALS, VOTES, State
from streamproc.engine.contests import room_for
from streamproc.engine.visibility import UNDATED, has_enough, why_unlisted
from streamproc.events.records import Ranked, Ranking, Signal
from streamproc.events.times import MILLISECOND
from streamproc.jit import Array, kernel
from streamproc.likes.predict import score_likes
from streamproc.settings import Rules
from streamproc.votes.predict import score_votes

ListName: TypeAlias = tuple[Signal, str | None, str | None]  # the signal, then a venue or a category or neither
# An item that may be on lists: minus its score, minus its opening time, its id, and then its signal, venue, category,
# whether it is private, and its shard. So the best sorts first.
Listed: TypeAlias = tuple[float, int, str, Signal, str | None, str | None, bool, int]


@kernel
def _find_listed(state: State) -> bool:
    """Fill `listings` with every contest that may be on a list now. False asks for room."""
    setup, progress = state.setup[0], state.progress[0]
    state.listings.sizes[USED] = progress.undated_open = 0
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
        if not room_for(state, contest):
            return False
        if signal == VOTES:
            score_votes(state, item, contest, progress.now, state.records.rows[state.records.sizes[USED]])
        else:
            score_likes(state, item, contest, progress.now, state.records.rows[state.records.sizes[USED]])
        listing = state.listings.rows[extend(state.listings, 1)]
        listing.key, listing.opened, listing.venue, listing.category = item.key, item.opened, item.venue, item.category
        listing.score, listing.signal, listing.private = contest.score, signal, item.private
    return True


def _contenders(listings: Array, top: int) -> Array:
    """The listings with their scores rounded, less those that `top` others on the very same lists outscore."""
    listings["score"] = listings["score"].round(DECIMALS)
    lists = listings["venue"] + listings["category"] * 3 + listings["signal"] * 2 + listings["private"]  # a hash
    by_score = np.argsort(-listings["score"])
    order = by_score[lists[by_score].argsort(kind="stable")]
    lists, scores = lists[order], listings["score"][order]
    last_place = np.minimum(lists.searchsorted(lists) + top, lists.searchsorted(lists, "right")) - 1
    return np.asarray(listings.take(order[scores >= scores[last_place]]))


def best(listed: Iterable[Listed], top: int) -> dict[ListName, list[Listed]]:
    """The first `top` of every list that has any."""
    lists: dict[ListName, list[Listed]] = defaultdict(list)
    for entry in sorted(listed):
        _, _, _, signal, venue, category, private, _ = entry
        if venue is not None and len(members := lists[signal, venue, None]) < top:
            members.append(entry)
        if not private:
            if len(members := lists[signal, None, None]) < top:
                members.append(entry)
            if category is not None and len(members := lists[signal, None, category]) < top:
                members.append(entry)
    return dict(lists)


def ranking(name: ListName, members: list[Listed], now: int, rules: Rules) -> Ranking:
    """The record of one list."""
    items = [Ranked(rank, entry[2], 0.0 - entry[0]) for rank, entry in enumerate(members, 1)]
    model = rules.model if name[0] == SIGNALS[VOTES] else rules.like_model
    return Ranking(signal=name[0], venue=name[1], category=name[2], ts=now // MILLISECOND, model=model, items=items)


def listed(memory: Memory, top: int) -> list[Listed]:
    """Every item that may be on a list now."""
    memory.run(_find_listed)
    found = _contenders(memory.state.listings.drain(), top)
    signals, keys = found["signal"].tolist(), found["key"].tolist()
    columns = (
        (-found["score"]).tolist(),
        (-found["opened"]).tolist(),
        map(memory.item_names.__getitem__, keys),
        map(SIGNALS.__getitem__, signals),
        map(memory.labels.get, found["venue"].tolist()),
        map(memory.labels.get, found["category"].tolist()),
        found["private"].tolist(),
        memory.shards_of(found["key"]).tolist(),
    )
    return list(zip(*columns, strict=True))
