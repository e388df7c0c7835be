"""What a store keeps of the likes models is enough to carry on from."""

import numpy as np
import pytest

from streamproc.engine import Engine
from tests.kept_changes import Kept
from tests.like_logs import RULES, random_log, table


@pytest.mark.parametrize("from_snapshot", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_restored_engine_gives_the_same_records_and_lists(seed, from_snapshot):
    log, kept, steady = random_log(seed), Kept(RULES), Engine(RULES)
    first = kept.start()
    for start in range(0, 900, 100):
        kept.apply([first], log[start : start + 100])
    if from_snapshot:
        kept.compact([first])
    second, kept.records = kept.start(), []
    assert [{ranked.item for ranked in each.items} for each in second.rankings()] == [
        {ranked.item for ranked in each.items} for each in first.rankings()
    ]
    kept.apply([second], log[900:])
    kept.finish([second])
    steady.apply(table(log[:900]))
    assert kept.records == steady.apply(table(log[900:])) + steady.finish()


def test_workers_that_share_lessons_end_with_the_statistics_of_one():
    log = [event for event in random_log(0) if event["type"] in ("post", "like", "checkin")]
    alone, kept = Engine(RULES), Kept(RULES)
    workers = [kept.start([0, 1]), kept.start([2, 3])]
    alone.apply(table(log))
    for start in range(0, len(log), 150):
        kept.apply(workers, log[start : start + 150])

    def column(engine, name, field):
        held = engine._memory[f"likes.{name}"]
        rows = held.rows[held.present()]
        return rows[field][np.argsort(rows["key"])]

    compared = {
        "histories": ("posts", "likes", "squares", "page", "faded_posts", "faded_warmth"),
        "pages": ("counts",),
        "actors": ("posts", "likes_given", "checkins", "visitors"),
    }
    for worker in workers:
        assert worker._memory["likes.site"]["taught"] == alone._memory["likes.site"]["taught"] > 0
        for name, fields in compared.items():
            for field in fields:
                assert column(worker, name, field) == pytest.approx(column(alone, name, field)), (name, field)
