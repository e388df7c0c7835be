import random

import pytest

from streamproc.events.decode import tabulate
from streamproc.events.times import NEVER
from streamproc.events.types import Post, Vote
from streamproc.logs import sorting


@pytest.mark.parametrize("run_bytes", [1, 6000, 10**9])
@pytest.mark.parametrize("spread", [1, 7, 10**6])
@pytest.mark.parametrize("arrangement", ["shuffled", "sorted", "reversed", "two files"])
def test_events_come_out_as_a_stable_sort_gives_them(monkeypatch, run_bytes, spread, arrangement):
    monkeypatch.setattr(sorting, "_PIECE_BYTES", 500)
    monkeypatch.setattr(sorting, "BATCH_ROWS", 50)
    monkeypatch.setattr(sorting, "RUN_BYTES", run_bytes)
    chance = random.Random(spread)
    times = [10**15 + chance.randrange(spread) for _ in range(900)]
    times = {
        "shuffled": times,
        "sorted": sorted(times),
        "reversed": sorted(times, reverse=True),
        "two files": sorted(times[:400]) + sorted(times[400:]),
    }[arrangement]
    events = [
        Vote(ts=ts, user=f"u{at}", item="i", value=1) if at % 5 else Post(ts=ts, item=f"p{at}", text="x" * (at + 1))
        for at, ts in enumerate(times)
    ]
    sorter = sorting.Sorter()
    for start in range(0, len(events), 23):
        sorter.add(tabulate(events[start : start + 23], NEVER // 2)[0])
    batches = list(sorter.batches())
    sorter.close()
    assert [event for batch in batches for event in batch.objects()] == sorted(events, key=lambda event: event.ts)
    assert all(0 < len(batch.rows) <= 50 for batch in batches)
