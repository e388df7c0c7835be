"""Replacing old lessons with a snapshot of what they taught."""

import asyncio
import math
import time
from collections import deque

from streamproc.engine import Arrays, Engine
from streamproc.store.commits import Commit
from streamproc.store.packing import ENGINE_ARRAYS

_LEAST_BYTES = 1 << 20
# Lessons may grow to this many bytes for each learned row. A busy worker lets them grow more, as snapshots cost time.
_ROW_BYTES, _BUSY_ROW_BYTES = 100, 600
_ERASURE_SECONDS = 30
_COUNTED = {"lessons": "snapshot", "lesson_bytes": "snapshot_bytes", "erasures": "snapshot_erasures"}


def pack_pieces(pieces: deque[Arrays], position: int) -> deque[bytes]:
    """Pack a snapshot of the lessons up to this position, freeing each piece on the way."""
    count = len(pieces)
    return deque(ENGINE_ARRAYS.pack(pieces.popleft(), (position, count)) for _ in range(count))


def write_piece(commit: Commit, piece: bytes, *, first: bool) -> None:
    """Add a piece to the draft of a snapshot."""
    if first:
        commit.write("DEL", "draft")
    commit.write("RPUSH", "draft", piece)


def finish_draft(commit: Commit, counts: dict[str, int]) -> None:
    """Make the draft the snapshot. It holds the lessons and erasures that these counters had counted."""
    commit.snapshot_is_whole = True
    commit.set_fields("counts", {field: counts.get(name, 0) for name, field in _COUNTED.items()})


class Snapshots:
    """Takes a snapshot when one is due, and writes it a piece in each commit. One worker at a time does this."""

    def __init__(self) -> None:
        self._packing: asyncio.Future[deque[bytes]] | None = None
        self._counts: dict[str, int] = {}  # when the snapshot was taken
        self._first = True
        self._clean_at = -math.inf  # when the snapshot was last known to hold no forgotten user's numbers

    @property
    def writing(self) -> bool:
        """Whether pieces are waiting for a commit."""
        return self._packing is not None and self._packing.done()

    def consider(self, engine: Engine, counts: dict[str, int], *, busy: bool) -> None:
        """Begin a snapshot if one is due. The engine must hold exactly the lessons that `counts` counts."""
        lesson_bytes = counts.get("lesson_bytes", 0)
        allowed = max(_LEAST_BYTES, engine.learned_rows() * (_BUSY_ROW_BYTES if busy else _ROW_BYTES))
        if counts.get("erasures", 0) <= counts.get("snapshot_erasures", 0):
            self._clean_at = time.monotonic()
        erasing = time.monotonic() > self._clean_at + _ERASURE_SECONDS
        if self._packing is None and (erasing or lesson_bytes - counts.get("snapshot_bytes", 0) > allowed):
            self._counts, self._first, self._clean_at = counts, True, time.monotonic()
            self._packing = asyncio.ensure_future(
                asyncio.to_thread(pack_pieces, deque(engine.snapshot()), counts.get("lessons", 0))
            )

    def add_to(self, commit: Commit) -> None:
        """Add the next piece, if one is ready."""
        if self._packing is not None and self._packing.done():
            pieces = self._packing.result()
            write_piece(commit, pieces.popleft(), first=self._first)
            self._first = False
            if not pieces:
                finish_draft(commit, self._counts)
                self._packing = None
