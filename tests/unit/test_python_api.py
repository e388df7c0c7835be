"""The names that `streamproc` exports, and `replay` in a notebook."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np
import pytest

import streamproc
from streamproc.cli.main import main

START = datetime(2024, 3, 1, tzinfo=UTC)


def test_the_public_names_are_these_and_all_resolve():
    events = {"Vote", "Like", "Post", "Follow", "Checkin", "Delete", "Hide", "Ban", "Forget"}
    records = {"VotePrediction", "VoteOutcome", "LikePrediction", "LikeOutcome", "Withdrawal", "VoteScore", "LikeScore"}
    errors = {"StreamprocError", "UsageError", "UnreachableError", "RejectedError"}
    found = {getattr(streamproc, name).__name__ for name in streamproc.__all__}
    assert found == {"Client", "replay", "Replay"} | events | records | errors
    assert not hasattr(streamproc, "Engine")


@pytest.mark.parametrize(
    ("statement", "unloaded"),
    [("import streamproc", {"numpy", "msgspec"}), ("from streamproc import Client, Vote", {"faust", "numba", "redis"})],
)
def test_importing_loads_nothing_heavy(statement, unloaded):
    loaded = subprocess.check_output([sys.executable, "-c", f"{statement}; import sys; print(*sys.modules)"], text=True)
    assert not unloaded & set(loaded.split())


def test_replay_gives_the_records_of_the_command(tmp_path):
    log, out = tmp_path / "log.jsonl", tmp_path / "out.jsonl"
    assert main(["simulate", "--events", "3000", "--seed", "1", "--out", str(log)]) == 0
    assert main(["replay", str(log), "--out", str(out), "--finish", "--horizon", "2d"]) == 0
    written = [json.loads(line) for line in out.read_text().splitlines()]
    for events in (map(json.loads, log.read_text().splitlines()), log):
        result = streamproc.replay(events, finish=True, horizon=timedelta(days=2))
        for kind in ("prediction", "outcome"):
            expected = [record for record in written if record["kind"] == kind]
            assert expected
            assert json.loads(msgspec.json.encode(result.rows(f"{kind}s"))) == expected


def test_replay_sorts_events_of_every_form_and_sets_bad_ones_aside():
    result = streamproc.replay(
        [
            {"type": "vote", "user": "last", "item": 42, "value": -1, "ts": START + timedelta(hours=1)},
            {"type": "vote", "user": np.int64(7), "item": np.str_("42"), "value": np.int8(1), "ts": START},
            {"type": "vote", "user": "bad", "item": 42, "value": 5, "ts": START},
            streamproc.Vote(user="typed", item="42", value=1, ts=START.timestamp()),
        ],
        early_votes=2,
    )
    assert [(each.item, each.up, each.down) for each in result.predictions] == [("42", 2, 0)]
    assert [each.line for each in result.rejected] == [3]
    assert result.rankings[0].items[0].item == "42"


def test_replay_says_why_when_every_event_is_bad():
    with pytest.raises(streamproc.StreamprocError, match="no time zone"):
        streamproc.replay([{"type": "post", "item": "a", "ts": "2024-03-01 12:00"}])


@pytest.mark.parametrize("settings", [{"horizn": "2d"}, {"horizon": 2}])
def test_a_wrong_setting_is_refused(settings):
    with pytest.raises(streamproc.UsageError, match="horizon"):
        streamproc.replay([], **settings)
