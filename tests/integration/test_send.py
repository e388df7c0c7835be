import json
import time
from pathlib import Path

import pytest
from confluent_kafka import Consumer, Producer
from confluent_kafka.admin import AdminClient, NewTopic

from streamproc.cli.main import main

T = 1_706_709_900_000_001


@pytest.fixture(autouse=True)
def settings(tmp_path, monkeypatch, kafka, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STREAMPROC_KAFKA", kafka.address)
    monkeypatch.setenv("STREAMPROC_NAME", name)


def consume(kafka, topic, count):
    consumer = Consumer(
        {"bootstrap.servers": kafka.address, "group.id": f"{topic}-test", "auto.offset.reset": "earliest"}
    )
    consumer.subscribe([topic])
    messages = consumer.consume(count, timeout=60) + consumer.consume(1, timeout=0.3)
    consumer.close()
    return messages


def test_send_publishes_good_events_in_order_with_their_keys(kafka, name):
    vote = {"type": "vote", "ts": T + 2, "user": "u", "item": 'é"', "value": -1}
    post = {"type": "post", "ts": T, "item": "p", "text": "a\nb"}
    ban = {"type": "ban", "ts": T + 2, "user": "u", "value": 1}
    Path("log").write_text("\n".join(map(json.dumps, [vote, "bad", ban, post])))
    assert main(["send", "log", "--partitions", "1", "--rejected", "x"]) == 0
    sent = [(message.key().decode(), json.loads(message.value())) for message in consume(kafka, f"{name}.votes", 3)]
    assert sent == [("p", post), ('é"', vote), ("u", ban)]
    assert json.loads(Path("x").read_text())["line"] == 2


def test_speed_spaces_events_out_and_leaves_their_times(kafka, name):
    times = [T, T + 60_000_000]
    Path("log.csv").write_text("user,item,vote,ts\n" + "".join(f"u,i,1,{ts}\n" for ts in times))
    began = time.time()
    assert main(["send", "log.csv", "--speed", "30"]) == 0
    first, second = consume(kafka, f"{name}.votes", 2)
    assert second.timestamp()[1] / 1000 >= began + 2
    assert [json.loads(message.value())["ts"] for message in (first, second)] == times


@pytest.mark.parametrize("start", ["earliest", "latest"])
def test_check_samples_a_topic_and_creates_nothing(kafka, name, capsys, start):
    admin = AdminClient({"bootstrap.servers": kafka.address})
    admin.create_topics([NewTopic(f"{name}-site", 2)])[f"{name}-site"].result()
    producer = Producer({"bootstrap.servers": kafka.address})
    for user in range(3):
        producer.produce(f"{name}-site", json.dumps({"who": {"id": user}, "post_id": 7, "vote": "up", "time": T}))
    producer.produce(f"{name}-site", None, key="gone")
    assert producer.flush(30) == 0

    def check(topic, path):
        Path("streamproc.toml").write_text(f"[[source]]\ntopic = '{topic}'\nstart = '{start}'\nmap.user = '{path}'")
        return main(["run", "--check"]), " ".join("".join(capsys.readouterr()).split())

    status, shown = check(f"{name}-site", "who.id")
    assert (status, "who.id -> user" in shown, "3 events read, 0 rejected" in shown) == (0, True, True)
    status, shown = check(f"{name}-site", "who.idd")
    assert (status, "Did you mean `who.id`" in shown) == (2, True)
    status, shown = check(f"{name}-sight", "who.id")
    assert (status, f"Did you mean `{name}-site`" in shown) == (1, True)
    assert [topic for topic in admin.list_topics().topics if name in topic] == [f"{name}-site"]
