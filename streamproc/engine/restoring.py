"""Making an engine again from what a store has kept."""

from collections.abc import Callable, Iterable

import numpy as np

from streamproc.core.ballots import add_ballot, find_ballot, set_value
from streamproc.core.containers import USED, expect_row, expect_slot, find, insert
from streamproc.core.deadlines import deadline, schedule, schedule_at
from streamproc.core.keys import twin
from streamproc.core.memory import Memory
from streamproc.core.state import CLOSED, DATING_LESSON, LIKES, OPEN, VOTES, State
from streamproc.engine.changes import CASES, LESSON_BUFFERS, NOTE_TYPES, SITES, Arrays, Notes, copy_fields
from streamproc.engine.contests import contest_of, room_for
from streamproc.engine.items import begin_contest
from streamproc.engine.visibility import learn_dating
from streamproc.events.table import join_rows
from streamproc.jit import Array, kernel
from streamproc.likes import learn as likes
from streamproc.votes import learn as votes


def learn(memory: Memory, lessons: Arrays) -> None:
    """Learn the lessons that an engine gave in one set of changes."""
    if "dating_lessons" in lessons:
        learn_dating(memory.state, lessons["dating_lessons"])
    learners: dict[str, Callable[..., None]] = {"votes": votes.learn, "likes": likes.learn}
    for signal, learner in learners.items():
        if f"{signal}.lessons" in lessons:
            paths = [path for path in LESSON_BUFFERS if path.startswith(signal)]
            learner(memory, *(lessons.get(path, memory[path].rows[:0]) for path in paths))


def restore_snapshot(memory: Memory, piece: Arrays) -> None:
    """Give a new engine one piece of a snapshot."""
    progress = memory.state.progress
    for path, rows in piece.items():
        if path in SITES:
            memory[path][: len(rows)] = rows
            continue
        if path == "voters":
            rows["trail"] = 0
            progress["profiled"] += np.count_nonzero(rows["evidence"])
            progress["fresh_evidence"] = progress["profiled"]
            progress["lean_sum"] += rows["lean"].sum(dtype=np.float64)
            memory.append("votes.stale", memory.insert(path, rows["key"][rows["stale"]]))
        restore_rows(memory, path, rows)


def restore_rows(memory: Memory, table: str, saved: Array) -> None:
    """Put whole rows in one of the state's tables."""
    rows, whole = memory.insert(table, saved["key"]), np.dtype((np.void, saved.itemsize))
    memory[table].rows.view(whole)[rows] = saved.view(whole)


def restore_items(memory: Memory, journal: Iterable[tuple[int, Notes]]) -> None:
    """Reopen the items of the engine's shards, from the journal's positions and notes, oldest first."""
    names, entries = dict[int, str](), list[Array]()
    parts: dict[str, list[Array]] = {name: [] for name in NOTE_TYPES}
    for position, notes in journal:
        names |= notes.names
        owned = {name: _owned_rows(memory, rows) for name, rows in notes.arrays.items()}
        entries.append(np.full(len(owned.get("items", ())), position))
        for name, rows in owned.items():
            parts[name].append(rows)
    ballots = parts.pop("ballots")  # too many to copy into one array
    noted = {name: join_rows(held, NOTE_TYPES[name]) for name, held in parts.items()}
    keys = noted["items"]["key"]
    last_notes = noted["items"][::-1].take(np.unique(keys[::-1], return_index=True)[1])
    still_open = ~np.isin(keys, np.append(noted["closures"]["key"], last_notes["key"][last_notes["gone"]]))
    items = noted["items"].compress(still_open)
    if not len(items):
        return
    rows = memory.insert("items", items["key"])
    memory.make_room(
        {"contests": 2 * len(items) + 2, "due": 3 * len(items), "changed_contests": len(items), "unscored": len(items)}
    )
    state = memory.state
    copy_fields(items, state.items.rows, rows)
    state.items.rows["entry"][rows[::-1]] = np.concatenate(entries)[still_open][::-1]  # the earliest is written last
    state.contests.sizes[USED] = 2 * state.items.sizes[USED]
    state.contests.rows["stage"][2 * rows + VOTES] = OPEN

    contests = noted["contests"].compress(np.isin(noted["contests"]["item"], items["key"]))
    numbers = 2 * memory.insert("items", contests["item"]) + contests["signal"]
    copy_fields(contests, memory.state.contests.rows, numbers)
    reopen_contests(memory.state, np.unique(rows))
    for part in ballots:
        memory.run(restore_ballots, part, np.zeros(1, np.int64))
    keys = items["key"].tolist()
    memory.item_names = {key: names[key] for key in keys if key in names}
    memory.headlines = {key: names[twin(key)] for key in keys if twin(key) in names}
    memory.state.items.rows["named"][rows] = list(map(names.__contains__, keys))  # format 1 named only predicted items
    if not memory.state.dating["predicted"][0]:
        _sample_dating(memory)
    running = contests.compress(memory.state.contests.rows["stage"][numbers] == OPEN)
    for place, name in enumerate(CASES):
        wanted = np.isin(noted[name]["item"], running["item"][running["signal"] == place % 2])
        restore_rows(memory, name, noted[name].compress(wanted))
    scores = noted["likes.scores"].compress(np.isin(noted["likes.scores"]["key"], memory.state.likes.cases.rows["key"]))
    rows = memory.insert("likes.cases", scores["key"])
    copy_fields(scores, memory.state.likes.cases.rows, rows)


