"""The simulator writes valid, ordered, repeatable logs whose behaviour follows their ground truth."""

import gzip
import io
import time
from collections import Counter, defaultdict

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamproc.cli.main import main
from streamproc.events.decode import decode
from streamproc.logs.simulate import KINDS, Simulation, Site, simulation


def simulate(events, **options):
    """The log's events, and the truth by item or user."""
    log, truth = io.BytesIO(), io.BytesIO()
    Simulation(Site(events, **options)).write(log, truth)
    facts = map(orjson.loads, truth.getvalue().splitlines())
    return list(map(orjson.loads, log.getvalue().splitlines())), {f.get("item") or f["user"]: f for f in facts}


def standing(events, kind):
    """Each posted item's last value from each user."""
    values = {event["item"]: {} for event in events if event["type"] == "post"}
    for event in events:
        if event["type"] == kind:
            values[event["item"]][event["user"]] = event["value"]
    return values


def popularities(events):
    votes = {item: np.array(list(values.values())) for item, values in standing(events, "vote").items()}
    return {item: v.sum() / (np.count_nonzero(v) + 1) for item, v in votes.items() if np.count_nonzero(v) >= 8}


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    events=st.integers(1, 1500),
    kind=st.sampled_from(list(KINDS)),
    voters=st.none() | st.integers(1, 5000),
    item_share=st.none() | st.floats(0, 1),
    changed=st.floats(0, 0.5),
    moderation=st.floats(0, 1),
    days=st.none() | st.floats(0.001, 10_000),
)
def test_any_site_gives_exactly_its_events_valid_and_in_order(events, item_share, **options):
    items = None if item_share is None else max(int(events * item_share), 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(simulation, "COHORT_EVENTS", 200)
        batches = list(Simulation(Site(events, items=items, **options)).batches())
    lines = [line for batch in batches for line in batch.lines]
    parsed = list(map(orjson.loads, lines))
    assert len(lines) == events
    assert [event["ts"] for event in parsed] == sorted(event["ts"] for event in parsed)
    assert not decode(lines, time.time_ns() // 1000).refusals
    keys = [key and key.decode() for batch in batches for key in batch.keys()]  # noqa: SIM118
    assert keys == [event.get("item") for event in parsed]


def test_the_seed_decides_the_log():
    assert simulate(2000, seed=1, kind="mixed") == simulate(2000, seed=1, kind="mixed") != simulate(2000, kind="mixed")


def test_the_sizes_asked_for_are_the_sizes_in_the_log():
    events, _ = simulate(250_000, voters=60_000, items=5000, venues=30, days=10)
    posts = [event for event in events if event["type"] == "post"]
    assert len({event["user"] for event in events if event["type"] == "vote"}) == 60_000
    assert (len(posts), len({post["venue"] for post in posts})) == (5000, 30)
    assert (posts[-1]["ts"] - posts[0]["ts"]) / 86_400_000 == pytest.approx(10, abs=0.1)
    assert events[-1]["ts"] - posts[-1]["ts"] < 3_600_000


def test_an_ordinary_site_is_heavy_tailed_and_follows_its_truth():
    events, truth = simulate(50_000)
    votes, final = standing(events, "vote"), popularities(events)
    activity = Counter(user for values in votes.values() for user in values)
    assert len(final) > 0.75 * len(votes)
    for counts in (list(activity.values()), [len(values) for values in votes.values()]):
        assert max(counts) > 10 * np.median(counts)
    assert np.corrcoef([(q, truth[item]["quality"]) for item, q in final.items()], rowvar=False)[0, 1] > 0.85

    evidence = defaultdict(list)
    for item, q in final.items():
        for user, value in votes[item].items():
            evidence[user].append(value * q)
    active = [(np.mean(s), truth[user]["pi_conformer"]) for user, s in evidence.items() if len(s) >= 40]
    assert np.corrcoef(active, rowvar=False)[0, 1] > 0.8


def test_kinds_of_site_differ_as_their_names_say():
    final = {kind: list(popularities(simulate(40_000, kind=kind)[0]).values()) for kind in ("unanimous", "drifting")}
    assert np.mean(final["unanimous"]) > 0.75
    assert np.mean(final["drifting"][:150]) > np.mean(final["drifting"][-150:]) + 0.25

    events, truth = simulate(40_000, kind="polarised")
    slanted = [event for event in events if event["type"] == "vote" and truth[event["item"]]["slant"] > 0.9]
    assert np.mean([event["value"] * truth[event["user"]]["camp"] for event in slanted]) > 0.85


@pytest.mark.parametrize(("kind", "least", "most"), [("likes", 0.15, 0.3), ("rare-likes", 0.0035, 0.0065)])
def test_a_likes_site_has_its_share_of_popular_posts(kind, least, most):
    events, _ = simulate(100_000, kind=kind)
    assert {event["type"] for event in events} == {"post", "like", "follow", "checkin"}
    assert all(event["text"] for event in events if event["type"] == "post")
    assert least < np.mean([sum(values.values()) >= 5 for values in standing(events, "like").values()]) < most


def test_moderation_takes_its_share():
    events, _ = simulate(20_000, moderation=0.02)
    counts = Counter(event["type"] for event in events if event["type"] not in ("post", "vote"))
    assert set(counts) == {"delete", "hide", "ban", "forget"}
    assert counts.total() == pytest.approx(400, rel=0.05)


def test_the_command_writes_the_same_log_to_gzip_and_to_standard_output(tmp_path, capsysbinary):
    assert main(["simulate", "--events", "300", "--seed", "4", "--out", str(tmp_path / "log.jsonl.gz")]) == 0
    assert main(["simulate", "--events", "300", "--seed", "4"]) == 0
    written = capsysbinary.readouterr().out
    assert written.count(b"\n") == 300
    assert written == gzip.decompress((tmp_path / "log.jsonl.gz").read_bytes())


@pytest.mark.parametrize("flag", ["--events=0", "--seed=-1", "--kind=odd", "--items=99999", "--days=nan"])
def test_a_wrong_option_is_refused_before_the_file_is_touched(tmp_path, flag):
    (tmp_path / "log").write_text("kept")
    assert main(["simulate", flag, "--out", str(tmp_path / "log")]) == 2
    assert (tmp_path / "log").read_text() == "kept"
