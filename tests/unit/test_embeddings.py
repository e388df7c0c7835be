"""A post's `embedding`: how it is read, what it teaches, and that a store keeps it."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamproc.engine import Engine
from streamproc.evaluation.evaluate import evaluate
from streamproc.events.decode import decode
from streamproc.events.encode import encode
from streamproc.events.times import DAY, NEVER
from streamproc.logs.reading import read_logs
from streamproc.settings import Rules
from tests.kept_changes import Kept
from tests.like_logs import START, table
from tests.meaning_logs import meaningful_log

RULES = Rules(horizon=DAY, like_horizon=2 * DAY)
POST = {"type": "post", "item": "a", "ts": START}


def embeddings(events):
    return [event.embedding for event in events.objects()]


def test_only_the_direction_is_kept_and_sending_it_on_changes_nothing():
    given = [[0.5, -0.25, 0], [2e300, -1e300, 0], [0, 0], [], None]
    events = table([POST | {"embedding": vector} for vector in given])
    assert embeddings(events) == [[63, -32, 0], [63, -32, 0], None, None, None]
    assert embeddings(decode(encode(events.compact())[1], NEVER // 2).events) == embeddings(events)


@pytest.mark.parametrize("wrong", ["[1, 2]", [1, "2"], [[1]], [1, None], [1] * 4097, 3])
def test_a_wrong_embedding_rejects_its_post_and_no_other(wrong):
    decoded = decode([json.dumps(POST | {"embedding": each}).encode() for each in (wrong, [1])], NEVER // 2)
    assert embeddings(decoded.events) == [[63]]
    assert "embedding" in decoded.refusals[0].reason


@pytest.mark.parametrize("cell", ['"[0.5,-0.25]"', '"{0.5,-0.25}"', [0.5, -0.25]])
def test_a_table_may_hold_a_list_or_its_text(cell, tmp_path):
    if isinstance(cell, list):
        columns = {name: [value] * 2 for name, value in POST.items()} | {"embedding": [cell, None]}
        pq.write_table(pa.table(columns), path := tmp_path / "posts.parquet")
    else:
        rows = "".join(f"post,a,{START},{each}\n" for each in (cell, "", "words"))
        (path := tmp_path / "posts.csv").write_text(f"type,item,ts,embedding\n{rows}")
    rejected = []
    (events,) = read_logs([path], reject=rejected.extend)
    assert embeddings(events) == [[63, -32], None]
    assert ["must be a list" in each.reason for each in rejected] == [True] * isinstance(cell, str)


@pytest.mark.parametrize("dimensions", [16, 1536])
def test_the_meaning_is_learned_for_votes_and_likes_and_evaluate_says_so(dimensions):
    text = evaluate([table(meaningful_log(dimensions=dimensions))], RULES).text
    assert (text["votes"].worth_it, text["likes"].worth_it) == (True, True)
    assert text["likes"].ratios["average_precision"].value > 1.3


def test_embeddings_that_mean_nothing_do_little_harm():
    random = np.random.default_rng(1)
    noise = [
        event | {"embedding": random.normal(size=64).tolist()} if "embedding" in event else event
        for event in meaningful_log()
    ]
    for grades in evaluate([table(noise)], RULES).text.values():
        assert grades.worth_it is not True
        assert grades.ratios["misordered"].value < 1.05


@pytest.mark.parametrize("from_snapshot", [False, True])
def test_an_engine_that_is_restored_after_each_batch_reads_the_meaning_alike(from_snapshot):
    log, kept = meaningful_log(150), Kept(RULES)
    for start in range(0, len(log), 333):
        kept.apply([engine := kept.start()], log[start : start + 333])
        if from_snapshot:
            kept.compact([engine])
    steady, restored = Engine(RULES), kept.start()
    steady.apply(table(log))
    for signal in ("votes", "likes"):
        ours, theirs = (each._memory[f"{signal}.site"]["reader"] for each in (restored, steady))
        assert ours["lessons"] == theirs["lessons"] > 100
        assert ours["weights"] == pytest.approx(theirs["weights"], abs=1e-6 if from_snapshot else 0.02)
    steady.finish()
    assert not any(len(steady._memory[f"{signal}.meanings"].present()) for signal in ("votes", "likes"))
