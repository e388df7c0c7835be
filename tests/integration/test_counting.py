"""However events reach Kafka, workers count them as a replay does."""

import json
import time
from itertools import cycle

import pytest

from tests.integration.results import DAY, by_item, closed, simulated, vote

LOG = closed(simulated())


def pieces(events, size):
    return [events[start : start + size] for start in range(0, len(events), size)]


def assert_counted(site, log=LOG, rejected=0, **options):
    live = site.results()
    live.assert_same(site.replay(log), **options)
    assert (live.status.events, live.status.rejected) == (len(log) + rejected, rejected)
    assert len(live.records) == len(live.by_id) or len(site.workers) > 1, "Only a takeover may repeat a record"


def test_a_log_sent_to_a_running_worker_equals_its_replay(site):
    site.start()
    site.send(LOG)
    assert_counted(site)


def test_a_log_sent_before_the_worker_starts_equals_its_replay(site):
    site.send(LOG)
    site.start()
    assert_counted(site)


def test_votes_likes_and_moderation_on_two_workers_equal_their_replay(site):
    log = closed(simulated(8000, kind="mixed", moderation=0.02))
    site.start(count=2)
    site.send(log)
    assert_counted(site, log)
    kinds = {(record["kind"], record["signal"]) for record in site.replay(log).records}
    assert kinds >= {("outcome", "votes"), ("outcome", "likes"), ("withdrawal", "votes")}


def test_every_compression_is_read(site):
    site.create_topics(votes=4)
    for codec, piece in zip(["gzip", "snappy", "lz4", "zstd", "none"], pieces(LOG, len(LOG) // 5 + 1), strict=True):
        site.produce(piece, key=by_item, producer=site.producer(**{"compression.type": codec}))
    site.start()
    assert_counted(site)


@pytest.mark.parametrize("key", [lambda event: None, lambda event: event.get("user")], ids=["unkeyed", "by user"])
def test_events_that_are_not_keyed_by_item_are_counted(site, key):
    site.create_topics(votes=5)
    site.produce(LOG, key=key, producer=site.producer(**{"sticky.partitioning.linger.ms": 0}))
    site.start(count=2)
    assert_counted(site, tallies=False)


def test_arrays_and_two_partitioners_on_topics_of_different_sizes_are_counted(site):
    site.create_topics(votes=3, likes=7, activity=1)
    site.produce([event for event in LOG if event["type"] == "post"], "activity")
    votes = [event for event in LOG if event["type"] == "vote"]
    site.produce(pieces(votes[0::3], 40), "votes")
    producers = cycle([site.producer(partitioner="murmur2"), site.producer(partitioner="consistent")])
    for piece in pieces(sorted(votes[1::3] + votes[2::3], key=lambda event: event["ts"]), 500):
        site.produce(piece, "likes", by_item, next(producers))
    site.start(count=2)
    assert_counted(site, tallies=False)


def test_aborted_transactions_are_not_counted(site):
    site.create_topics(votes=3)
    producer = site.producer(**{"transactional.id": site.name})
    producer.init_transactions(60)
    for piece in pieces(LOG, 1500):
        ghosts = [event | {"user": f"ghost-{event['user']}"} for event in piece if event["type"] == "vote"]
        for events, end in ((ghosts, producer.abort_transaction), (piece, producer.commit_transaction)):
            producer.begin_transaction()
            site.produce(events, key=by_item, producer=producer)
            end(60)
    site.start()
    assert_counted(site)


def test_votes_behind_an_open_transaction_are_lag_and_are_not_late_while_other_items_are_predicted(deploy):
    site = deploy(horizon="12s")
    site.create_topics(votes=2)
    site.start()
    (producer := site.producer(**{"transactional.id": site.name})).init_transactions(60)
    site.produce([vote(user, "held", opened := time.time()) for user in range(5)], partition=0)
    producer.begin_transaction()
    site.produce([vote("ghost", "held", opened)], producer=producer, partition=0)
    site.produce([vote(user, "held", opened) for user in range(5, 9)], partition=0)
    site.wait(lambda: time.time() > opened + 16, "its horizon to pass")
    site.produce([vote(user, "free", time.time()) for user in range(5)], partition=1)
    site.wait(lambda: any(record["item"] == "free" for record in site.read("predictions")), "a prediction")
    assert (site.status().lag >= 4, "open transaction" in site.run("status").stdout) == (True, True)
    producer.abort_transaction(60)
    ending = site.wait(lambda: [r for r in site.read("predictions") if r["id"] == "outcome:votes:held"], "the outcome")
    assert (ending[0]["up"], site.status().late) == (9, 0)


def test_strays_in_a_backlog_of_unkeyed_votes_change_no_other_item(site):
    log = [event for event in closed(simulated(16_000, 5, days=40, items=400, changed=0)) if event["type"] == "vote"]
    strays = [vote("stray", f"elsewhere {number}", 10**12) for number in range(4)]
    site.create_topics(votes=4)
    for number, stray in enumerate(strays):
        own = log[number::4]
        site.produce([*own[: 1000 * number + 500], stray, *own[1000 * number + 500 :]], partition=number)
    site.start()
    site.results().assert_same(site.replay(log + strays), tallies=False)


def test_bad_messages_are_rejected_with_reason_and_position_and_harm_no_other(site):
    good = vote("u", "i", LOG[0]["ts"])
    bad = {
        b'{"type": "vote", "user"': "truncated",
        b"\xff\xfe": "malformed",
        b"": "truncated",
        None: "no value",
        b"7": "Expected `object`",
        json.dumps(good | {"type": "boo"}).encode(): "boo",
        json.dumps(good | {"value": 7}).encode(): "value",
        json.dumps(good | {"user": ["u"]}).encode(): "user",
        json.dumps(good | {"item": "i" * 513}).encode(): "512",
        json.dumps(good | {"ts": good["ts"] + 40_000 * DAY}).encode(): "ahead",
        json.dumps(good | {"padding": "x" * (2 << 20)}).encode(): "1 MiB",
        json.dumps(good)[:-1].encode() + b', "deep": ' + b"[" * 200_000 + b"]" * 200_000 + b"}": "nested",
    }
    messages, offsets = list(LOG), range(100, 100 + 300 * len(bad), 300)
    messages[0] = [messages[0], {"type": "vote"}]
    for offset, message in zip(offsets, bad, strict=True):
        messages.insert(offset, message)
    site.start("--partitions", "1")
    site.produce(messages)
    assert_counted(site, rejected=len(bad) + 1)
    in_array, *rejections = site.read("rejected")
    assert (in_array["offset"], json.loads(in_array["raw"])) == (0, {"type": "vote"})
    for offset, (message, reason), rejection in zip(offsets, bad.items(), rejections, strict=True):
        assert (rejection["topic"], rejection["partition"], rejection["offset"]) == (f"{site.name}.votes", 0, offset)
        assert rejection["raw"] == (message or b"")[:4096].decode(errors="replace")
        assert reason in rejection["reason"]