def _sample_dating(memory: Memory) -> None:
    """Judge by the open items whether the site dates its items, for a state that has no sample of its own."""
    contests = memory.state.contests.filled()
    predicted = np.flatnonzero(contests["revisions"])
    items = memory.state.items.rows.take(predicted[contests["first_predicted"][predicted].argsort()] >> 1)
    lessons = np.ones(len(items), DATING_LESSON)
    lessons["key"], lessons["dated"] = items["key"], items["dated"]
    learn_dating(memory.state, lessons)


def _owned_rows(memory: Memory, rows: Array) -> Array:
    """Those of these notes whose items are in the engine's shards."""
    keys = rows["item" if "item" in (rows.dtype.names or ()) else "key"]
    return rows if memory.state.owned.all() else rows.compress(memory.state.owned[memory.shards_of(keys)])


@kernel
def reopen_contests(state: State, rows: Array) -> None:
    """Work out what is not stored of the items in these rows. The heap must have room for all."""
    for row in rows:
        item, votes, likes = state.items.rows[row], contest_of(state, row, VOTES), contest_of(state, row, LIKES)
        state.progress[0].open_items += votes.stage == OPEN or likes.stage == OPEN
        item.predicted |= (votes.revisions | likes.revisions) != 0  # format 1 has neither of these two
        item.may_reopen |= votes.stage == OPEN and likes.stage != CLOSED and not (item.has_post or item.predicted)
        for signal in range(2):
            contest = contest_of(state, row, signal)
            if contest.stage == OPEN:
                contest.up = contest.unnamed
                schedule(state, item, signal)
        if state.progress[0].likes_seen:
            begin_contest(state, row, LIKES)
        if votes.stage != OPEN and likes.stage != OPEN:  # dormant
            item.wakes_at = min(
                max(state.progress[0].now, item.opened) + state.setup[0].horizons[VOTES], deadline(state, item, LIKES)
            )
            schedule_at(state, item, LIKES, item.wakes_at)


@kernel
def restore_ballots(state: State, notes: Array, done: Array) -> bool:
    """Put back the ballots of open contests, from `done[0]` on. False asks for room."""
    last = len(notes) - 1
    for at in range(done[0], len(notes)):
        done[0], note = at, notes[at]
        expect_slot(state.voters, notes[min(at + 16, last)].key)
        expect_row(state.voters, notes[min(at + 8, last)].key)
        contest = contest_of(state, find(state.items, note.item), note.signal)
        if state.alarm[0] or not room_for(state, contest):
            return False
        if contest.stage == OPEN:
            place = find_ballot(state, contest, note.key)
            if place < 0:
                place = add_ballot(state, contest, note.key, insert(state.voters, note.key) if note.by_user else 0)
            ballot = state.ballots.rows[place]
            set_value(contest, ballot, note.value, note.ts)
            ballot.cast, ballot.position = note.cast, note.position
            ballot.before, ballot.credits = note.before, note.credits
    return True
