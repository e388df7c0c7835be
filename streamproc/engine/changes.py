"""What a store keeps of an engine, and how an engine is made again from it.

There are three kinds. *Notes* about open items make up a journal, in which the last note of a thing is its state.
*Lessons* change what every worker has learned. A *snapshot* is all that has been learned, so older lessons can go.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from streamproc.engine.ballots import ballots_of, note_ballot
from streamproc.engine.containers import USED, reserve
from streamproc.engine.engine import Engine
from streamproc.engine.learning import learn_lessons
from streamproc.engine.likes.batches import learn_likes
from streamproc.engine.restoring import reopen_contests, restore_ballots
from streamproc.engine.state import (
    BALLOT_NOTE,
    KEY,
    LIKE_CASE,
    LIKES,
    OPEN,
    STORED_CONTEST,
    STORED_ITEM,
    UNUSED,
    VOTES,
    State,
    fields,
)
from streamproc.events.table import join_rows
from streamproc.jit import Array, kernel

Arrays: TypeAlias = dict[str, Array]

# Tables whose rows have an `item`. New or changed rows are copied to the buffer of that name after "changed_".
ITEM_TABLES = {"cases": VOTES, "like_cases": LIKES}
# The buffers that hold each signal's lessons.
LESSONS = {VOTES: ("lessons", "lesson_ballots", "lesson_cases"), LIKES: ("like_lessons", "like_lesson_cases")}
LEARNED_TABLES = ("voters", "venues", "actors", "histories", "pages", "habits", "links")
LEARNED_RECORDS = ("site", "like_site")

ITEM_NOTE = np.dtype(STORED_ITEM)
CONTEST_NOTE = np.dtype(fields(i8="item", u1="signal") + STORED_CONTEST)
# What a revision changes in the case of a post, which is a sixth of it.
LIKE_SCORE_NOTE = np.dtype([(name, LIKE_CASE[name]) for name in ("key", "score", "scored_likes", "guesses")])
_NOTES = ("items", "contests", "ballots", "closures", "like_scores", *ITEM_TABLES)
_SNAPSHOT_ROWS = 1 << 16


class Notes(NamedTuple):
    """One entry of the journal."""

    arrays: Arrays
    names: dict[int, str]  # the ids of items that have had their first prediction


class Changes(NamedTuple):
    """All that an engine has changed since it was last asked."""

    notes: Notes
    lessons: Arrays
    switches: Array
    closures: Array  # the keys of items that closed
    labels: dict[int, str]
    namings: Array  # voters' ids, as spans of `names`
    names: Array
    erasures: Array


def stored_types(state: State) -> dict[str, np.dtype[np.void]]:
    """The type of every array that is stored, by its name."""
    held = [*ITEM_TABLES, *LEARNED_TABLES, "switches", *(name for names in LESSONS.values() for name in names)]
    return (
        {"items": ITEM_NOTE, "contests": CONTEST_NOTE, "ballots": BALLOT_NOTE, "closures": KEY}
        | {"like_scores": LIKE_SCORE_NOTE}
        | {name: getattr(state, name).rows.dtype for name in held}
        | {name: getattr(state, name).dtype for name in LEARNED_RECORDS}
    )


def take_changes(engine: Engine) -> Changes:
    """Take the changes out of a shared engine. They are valid until it runs again."""
    state = engine.state
    labels, engine.new_labels = engine.new_labels, {}
    state.closed.clear()  # from here on the store answers for them
    return Changes(
        _take_notes(engine),
        {name: rows for names in LESSONS.values() for name in names if len(rows := getattr(state, name).drain())},
        state.changed_switches.drain(),
        state.closures.drain()["key"],
        labels,
        state.namings.drain(),
        state.names.drain(),
        state.erasures.drain(),
    )


def _take_notes(engine: Engine) -> Notes:
    state = engine.state
    arrays = {name: getattr(state, f"changed_{name}").drain() for name in ("ballots", *ITEM_TABLES)}
    arrays["closures"] = state.closures.filled()
    for name, table, dtype in (("items", state.items, ITEM_NOTE), ("like_scores", state.like_cases, LIKE_SCORE_NOTE)):
        if len(changed := getattr(state, f"changed_{name}").drain()):
            numbers = _distinct(changed)
            arrays[name] = _narrowed(table.rows, numbers[table.rows["key"][numbers] != 0], dtype)
    if state.changed_contests.sizes[USED]:
        numbers = _distinct(state.changed_contests.drain())
        numbers = numbers[state.items.rows["key"][numbers >> 1] != 0]
        arrays["contests"] = contests = _narrowed(state.contests.rows, numbers, CONTEST_NOTE)
        contests["item"], contests["signal"] = state.items.rows["key"][numbers >> 1], numbers & 1
    names, engine.new_item_names = engine.new_item_names, {}
    return Notes({name: rows for name, rows in arrays.items() if len(rows)}, names)


def _owned_rows(engine: Engine, rows: Array) -> Array:
    """Those of these notes whose items are in the engine's shards."""
    keys = rows["item" if "item" in (rows.dtype.names or ()) else "key"]
    return rows if engine.state.owned.all() else rows.compress(engine.state.owned[engine.shards_of(keys)])


