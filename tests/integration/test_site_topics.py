"""History from tables, then change records from the site's own topics, against one clean log."""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from confluent_kafka import Consumer, Producer
from confluent_kafka.admin import AdminClient, NewTopic

from streamproc.cli.main import main

SETTINGS = """
horizon = "2d"

[[source]]
path = "posts.csv"
prefix = "post:"

[[source]]
path = "votes.csv"
prefix = "post:"

[[source]]
topic = "{name}.db.post"
prefix = "post:"
set = {{ type = "post" }}

[[source]]
topic = "{name}.db.post_like"
prefix = "post:"
map = {{ user = "payload.after.person_id", item = "after.post_id", value = "score", ts = "after.published" }}
"""


def row_of(event):
    if event["type"] == "post":
        return {
            "id": event["item"],
            "creator_id": event["author"],
            "community": event["venue"],
            "category": event.get("category"),
            "published": event["ts"],
        }
    return {"post_id": event["item"], "person_id": event["user"], "score": event["value"], "published": event["ts"]}


def changes_of(events):
    """What a database would report. A vote's row keeps its first time when it is changed, and goes when taken back."""
    stored = {}
    for event in events:
        key, row = (event["item"], event.get("user")), row_of(event)
        before = stored.pop(key, None)
        if before and event["value"] == 0:
            op, after = "d", None
        else:
            op, after = ("u", row | {"published": before["published"]}) if before else ("c", row)
            stored[key] = after
        yield {"payload": {"op": op, "before": before, "after": after, "source": {"ts_ms": event["ts"]}}}


def outcomes(lines):
    return {record["id"]: record for record in map(json.loads, lines) if record["kind"] == "outcome"}


def test_tables_then_change_records_give_the_clean_logs_outcomes(tmp_path, monkeypatch, kafka, redis_server, name):
    monkeypatch.chdir(tmp_path)
    main(["simulate", "--events", "8000", "--days", "12", "--changed", "0.1", "--out", "made"])
    events = [json.loads(line) for line in Path("made").read_text().splitlines()]
    events.append({"type": "post", "item": "last", "author": "a", "venue": "v", "ts": events[-1]["ts"] + 10**9})
    Path("clean").write_text("".join(json.dumps(event | {"item": "post:" + event["item"]}) + "\n" for event in events))
    assert main(["replay", "clean", "--horizon", "2d", "--finish", "--out", "expected"]) == 0
    expected = outcomes(Path("expected").read_text().splitlines())

    for kind in ("post", "vote"):
        rows = [row_of(event) for event in events[:4000] if event["type"] == kind]
        with Path(f"{kind}s.csv").open("w", newline="") as file:
            csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
    Path("streamproc.toml").write_text(SETTINGS.format(name=name))
    services = ["--kafka", kafka.address, "--redis", redis_server.url, "--name", name]
    assert main(["replay", "--out", "history", *services]) == 0
    found = outcomes(Path("history").read_text().splitlines())
    assert 0 < len(found) < len(expected)

    client = {"bootstrap.servers": kafka.address}
    topics = {"post": f"{name}.db.post", "vote": f"{name}.db.post_like"}
    admin, producer = AdminClient(client), Producer(client)
    made = [NewTopic(topics["post"], 1), NewTopic(topics["vote"], 3), NewTopic(f"{name}.predictions", 1)]
    for creation in admin.create_topics(made).values():
        creation.result()
    changes = list(zip(events, changes_of(events), strict=True))[3500:]  # the topics overlap the tables
    assert {change["payload"]["op"] for _, change in changes} == {"c", "u", "d"}
    for event, change in changes:
        key = f"{event['item']} {event.get('user')}"
        producer.produce(topics[event["type"]], json.dumps(change), key)
        if change["payload"]["op"] == "d":
            producer.produce(topics["vote"], None, key)
    assert producer.flush(30) == 0

    consumer = Consumer(client | {"group.id": f"{name}-test", "auto.offset.reset": "earliest"})
    consumer.subscribe([f"{name}.predictions"])
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen([sys.executable, "-m", "streamproc", "run", *services], env=environment) as worker:
        try:
            deadline = time.monotonic() + 300
            while expected.keys() - found.keys() and worker.poll() is None and time.monotonic() < deadline:
                found |= outcomes(message.value() for message in consumer.consume(1000, timeout=0.2))
        finally:
            worker.terminate()
            consumer.close()
    assert found == expected
