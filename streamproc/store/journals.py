"""Merging the journal's small entries. On a quiet site each holds one vote, and would cost twice what the vote does."""

from collections import defaultdict

from streamproc.events.table import join_rows
from streamproc.jit import Array
from streamproc.store.claims import position_id
from streamproc.store.commits import Commit
from streamproc.store.packing import ENGINE_ARRAYS

# Redis frees deleted entries by nodes of 4 KiB. A merged entry is larger, so it shares no node with those it replaces.
_MERGED_BYTES = 32 << 10
_FEWEST_ENTRIES = 8


class JournalTail:
    """The entries that this worker has added to the journal since it last merged them."""

    def __init__(self) -> None:
        self._blobs: list[bytes] = []
        self._positions: list[int] = []  # of those that are committed

    def merge_into(self, commit: Commit) -> None:
        """Let the commit's notes replace the tail, if that has grown long."""
        if commit.notes:
            self._blobs.append(commit.notes)
            if sum(map(len, self._blobs)) >= _MERGED_BYTES:
                if len(self._blobs) >= _FEWEST_ENTRIES:
                    commit.notes = self._merged()
                    commit.write_each("XDEL", "journal", map(position_id, self._positions))
                self._blobs, self._positions = [], []

    def committed(self, end: int) -> None:
        """Take the position of the journal's last entry, just after the commit."""
        if len(self._positions) < len(self._blobs):
            self._positions.append(end)

    def _merged(self) -> bytes:
        parts, names = defaultdict[str, list[Array]](list), dict[int, str]()
        for arrays, named in (ENGINE_ARRAYS.unpack(blob) for blob in self._blobs):
            names |= named
            for name, rows in arrays.items():
                parts[name].append(rows)
        return ENGINE_ARRAYS.pack({name: join_rows(held, held[0].dtype) for name, held in parts.items()}, names)