def _distinct(numbers: Array) -> Array:
    """`np.unique`, in a twentieth of its time."""
    ordered = np.sort(numbers)
    return ordered.compress(np.append(True, ordered[1:] != ordered[:-1]))


def _narrowed(rows: Array, numbers: Array, dtype: np.dtype[np.void]) -> Array:
    narrow = np.empty(len(numbers), dtype)
    _copy_fields(rows.take(numbers), narrow, slice(None))
    return narrow


def _copy_fields(source: Array, target: Array, places: Array | slice) -> None:
    for name in set(source.dtype.names or ()) & set(target.dtype.names or ()):
        target[name][places] = source[name]


def note_everything(engine: Engine) -> None:
    """Make an engine that has run alone shared, with all its open items among its changes."""
    state = engine.state
    state.setup["shared"] = True
    rows = state.items.present()
    contests = np.concatenate([2 * rows + VOTES, 2 * rows + LIKES])
    whole = {f"changed_{name}": _rows_of(state, name) for name in ("switches", *ITEM_TABLES)}
    whole |= {"changed_items": rows, "changed_contests": contests[state.contests.rows["stage"][contests] != UNUSED]}
    engine.make_room(**{name: len(held) for name, held in whole.items()})
    for name, held in whole.items():
        buffer = getattr(engine.state, name)
        buffer.rows[: len(held)], buffer.sizes[USED] = held, len(held)
    engine.new_item_names = engine.item_names[VOTES] | engine.item_names[LIKES]
    engine.run(_note_ballots)


def _rows_of(state: State, table: str) -> Array:
    held = getattr(state, table)
    return np.asarray(held.rows.take(held.present()))


@kernel
def _note_ballots(state: State) -> bool:
    if not reserve(state.changed_ballots, state.ballots.sizes[USED]):
        return False
    for number in range(state.contests.sizes[USED]):
        for ballot in ballots_of(state, state.contests.rows[number]):
            note_ballot(state, state.items.rows[number >> 1], number & 1, ballot)
    return True


