"""The loop that applies events one after another. Nothing in it can see a later event."""

import numpy as np

from streamproc.core.containers import expect_row, expect_slot, find
from streamproc.core.keys import key_of, shard_of
from streamproc.core.state import CHECKED_IN, FOLLOWED, LIKES, VOTES, State, fields
from streamproc.engine.counting import vote_or_like
from streamproc.engine.items import advance
from streamproc.engine.moderation import ban, delete, forget, hide
from streamproc.engine.posting import begin_likes, post
from streamproc.engine.visibility import review_undated
from streamproc.events.table import Events
from streamproc.events.types import BAN, CHECKIN, DELETE, FOLLOW, FORGET, HIDE, LIKE, POST, VOTE
from streamproc.jit import Array, Record, compiled, kernel, prefetch, prefetch_all
from streamproc.likes.steps import user_step
from streamproc.votes.glimpses import glimpse_tally

# For each event: its keys, whether this worker applies it, and whether its item is new here.
KEYED = np.dtype(fields(i8="item user", b1="mine unknown"), align=True)
_AHEAD = 6


@kernel
def key_events(state: State, events: Events, keyed: Array) -> None:
    """Fill `keyed`. Bans and erasures concern every shard; other events that name no item go by their user."""
    setup = state.setup[0]
    for at in range(len(keyed)):
        event, keys = events.rows[at], keyed[at]
        keys.item = key_of(setup.secret, events.strings, event.item)
        keys.mine = keys.item == 0 or state.owned[shard_of(keys.item, setup.shards)]
        keys.user = key_of(setup.secret, events.strings, event.user) if keys.mine else 0
        if keys.item == 0 and event.kind != BAN and event.kind != FORGET:
            keys.mine = state.owned[shard_of(keys.user, setup.shards)]
        keys.item *= keys.mine  # so that nothing is loaded ahead for it
    if setup.shared:
        for at in range(len(keyed)):
            expect_slot(state.items, keyed[min(at + 2 * _AHEAD, len(keyed) - 1)].item)
            expect_row(state.items, keyed[min(at + _AHEAD, len(keyed) - 1)].item)
            keys = keyed[at]
            keys.unknown = keys.item != 0 and not find(state.items, keys.item)


@compiled
def _expect(state: State, keyed: Array, at: int) -> None:
    """Start loading what the next events will touch, so that their waits for memory overlap."""
    last = len(keyed) - 1
    far, near, following = keyed[min(at + 3 * _AHEAD, last)], keyed[min(at + 2 * _AHEAD, last)], min(at + _AHEAD, last)
    expect_slot(state.items, far.item)
    expect_slot(state.voters, far.user)
    expect_row(state.voters, near.user)
    prefetch_all(state.contests.rows, 2 * expect_row(state.items, near.item))
    contest = state.contests.rows[2 * expect_row(state.items, keyed[following].item)]
    prefetch(state.ballots.rows, contest.block + contest.ballots)
    prefetch(state.ballot_slots.rows, 2 * contest.block + ((keyed[following].user >> 32) & (2 * contest.size - 1)))


@compiled
def _apply(state: State, events: Events, event: Record, keys: Record) -> bool:
    progress, detail = state.progress[0], events.details[event.detail] if event.detail >= 0 else state.no_detail[0]
    if event.kind == VOTE or event.kind == LIKE:
        if not vote_or_like(state, VOTES if event.kind == VOTE else LIKES, events, event, detail, keys):
            return False
        progress.votes += event.kind == VOTE
        progress.likes += event.kind == LIKE
    elif event.kind == POST:
        if not post(state, events, event, detail, keys.item):
            return False
        progress.posts += 1
    elif event.kind == DELETE:
        return delete(state, keys.item, event.ts)
    elif event.kind == HIDE:
        hide(state, keys.item, event.ts, event.value, detail.log_position)
    elif event.kind == BAN:
        return ban(state, keys.user, event.ts, event.value, detail.log_position)
    elif event.kind == FORGET:
        forget(state, keys.user, event.ts)
    elif event.kind == FOLLOW or event.kind == CHECKIN:
        setup = state.setup[0]
        followee = key_of(setup.secret, events.strings, detail.followee)
        venue = key_of(setup.secret, events.strings, detail.venue)
        if event.kind != CHECKIN or event.ts > setup.history_end:  # or else the loaded history has counted it
            kind = CHECKED_IN if event.kind == CHECKIN else FOLLOWED
            user_step(state, kind, keys.user, followee, venue, event.value, event.ts).position = detail.log_position
    else:
        raise NotImplementedError("this type of event needs a branch in engine/loop.py")
    return True


@compiled
def _shows_likes(progress: Record, kind: int) -> bool:
    """Whether the site has likes. Where they come in daily lots, waiting for one would leave a day unpredicted."""
    return bool(kind == LIKE or (kind in (FOLLOW, CHECKIN) and not progress.votes_seen))


@kernel
def apply_events(state: State, events: Events, keyed: Array, clock: Array, done: Array) -> bool:
    """Apply the events from `done[0]` on. `clock` is stream time before each, and after all. False asks for room."""
    progress = state.progress[0]
    for at in range(done[0], len(keyed) + 1):
        done[0] = at
        if state.alarm[0] or not review_undated(state) or not advance(state, clock[at]) or state.alarm[0]:
            return False
        if at == len(keyed):
            break
        event = events.rows[at]
        progress.votes_seen |= event.kind == VOTE
        if not progress.likes_seen and _shows_likes(progress, event.kind):
            if not begin_likes(state, event.ts):
                return False
            progress.likes_seen = True
        _expect(state, keyed, at)
        if keyed[at].mine and not _apply(state, events, event, keyed[at]):
            return False
        if state.setup[0].keeps_ballots and event.kind in (VOTE, POST):
            glimpse_tally(state, keyed[at].item, event.ts)
    return True
