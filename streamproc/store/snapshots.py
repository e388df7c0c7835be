"""Replacing old lessons with a snapshot of what they taught."""

import asyncio
import time
from collections import deque

from streamproc.engine import Arrays, Engine
from streamproc.store.commits import Commit
from streamproc.store.packing import ENGINE_ARRAYS

_LEAST_BYTES = 1 << 20
# Lessons may grow to this many bytes for each learned row. A busy worker lets them grow more, as snapshots cost time.
_ROW_BYTES, _BUSY_ROW_BYTES = 100, 600
_ERASURE_SECONDS = 30


def pack_pieces(pieces: deque[Arrays], position: int) -> deque[bytes]:
    """Pack a snapshot of the lessons up to this position, freeing each piece on the way."""
    count = len(pieces)
    return deque(ENGINE_ARRAYS.pack(pieces.popleft(), (position, count)) for _ in range(count))


def write_piece(commit: Commit, piece: bytes, *, first: bool) -> None:
    """Add a piece to the draft of a snapshot."""
    if first:
        commit.write("DEL", "draft")
    commit.write("RPUSH", "draft", piece)


def finish_draft(commit: Commit, position: int, lesson_bytes: int) -> None:
    """Make the draft the snapshot. It holds the lessons up to this position, which came to so many bytes."""
    commit.snapshot_is_whole = True
    commit.set_fields("counts", {"snapshot": position, "snapshot_bytes": lesson_bytes})


class Snapshots:
    """Takes a snapshot when one is due, and writes it a piece in each commit. One worker at a time does this."""

    def __init__(self) -> None:
        self._packing: asyncio.Future[deque[bytes]] | None = None
        self._position = self._lesson_bytes = 0
        self._first = True
        self._erased_at: float | None = None

    @property
    def writing(self) -> bool:
        """Whether pieces are waiting for a commit."""
        return self._packing is not None and self._packing.done()

    def note_erasure(self) -> None:
        """Take a snapshot soon: the one in Redis still has a forgotten user's numbers, under their hash."""
        self._erased_at = self._erased_at or time.monotonic()

    def consider(self, engine: Engine, counts: dict[str, int], *, busy: bool) -> None:
        """Begin a snapshot if one is due. The engine must hold exactly the lessons that `counts` counts."""
        lesson_bytes = counts.get("lesson_bytes", 0)
        allowed = max(_LEAST_BYTES, engine.learned_rows() * (_BUSY_ROW_BYTES if busy else _ROW_BYTES))
        erasing = self._erased_at is not None and time.monotonic() > self._erased_at + _ERASURE_SECONDS
        if self._packing is None and (erasing or lesson_bytes - counts.get("snapshot_bytes", 0) > allowed):
            self._position, self._lesson_bytes = counts.get("lessons", 0), lesson_bytes
            self._first, self._erased_at = True, None
            self._packing = asyncio.ensure_future(
                asyncio.to_thread(pack_pieces, deque(engine.snapshot()), self._position)
            )

    def add_to(self, commit: Commit) -> None:
        """Add the next piece, if one is ready."""
        if self._packing is not None and self._packing.done():
            pieces = self._packing.result()
            write_piece(commit, pieces.popleft(), first=self._first)
            self._first = False
            if not pieces:
                finish_draft(commit, self._position, self._lesson_bytes)
                self._packing = None
