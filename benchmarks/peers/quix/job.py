"""The vote job on Quix Streams. Arguments: broker, topic, name, folder, memory|rocksdb, throughput|latency."""

import gc
import sys
from collections import defaultdict

import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition
from quixstreams import Application
from quixstreams.state.memory import MemoryStore
from quixstreams.state.rocksdb import RocksDBStore

EARLY_VOTES = 5
MIN_VOTES = 8
HOUR = 3_600_000
HORIZON = 7 * 24 * HOUR

broker, topic, name, folder, store, goal = sys.argv[1:]
weights = defaultdict(lambda: [0.0, 0.0, 0])  # agreement, dissent, pieces of evidence


def teach(evidence):
    for user, piece in evidence.items():
        voter = weights[user]
        voter[piece < 0] += abs(piece)
        voter[2] += 1


def recover_weights():
    """State is private to a partition, so the weights live in memory and come back from the committed evidence."""
    consumer = Consumer({"bootstrap.servers": broker, "group.id": f"{name}.recovery", "enable.partition.eof": True})
    consumer.assign([TopicPartition(f"{name}.evidence", 0, OFFSET_BEGINNING)])
    while not ((message := consumer.poll()).error() and message.error().code() == KafkaError._PARTITION_EOF):
        teach(orjson.loads(message.value())["evidence"])
    consumer.close()


def process(event, state):
    """Takes one event, and gives the records that it causes."""
    key, ts = event["item"], event["ts"]
    item = state.get(key)
    if item is None:
        item = {"deadline": ts + HORIZON, "author": event.get("author"), "revision": 0, "votes": {}, "standing": 0}
        state.set(key, item)
        # Quix has no timers, so each new item also settles those whose hour has passed.
        records = settle(ts // HOUR, state)
        due = f"due {item['deadline'] // HOUR + 1}"
        state.set(due, [*state.get(due, ()), key])
    else:
        records = []
    if event["type"] != "vote" or ts >= item["deadline"] or event["user"] == item["author"]:
        return records
    value = event["value"]
    old_ts, old = item["votes"].get(event["user"], (0, 0))
    if (ts, -value) <= (old_ts, -old):
        return records
    item["votes"][event["user"]] = ts, value
    item["standing"] += abs(value) - abs(old)
    if item["standing"] >= EARLY_VOTES << item["revision"]:
        score = sum(
            (voter[0] - voter[1]) / (4 + voter[2]) * vote
            for user, (_, vote) in item["votes"].items()
            if (voter := weights.get(user))
        )
        records.append(describe("prediction", key, ts, item) | {"revision": item["revision"], "score": score})
        item["revision"] += 1
    state.set(key, item)
    return records


def settle(hour, state):
    records = []
    last = state.get("settled hour", hour)
    for due in range(last + 1, hour + 1):
        for key in state.get(f"due {due}", ()):
            item = state.get(key)
            outcome = describe("outcome", key, item["deadline"], item)
            if item["revision"]:
                records.append(outcome)
            if item["standing"] >= MIN_VOTES:
                popularity = (outcome["up"] - outcome["down"] or 0.01) / (item["standing"] + 1)
                evidence = {user: vote * popularity for user, (_, vote) in item["votes"].items() if vote}
                teach(evidence)
                records.append({"kind": "evidence", "item": key, "evidence": evidence})
            state.set(key, {"deadline": 0})
            state.delete(f"due {due}")
    state.set("settled hour", max(hour, last))
    return records


def describe(kind, key, ts, item):
    up = sum(vote > 0 for _, vote in item["votes"].values())
    return {"kind": kind, "item": key, "ts": ts, "up": up, "down": item["standing"] - up}


def main():
    recover_weights()
    app = Application(
        broker,
        consumer_group=name,
        auto_offset_reset="earliest",
        processing_guarantee="at-least-once" if goal == "latency" else "exactly-once",
        commit_interval=0.1 if goal == "latency" else 5.0,
        state_dir=folder,
        loglevel="WARNING",
        consumer_extra_config={"fetch.queue.backoff.ms": 10, "session.timeout.ms": 6000},
        producer_extra_config={"linger.ms": 0 if goal == "latency" else 100},
    )
    events = app.dataframe(app.topic(topic))
    events.register_store(MemoryStore if store == "memory" else RocksDBStore)
    # State is scoped by message key. One key for all lets an event reach the other items of its partition.
    events._stream = events.stream.add_transform(lambda event, _, ts, headers: (event, b"all", ts, headers))
    records = events.apply(process, stateful=True, expand=True)
    evidence, predictions = app.topic(f"{name}.evidence"), app.topic(f"{name}.predictions")
    records.to_topic(lambda record, *_: evidence if "evidence" in record else predictions, key=lambda r: r["item"])
    gc.disable()
    app.run()


if __name__ == "__main__":
    main()
