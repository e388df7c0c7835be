"""Engines that hand over their changes as they would to a store, and are made again from them."""

import numpy as np

from streamproc.engine import STORED_TYPES, Engine, Notes, StreamState
from streamproc.events.table import SIZE_BITS, SIZE_MASK
from streamproc.events.times import NEVER
from tests.like_logs import table

SHARDS = 4
EVERY_SHARD = range(SHARDS)


def copied(arrays):
    return {name: rows.copy() for name, rows in arrays.items()}


class Kept:
    """The changes that engines have handed over. Each engine has learned every lesson once it has committed."""

    def __init__(self, rules):
        self.rules, self.records, self.position, self.seen = rules, [], 0, StreamState()
        self.journal, self.lessons, self.pieces = [], [], []
        self.restrictions, self.closed, self.labels, self.names = {}, set(), {}, {}

    def start(self, shards=EVERY_SHARD):
        engine = Engine(self.rules, shards=SHARDS)
        engine.share(self.seen)
        engine.own(np.isin(EVERY_SHARD, shards))
        for piece in self.pieces:
            engine.restore_snapshot(copied(piece))
        for lessons in self.lessons:
            engine.learn(copied(lessons))
        restrictions = np.frombuffer(b"".join(self.restrictions.values()), STORED_TYPES["restrictions"])
        engine.restore_items(self.journal, restrictions[restrictions["value"] >= 0], dict(self.labels))
        return engine

    def apply(self, engines, log, lag=0, end=-NEVER):
        """Each engine applies the events before it hears what the others learned from them."""
        events, taught = table(log), []
        for engine in engines:
            engine.set_journal_position(self.position)
            keyed = engine.key(events)
            unknown = set(engine.closures_to_ask(keyed).tolist())
            engine.mark_closed(np.array(list(unknown & self.closed), np.int64))
            self.records += engine.apply_keyed(events, keyed, np.append(events.rows["ts"] - lag, end))
            taught.append(self.commit(engine))
        for teacher, lessons in zip(engines, taught, strict=True):
            for engine in engines:
                if engine is not teacher:
                    engine.learn(copied(lessons))

    def finish(self, engines):
        self.apply(engines, [], end=NEVER)

    def commit(self, engine, everything=False):
        changes, self.position = engine.take_changes(everything=everything), self.position + 1
        self.journal.append((self.position, Notes(copied(changes.notes.arrays), changes.notes.names)))
        self.lessons.append(copied(changes.lessons))
        self.restrictions |= {int(row["key"]): row.tobytes() for row in changes.restrictions}
        self.closed.update(changes.closures.tolist())
        self.labels |= changes.labels
        for key, _, span in changes.namings.tolist():
            self.names[key] = changes.names[span >> SIZE_BITS :][: span & SIZE_MASK].tobytes().decode()
        self.seen = engine.stream_state()
        return self.lessons[-1]

    def compact(self, engines):
        """Replace the lessons with a snapshot, and drop the journal entries that come before every open item."""
        self.pieces, self.lessons = list(engines[0].snapshot()), []
        oldest = min(self.position, *(engine.oldest_journal_position() for engine in engines))
        self.journal = [entry for entry in self.journal if entry[0] >= oldest]

    def take_over(self, engine):
        """Keep the state of an engine that has run alone."""
        self.commit(engine, everything=True)
        self.compact([engine])

    def profiles(self, engine):
        return {profile.user: profile for profile in engine.profiles(self.names)}