def restore_items(engine: Engine, journal: Iterable[tuple[int, Notes]]) -> None:
    """Reopen the items of the engine's shards, from the journal's positions and notes, oldest first."""
    types, names, entries = stored_types(engine.state), dict[int, str](), list[Array]()
    parts: dict[str, list[Array]] = {name: [] for name in _NOTES}
    for position, notes in journal:
        names |= notes.names
        owned = {name: _owned_rows(engine, rows) for name, rows in notes.arrays.items()}
        entries.append(np.full(len(owned.get("items", ())), position))
        for name, rows in owned.items():
            parts[name].append(rows)
    ballots = parts.pop("ballots")  # too many to copy into one array
    noted = {name: join_rows(held, types[name]) for name, held in parts.items()}
    still_open = ~np.isin(noted["items"]["key"], noted["closures"]["key"])
    items = noted["items"].compress(still_open)
    if not len(items):
        return
    rows = engine.insert("items", items["key"])
    engine.make_room(contests=2 * len(items) + 2, due=2 * len(items))
    state = engine.state
    _copy_fields(items, state.items.rows, rows)
    state.items.rows["entry"][rows[::-1]] = np.concatenate(entries)[still_open][::-1]  # the earliest is written last
    state.contests.sizes[USED] = 2 * state.items.sizes[USED]
    state.contests.rows["stage"][2 * rows + VOTES] = OPEN

    contests = noted["contests"].compress(np.isin(noted["contests"]["item"], items["key"]))
    numbers = 2 * engine.insert("items", contests["item"]) + contests["signal"]
    _copy_fields(contests, engine.state.contests.rows, numbers)
    reopen_contests(engine.state, np.unique(rows))
    for part in ballots:
        engine.run(restore_ballots, part, np.zeros(1, np.int64))
    predicted = contests.compress(engine.state.contests.rows["revisions"][numbers] != 0)
    for key, signal in zip(predicted["item"].tolist(), predicted["signal"].tolist(), strict=True):
        engine.item_names[signal][key] = names[key]
    running = contests.compress(engine.state.contests.rows["stage"][numbers] == OPEN)
    for name, signal in ITEM_TABLES.items():
        wanted = np.isin(noted[name]["item"], running["item"][running["signal"] == signal])
        restore_rows(engine, name, noted[name].compress(wanted))
    scores = noted["like_scores"].compress(np.isin(noted["like_scores"]["key"], engine.state.like_cases.rows["key"]))
    rows = engine.insert("like_cases", scores["key"])
    _copy_fields(scores, engine.state.like_cases.rows, rows)


def restore_rows(engine: Engine, table: str, saved: Array) -> None:
    """Put whole rows in one of the state's tables."""
    rows, whole = engine.insert(table, saved["key"]), np.dtype((np.void, saved.itemsize))
    getattr(engine.state, table).rows.view(whole)[rows] = saved.view(whole)


def learn(engine: Engine, lessons: Arrays) -> None:
    """Learn the lessons that an engine gave in one set of changes."""
    for signal, names in LESSONS.items():
        if names[0] in lessons:
            arrays = (lessons.get(name, getattr(engine.state, name).rows[:0]) for name in names)
            if signal == VOTES:
                engine.run(learn_lessons, *arrays, np.zeros(len(names), np.int64))
            else:
                learn_likes(engine, *arrays)


def snapshot(state: State) -> Iterator[Arrays]:
    """Copies of all that has been learned, in pieces. The engine must not run until the last is taken."""
    yield {name: getattr(state, name).copy() for name in LEARNED_RECORDS}
    for name in LEARNED_TABLES:
        table = getattr(state, name)
        rows = table.present()
        for start in range(0, len(rows), _SNAPSHOT_ROWS):
            yield {name: table.rows.take(rows[start : start + _SNAPSHOT_ROWS])}


def restore_snapshot(engine: Engine, piece: Arrays) -> None:
    """Give a new engine one piece of a snapshot."""
    for name, rows in piece.items():
        if name in LEARNED_RECORDS:
            engine.state = engine.state._replace(**{name: rows.copy()})  # type: ignore[arg-type]
            continue
        if name == "voters":
            rows["trail"] = 0
            engine.state.progress["profiled"] += np.count_nonzero(rows["evidence"])
            engine.state.progress["fresh_evidence"] = engine.state.progress["profiled"]
            engine.state.progress["lean_sum"] += rows["lean"].sum(dtype=np.float64)
            stale = engine.insert(name, rows["key"][rows["stale"]])
            engine.make_room(stale=len(stale))
            queue = engine.state.stale
            queue.sizes[USED] += len(stale)
            queue.filled()[queue.sizes[USED] - len(stale) :] = stale
        restore_rows(engine, name, rows)
