"""Merging a journal's small entries. On a quiet site each holds one vote, and would cost twice what the vote does."""

from collections import defaultdict
from typing import Any

import numpy as np

from streamproc.jit import Array
from streamproc.store.commits import Commit
from streamproc.store.packing import pack, unpack

# Redis frees deleted entries by nodes of 4 KiB. A merged entry is larger, so it shares no node with those it replaces.
_MERGED_BYTES = 16 << 10
_FEWEST_ENTRIES = 8


class JournalTails:
    """The entries that this worker has added to each journal since it last merged them."""

    def __init__(self, types: dict[str, Any]) -> None:
        self._types = types
        self._tails: dict[str, list[tuple[int, bytes]]] = defaultdict(list)
        self._sizes: dict[str, int] = defaultdict(int)

    def merge_into(self, commit: Commit, position: int) -> None:
        """Let the commit's notes, which will have this position, replace the tails that have grown long."""
        for at, (journal, blob) in enumerate(commit.notes):
            self._tails[journal].append((position, blob))
            self._sizes[journal] += len(blob)
            if self._sizes[journal] >= _MERGED_BYTES:
                tail, self._sizes[journal] = self._tails.pop(journal), 0
                if len(tail) >= _FEWEST_ENTRIES:
                    commit.notes[at] = journal, self._merged([blob for _, blob in tail])
                    commit.write_each("XDEL", journal, (f"{earlier}-0" for earlier, _ in tail[:-1]))

    def _merged(self, blobs: list[bytes]) -> bytes:
        parts, names = defaultdict[str, list[Array]](list), dict[int, str]()
        for arrays, named in (unpack(blob, self._types) for blob in blobs):
            names |= named
            for name, rows in arrays.items():
                parts[name].append(rows.view(np.uint8))
        return pack({name: np.concatenate(held) for name, held in parts.items()}, names, tight=True)
