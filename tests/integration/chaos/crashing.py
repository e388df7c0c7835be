"""`streamproc`, with a worker that kills itself at the step of a commit named in the file `crash-PID`."""

import os
import signal
import sys
from pathlib import Path

STEPS = (
    "before commit",
    "after commit",
    "after commit of records",
    "after a snapshot's first piece",
    "after applying",
    "before publishing",
    "after publishing",
    "after publishing lists",
)


def reach(step):
    order = Path(f"crash-{os.getpid()}")
    if order.exists() and order.read_text() == step:
        os.kill(os.getpid(), signal.SIGKILL)


def place_steps():
    from streamproc.kafka.connection import Kafka
    from streamproc.store import journals, snapshots
    from streamproc.store.claims import Claim
    from streamproc.worker.scoring import Scorer

    commit, apply, publish = Claim.commit, Scorer.apply, Kafka.publish
    snapshots._LEAST_BYTES, snapshots._ROW_BYTES = 20_000, 0  # so that faults meet snapshots
    journals._MERGED_BYTES = 2000  # and merged journals

    async def committing(self, writes, *arguments, **options):
        if writes.entry or writes.lessons:
            reach("before commit")
        reply = await commit(self, writes, *arguments, **options)
        if writes.entry or writes.lessons:
            reach("after commit")
        if writes.records:
            reach("after commit of records")
        if ("DEL", "draft") in writes.writes:
            reach("after a snapshot's first piece")
        return reply

    async def applying(self, entries):
        await apply(self, entries)
        if self.records:
            reach("after applying")

    async def publishing(self, topic, keys, values):
        if values:
            reach("before publishing")
        await publish(self, topic, keys, values)
        if values:
            reach("after publishing lists" if topic.endswith("rankings") else "after publishing")

    Claim.commit, Scorer.apply, Kafka.publish = committing, applying, publishing


if __name__ == "__main__":
    from streamproc.cli.main import main

    if sys.argv[1] == "run":
        place_steps()
    sys.exit(main())
