"""Growable containers for code that cannot allocate.

A container with fewer than MARGIN free rows raises the alarm that all share. Kernels look at it between steps and
return; Python then grows what is short and calls again. So one step may add up to MARGIN rows to any container
unchecked, and must `reserve` anything more before it changes a thing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from streamproc.jit import Array, compiled, kernel, prefetch

MARGIN = 128
USED, WANTED, FREE = range(3)  # places in `sizes`: rows used, rows wanted in all, a table's first reusable row
_ROW_MASK = 0xFFFF_FFFF


class Buffer(NamedTuple):
    """A list of rows."""

    rows: Array
    sizes: Array
    alarm: Array

    def filled(self) -> Array:
        """A view of the rows in use."""
        return self.rows[: self.sizes[USED]]

    def drain(self) -> Array:
        """Empty the buffer. What it held stays valid until the next kernel runs."""
        rows, self.sizes[USED] = self.filled(), 0
        return rows

    def with_room(self, more: int = 0) -> "Buffer":
        """This buffer, or a larger one with the same rows."""
        rows = _enlarged(self.rows, self.sizes, more)
        return self if rows is self.rows else self._replace(rows=rows)


class HashTable(NamedTuple):
    """Rows found by their field `key`, a well-mixed integer other than 0. Row 0 stays blank, and means "absent"."""

    rows: Array
    sizes: Array
    alarm: Array
    slots: Array  # open addressing: the top half of a key, then its row; 0 is empty
    links: Array  # for a reusable row, the next one

    def present(self) -> Array:
        """The numbers of the rows in use."""
        return np.flatnonzero(self.rows["key"][: self.sizes[USED]])

    def with_room(self, more: int = 0) -> "HashTable":
        """This table, or a larger one with the same rows in the same places."""
        rows = _enlarged(self.rows, self.sizes, more)
        if rows is self.rows:
            return self
        slots, links = np.zeros(2 * len(rows), np.int64), np.zeros(len(rows), np.int32)
        links[: len(self.links)] = self.links
        _rehash(self.slots, slots)
        return self._replace(rows=rows, slots=slots, links=links)

    def clear(self) -> None:
        """Remove every row."""
        if self.sizes[USED] > 1:
            self.rows[: self.sizes[USED]] = 0
            self.slots[:], self.sizes[:] = 0, (1, 0, 0)


def new_buffer(dtype: DTypeLike, alarm: Array) -> Buffer:
    """An empty buffer."""
    return Buffer(np.zeros(8 * MARGIN, dtype), np.zeros(3, np.int64), alarm)


def new_table(dtype: DTypeLike, alarm: Array) -> HashTable:
    """An empty table."""
    size = 8 * MARGIN
    slots, links = np.zeros(2 * size, np.int64), np.zeros(size, np.int32)
    return HashTable(np.zeros(size, dtype), np.array([1, 0, 0], np.int64), alarm, slots, links)


def _enlarged(rows: Array, sizes: Array, more: int) -> Array:
    needed = int(max(sizes[WANTED], sizes[USED] + more)) + MARGIN
    if needed <= len(rows):
        return rows
    larger = np.zeros(1 << needed.bit_length(), rows.dtype)
    used = rows[: sizes[USED]].view(np.uint8)
    larger.view(np.uint8)[: len(used)] = used
    return larger


@compiled
def reserve(container: Buffer | HashTable, more: int) -> bool:
    """Whether this many more rows fit. If not, they will once the kernel has returned."""
    if container.sizes[USED] + more + MARGIN <= len(container.rows):
        return True
    container.sizes[WANTED] = max(container.sizes[WANTED], container.sizes[USED] + more)
    container.alarm[0] = True
    return False


@compiled
def extend(container: Buffer | HashTable, more: int) -> int:
    """Take the next rows, whatever they hold, and give the number of the first."""
    first: int = container.sizes[USED]
    container.sizes[USED] = first + more
    if first + more + MARGIN > len(container.rows):
        container.alarm[0] = True
    return first


@compiled
def _slot_of(table: HashTable, key: int) -> int:
    """The slot that holds the key, or the empty one where it would go."""
    mask = len(table.slots) - 1
    at = (key >> 32) & mask
    while table.slots[at] != 0:
        slot = table.slots[at]
        if slot >> 32 == key >> 32 and table.rows[slot & _ROW_MASK].key == key:
            break
        at = (at + 1) & mask
    return at


@compiled
def find(table: HashTable, key: int) -> int:
    """The key's row, or 0."""
    row: int = table.slots[_slot_of(table, key)] & _ROW_MASK
    return row


@compiled
def insert(table: HashTable, key: int) -> int:
    """The key's row, blank if it is new."""
    at = _slot_of(table, key)
    row: int = table.slots[at] & _ROW_MASK
    if row == 0:
        row = table.sizes[FREE]
        if row:
            table.sizes[FREE] = table.links[row]
        else:
            row = extend(table, 1)
        table.rows[row].key = key
        table.slots[at] = key & ~_ROW_MASK | row
    return row


@compiled
def remove(table: HashTable, key: int) -> None:
    """Blank the key's row, if it has one, for reuse."""
    slots, mask, hole = table.slots, len(table.slots) - 1, _slot_of(table, key)
    row = slots[hole] & _ROW_MASK
    if row == 0:
        return
    table.rows[row] = table.rows[0]
    table.links[row], table.sizes[FREE] = table.sizes[FREE], row
    at = (hole + 1) & mask
    while slots[at] != 0:  # move back each later slot whose search would now stop at the hole
        if (at - (slots[at] >> 32)) & mask >= (at - hole) & mask:
            slots[hole], hole = slots[at], at
        at = (at + 1) & mask
    slots[hole] = 0


@compiled
def expect_slot(table: HashTable, key: int) -> None:
    """Start loading the key's slot."""
    prefetch(table.slots, (key >> 32) & (len(table.slots) - 1))


@compiled
def expect_row(table: HashTable, key: int) -> int:
    """Start loading the row that is probably the key's, and give its number."""
    row: int = table.slots[(key >> 32) & (len(table.slots) - 1)] & _ROW_MASK
    prefetch(table.rows, row)
    return row


@kernel
def insert_all(table: HashTable, keys: Array, rows: Array) -> None:
    """Put each key's row in `rows`. The table must have room for all."""
    for at in range(len(keys)):
        expect_slot(table, keys[min(at + 8, len(keys) - 1)])
        rows[at] = insert(table, keys[at])


@kernel
def find_all(table: HashTable, keys: Array, rows: Array) -> None:
    """Put each key's row, or 0, in `rows`."""
    for at in range(len(keys)):
        rows[at] = find(table, keys[at])


@kernel
def remove_all(table: HashTable, keys: Array) -> None:
    """Blank the rows of these keys."""
    for key in keys:
        remove(table, key)


@kernel
def _rehash(old: Array, slots: Array) -> None:
    mask = len(slots) - 1
    for slot in old:
        if slot != 0:
            at = (slot >> 32) & mask
            while slots[at] != 0:
                at = (at + 1) & mask
            slots[at] = slot
