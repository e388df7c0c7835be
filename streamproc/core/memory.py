"""The state as Python handles it: making it, growing it, and running kernels on it."""

from collections.abc import Callable, Mapping
from operator import attrgetter, is_
from typing import Any, get_args

import numpy as np

from streamproc.core.containers import USED, Buffer, HashTable, find_all, insert_all, new_buffer, new_table
from streamproc.core.keys import shard_of
from streamproc.core.state import State
from streamproc.jit import Array


def allocate(part: Any, alarm: Array, **given: Any) -> Any:
    """An empty `State`, `VoteState` or `LikeState`, with the members that are not given made as annotated."""
    for name, annotation in part.__annotations__.items():
        if name == "alarm":
            given[name] = alarm
        elif name not in given:
            kind, dtype = get_args(annotation)
            make = {Buffer: new_buffer, HashTable: new_table}.get(kind)
            given[name] = make(dtype, alarm) if make else np.zeros(1, dtype)
    return part(**given)


class Memory:
    """A state, and the text that goes with its keys. A container is named by its path, such as "votes.cases"."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.item_names: dict[int, str] = {}  # the ids of the items in the state
        self.headlines: dict[int, str] = {}
        self.labels: dict[int, str] = {}  # the names of venues and categories
        self.new_labels: dict[int, str] = {}  # those that a store has yet to take

    def __getitem__(self, path: str) -> Any:
        return attrgetter(path)(self.state)

    def run(self, kernel: Callable[..., bool], *arguments: object) -> None:
        """Call a kernel on the state until it has had all the room it asks for."""
        while not kernel(self.state, *arguments):
            self.make_room()

    def make_room(self, more: Mapping[str, int] | None = None) -> None:
        """Grow every container that is short, and those named by at least so many rows."""
        self.state = _with_room(self.state, more or {}, "")
        self.state.alarm[0] = False

    def insert(self, table: str, keys: Array) -> Array:
        """The rows of these keys in a table, added where they are missing."""
        self.make_room({table: len(keys)})
        rows = np.empty(len(keys), np.int64)
        insert_all(self[table], np.array(keys), rows)
        return rows

    def find(self, table: str, keys: Array) -> Array:
        """The rows of these keys in a table, or 0."""
        rows = np.empty(len(keys), np.int64)
        find_all(self[table], np.array(keys), rows)
        return rows

    def append(self, buffer: str, rows: Array) -> None:
        """Add rows to a buffer."""
        self.make_room({buffer: len(rows)})
        held = self[buffer]
        held.rows[held.sizes[USED] :][: len(rows)] = rows
        held.sizes[USED] += len(rows)

    def shards_of(self, keys: Array) -> Array:
        """The shard of each item."""
        return np.asarray(shard_of(keys, len(self.state.owned)))  # type: ignore[arg-type]


def _with_room(part: Any, more: Mapping[str, int], path: str) -> Any:
    if isinstance(part, Buffer | HashTable):
        return part.with_room(more.get(path[1:], 0))
    if not isinstance(part, tuple):
        return part
    members = [_with_room(held, more, f"{path}.{name}") for name, held in part._asdict().items()]  # type: ignore[attr-defined]
    return part if all(map(is_, members, part)) else type(part)(*members)
