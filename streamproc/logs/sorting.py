"""A stable sort by time for more events than memory holds.

Events gather into *runs*. A full run is sorted, cut into *pieces* and written to a temporary file. The merge loads
pieces in the order of their first event, and gives out whatever comes before the next piece that it has not loaded.
"""

import pickle
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np

from streamproc.errors import StreamprocError
from streamproc.events.table import Events, concatenate

RUN_BYTES = 128 << 20
BATCH_ROWS = 1 << 14
_PIECE_BYTES = 1 << 19
_PIECES_A_ROUND = 4


class _Piece(NamedTuple):
    first: int
    offset: int  # in the file; among equal times, a lower offset was added earlier


class Sorter:
    """Takes tables in any order of time, and gives their events back in order, once."""

    def __init__(self) -> None:
        self._run: list[Events] = []
        self._size = 0
        self._pieces: list[_Piece] = []
        self._file: IO[bytes] | None = None

    def add(self, events: Events) -> None:
        """Take in more events. They come after all earlier ones of the same time."""
        if len(events.rows):
            self._run.append(events)
            self._size += sum(part.nbytes for part in events)
            if self._size >= RUN_BYTES:
                self._spill()

    def batches(self) -> Iterator[Events]:
        """Every event by time, in tables of at most BATCH_ROWS."""
        if self._file:
            self._spill()
        for table in self._merged(self._file) if self._file else _in_order(self._run):
            for start in range(0, len(table.rows), BATCH_ROWS):
                yield table.take(slice(start, start + BATCH_ROWS))

    def close(self) -> None:
        """Free the temporary file."""
        if self._file:
            self._file.close()

    def _spill(self) -> None:
        run, self._run, self._size = self._run, [], 0
        ordered = _in_order(run)
        try:
            self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            for piece in run if ordered is run else _cut(ordered[0]):
                self._pieces.append(_Piece(int(piece.rows["ts"][0]), self._file.tell()))
                pickle.dump(piece, self._file, protocol=5)
        except OSError as error:
            raise StreamprocError(
                f"cannot sort in {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR to a folder with more room"
            ) from None

    def _merged(self, file: IO[bytes]) -> Iterator[Events]:
        waiting = sorted(self._pieces, reverse=True)
        held: dict[int, Events] = {}  # by offset: what is left of each loaded piece
        while waiting:
            for _ in range(min(len(waiting), max(_PIECES_A_ROUND, len(held)))):
                offset = file.seek(waiting.pop().offset)
                held[offset] = pickle.load(file)
            ready = []
            for offset in sorted(held):
                piece = held.pop(offset)
                cut = len(piece.rows)
                if waiting:
                    cut = int(piece.rows["ts"].searchsorted(waiting[-1].first + (offset < waiting[-1].offset)))
                if cut:
                    ready.append(piece.take(slice(cut)))
                if cut < len(piece.rows):
                    held[offset] = piece.take(slice(cut, None))
            yield from _in_order(ready)


def _in_order(tables: list[Events]) -> list[Events]:
    """The same list if it is in order already, or else one sorted table."""
    times = np.concatenate([np.empty(0, np.int64), *(table.rows["ts"] for table in tables)])
    if (times[1:] >= times[:-1]).all():
        return tables
    joined = concatenate(tables)
    tables.clear()
    return [joined.take(times.argsort(kind="stable"))]


def _cut(table: Events) -> Iterator[Events]:
    """Pieces of about equal size that hold only their own strings."""
    ends = table.sizes().cumsum()
    cuts = np.unique(ends.searchsorted(np.arange(0, ends[-1], _PIECE_BYTES))).tolist()
    for start, end in pairwise([*cuts, len(ends)]):
        yield table.take(slice(start, end)).compact()
