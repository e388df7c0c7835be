"""What a store keeps of the likes models is enough to carry on from."""

import numpy as np
import pytest

from streamproc.engine.changes import (
    Notes,
    learn,
    restore_items,
    restore_rows,
    restore_snapshot,
    snapshot,
    take_changes,
)
from streamproc.engine.engine import Engine
from tests.like_logs import RULES, random_log, table


def shared_engine(shards=1):
    engine = Engine(RULES, shards=shards)
    engine.state.setup["shared"] = True
    return engine


def copied(arrays):
    return {name: rows.copy() for name, rows in arrays.items()}


@pytest.mark.parametrize("from_snapshot", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_restored_engine_gives_the_same_records_and_lists(seed, from_snapshot):
    log, first, second, journal = random_log(seed), shared_engine(), shared_engine(), []
    for start in range(0, 900, 100):
        first.apply(table(log[start : start + 100]))
        closed = first.state.closed.rows[first.state.closed.present()]
        changes = take_changes(first)
        journal.append((start, Notes(copied(changes.notes.arrays), changes.notes.names)))
        for engine in (first, second):
            restore_rows(engine, "closed", closed)
        restore_rows(second, "switches", changes.switches)
        second.labels |= changes.labels
        if not from_snapshot:
            learn(second, copied(changes.lessons))
    for piece in snapshot(first.state) if from_snapshot else ():
        restore_snapshot(second, piece)
    restore_items(second, journal)
    for name in ("now", "posts_seen", "likes_seen"):
        second.state.progress[name] = first.state.progress[name]
    assert [{ranked.item for ranked in each.items} for each in second.rankings()] == [
        {ranked.item for ranked in each.items} for each in first.rankings()
    ]
    rest = table(log[900:])
    assert second.apply(rest) + second.finish() == first.apply(rest) + first.finish()


def test_workers_that_share_lessons_end_with_the_statistics_of_one():
    log = [event for event in random_log(0) if event["type"] in ("post", "like", "checkin")]
    alone, workers = Engine(RULES), [shared_engine(2), shared_engine(2)]
    alone.apply(table(log))
    for shard, worker in enumerate(workers):
        worker.state.owned[1 - shard] = False
    for start in range(0, len(log), 150):
        lessons = []
        for worker in workers:
            worker.apply(table(log[start : start + 150]))
            closed = worker.state.closed.rows[worker.state.closed.present()]
            lessons.append(copied(take_changes(worker).lessons))
            restore_rows(worker, "closed", closed)
        for worker, theirs in zip(workers, reversed(lessons), strict=True):
            learn(worker, theirs)

    def column(engine, name, field):
        held = getattr(engine.state, name)
        rows = held.rows[held.present()]
        return rows[field][np.argsort(rows["key"])]

    compared = {
        "histories": ("posts", "likes", "squares", "page", "faded_posts", "faded_warmth"),
        "pages": ("counts",),
        "actors": ("posts", "likes_given", "checkins", "visitors"),
    }
    for worker in workers:
        assert worker.state.like_site["taught"] == alone.state.like_site["taught"] > 0
        for name, fields in compared.items():
            for field in fields:
                assert column(worker, name, field) == pytest.approx(column(alone, name, field)), (name, field)
