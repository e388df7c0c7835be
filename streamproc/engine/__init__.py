"""Items, their rules and their lists: events in, records and changes out. No I/O and no clock.

The rest of the package uses only the names that are exported here.
"""

from streamproc.engine.changes import STORED_TYPES, Arrays, Changes, Notes
from streamproc.engine.engine import Counts, Engine, StreamState, compile_kernels
from streamproc.engine.lists import Listed, ListName, best, ranking
from streamproc.likes.records import Posted

__all__ = [
    "STORED_TYPES",
    "Arrays",
    "Changes",
    "Counts",
    "Engine",
    "ListName",
    "Listed",
    "Notes",
    "Posted",
    "StreamState",
    "best",
    "compile_kernels",
    "ranking",
]
