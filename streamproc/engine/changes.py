"""What a store keeps of an engine.

There are three kinds. *Notes* about open items make up a journal, in which the last note of a thing is its state.
*Lessons* change what every worker has learned. A *snapshot* is all that has been learned, so older lessons can go.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streamproc.core.ballots import ballots_of, note_ballot
from streamproc.core.containers import USED, reserve
from streamproc.core.keys import SECRET_BYTES, twin
from streamproc.core.meaning import MEANING
from streamproc.core.memory import Memory
from streamproc.core.state import (
    BALLOT_NOTE,
    KEY,
    LIKES,
    OPEN,
    STORED_CONTEST,
    STORED_ITEM,
    UNUSED,
    VOTES,
    State,
    fields,
)
from streamproc.engine.state import new_state
from streamproc.events.table import join_rows
from streamproc.events.times import NEVER
from streamproc.jit import Array, kernel
from streamproc.likes import state as likes
from streamproc.settings import Rules
from streamproc.votes import state as votes

Arrays: TypeAlias = dict[str, Array]

CASES = ("votes.cases", "likes.cases", "votes.meanings", "likes.meanings")  # of each signal in turn
SITES = ("votes.site", "likes.site", "dating")
LEARNED_TABLES = (*votes.LEARNED_TABLES, *likes.LEARNED_TABLES)
LESSON_BUFFERS = (*votes.LESSON_BUFFERS, *likes.LESSON_BUFFERS, "dating_lessons")
NOTE_TYPES = {
    "items": np.dtype(STORED_ITEM),
    "contests": np.dtype(fields(i8="item", u1="signal") + STORED_CONTEST),
    "ballots": BALLOT_NOTE,
    "closures": KEY,
    "votes.cases": votes.CASE,
    "likes.cases": likes.CASE,
    "votes.meanings": MEANING,
    "likes.meanings": MEANING,
    # What a revision changes in the case of a post, which is a sixth of it.
    "likes.scores": np.dtype([(name, likes.CASE[name]) for name in ("key", "score", "scored_likes", "guesses")]),
}
_SNAPSHOT_ROWS = 1 << 16


def _stored_types(memory: Memory) -> dict[str, np.dtype[Any]]:
    contained = {path: memory[path].rows.dtype for path in (*LEARNED_TABLES, *LESSON_BUFFERS, "restrictions")}
    return NOTE_TYPES | contained | {path: memory[path].dtype for path in SITES}


STORED_TYPES = _stored_types(Memory(new_state(Rules(), bytes(SECRET_BYTES), 1)))  # of every stored array, by its name


class Notes(NamedTuple):
    """One entry of the journal."""

    arrays: Arrays
    names: dict[int, str]  # the ids of the items noted, and their headlines under their `twin` keys


class Changes(NamedTuple):
    """All that an engine has changed since it was last asked."""

    notes: Notes
    lessons: Arrays
    restrictions: Array
    closures: Array  # the keys of items that closed
    labels: dict[int, str]
    namings: Array  # voters' ids, as spans of `names`
    names: Array
    erasures: Array


def take_changes(memory: Memory) -> Changes:
    """Take the changes out of a shared engine. They are valid until it runs again."""
    state = memory.state
    labels, memory.new_labels = memory.new_labels, {}
    state.closed.clear()  # from here on the store answers for them
    return Changes(
        _take_notes(memory),
        {path: rows for path in LESSON_BUFFERS if len(rows := memory[path].drain())},
        state.changed_restrictions.drain(),
        state.closures.drain()["key"],
        labels,
        state.namings.drain(),
        state.names.drain(),
        state.erasures.drain(),
    )


def _take_notes(memory: Memory) -> Notes:
    state = memory.state
    arrays = {path: memory[path.replace(".", ".changed_")].drain() for path in CASES}
    arrays |= {"ballots": state.changed_ballots.drain(), "closures": state.closures.filled()}
    for name, table, changes in (
        ("items", state.items, state.changed_items),
        ("likes.scores", state.likes.cases, state.likes.changed_scores),
    ):
        if len(changed := changes.drain()):
            numbers = _distinct(changed)
            arrays[name] = _narrowed(table.rows, numbers[table.rows["key"][numbers] != 0], NOTE_TYPES[name])
    if state.changed_contests.sizes[USED]:
        numbers = _distinct(state.changed_contests.drain())
        numbers = numbers[state.items.rows["key"][numbers >> 1] != 0]
        arrays["contests"] = contests = _narrowed(state.contests.rows, numbers, NOTE_TYPES["contests"])
        contests["item"], contests["signal"] = state.items.rows["key"][numbers >> 1], numbers & 1
    keys = arrays["items"]["key"].tolist() if "items" in arrays else []
    names = {key: memory.item_names[key] for key in keys if key in memory.item_names}
    names |= {twin(key): memory.headlines[key] for key in memory.headlines.keys() & keys}
    if len(endings := state.endings.drain()):
        _note_endings(arrays, endings)
    return Notes({name: rows for name, rows in arrays.items() if len(rows)}, names)


def _note_endings(arrays: Arrays, keys: Array) -> None:
    """Blank the items that are gone. That comes first, since any other note of one is of its next life."""
    items, contests = np.zeros(len(keys), NOTE_TYPES["items"]), np.zeros(2 * len(keys), NOTE_TYPES["contests"])
    items["key"], items["gone"], contests["item"] = keys, True, keys.repeat(2)
    contests["stage"][VOTES::2], contests["latest"], contests["signal"][LIKES::2] = OPEN, -NEVER, LIKES
    for name, blanks in (("items", items), ("contests", contests)):
        arrays[name] = join_rows([blanks, arrays.get(name, blanks[:0])], blanks.dtype)


def _distinct(numbers: Array) -> Array:
    """`np.unique`, in a twentieth of its time."""
    ordered = np.sort(numbers)
    return ordered.compress(np.append(True, ordered[1:] != ordered[:-1]))


def _narrowed(rows: Array, numbers: Array, dtype: np.dtype[np.void]) -> Array:
    narrow = np.empty(len(numbers), dtype)
    copy_fields(rows.take(numbers), narrow, slice(None))
    return narrow


def copy_fields(source: Array, target: Array, places: Array | slice) -> None:
    """Copy the fields that both have."""
    for name in set(source.dtype.names or ()) & set(target.dtype.names or ()):
        target[name][places] = source[name]


def take_everything(memory: Memory) -> Changes:
    """Make an engine that has run alone shared, and take its open and closed items as changes."""
    state = memory.state
    state.setup["shared"] = True
    rows = state.items.present()
    contests = np.concatenate([2 * rows + VOTES, 2 * rows + LIKES])
    memory.append("changed_items", rows)
    memory.append("changed_contests", contests[state.contests.rows["stage"][contests] != UNUSED])
    memory.append("changed_restrictions", state.restrictions.rows.take(state.restrictions.present()))
    for path in CASES:
        memory.append(path.replace(".", ".changed_"), memory[path].rows.take(memory[path].present()))
    memory.run(_note_ballots)
    closed = state.closed.rows["key"][state.closed.present()]
    return take_changes(memory)._replace(closures=closed)


@kernel
def _note_ballots(state: State) -> bool:
    if not reserve(state.changed_ballots, state.ballots.sizes[USED]):
        return False
    for number in range(state.contests.sizes[USED]):
        for ballot in ballots_of(state, state.contests.rows[number]):
            note_ballot(state, state.items.rows[number >> 1], number & 1, ballot)
    return True


def snapshot(memory: Memory) -> Iterator[Arrays]:
    """Copies of all that has been learned, in pieces. The engine must not run until the last is taken."""
    yield {path: memory[path].copy() for path in SITES}
    for path in LEARNED_TABLES:
        rows = memory[path].present()
        for start in range(0, len(rows), _SNAPSHOT_ROWS):
            yield {path: memory[path].rows.take(rows[start : start + _SNAPSHOT_ROWS])}
