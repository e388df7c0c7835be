"""The Python client, on real Kafka."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import ConfigResource

from deploy.local import free_port
from streamproc import Client, RejectedError, UnreachableError, Vote
from tests.records import outcome, prediction, withdrawal


@pytest.fixture
def client(site):
    site.create_topics(votes=2)
    with Client(site.services.kafka, name=site.name) as client:
        yield client


def test_threads_and_coroutines_share_a_client_and_each_hears_of_its_own_bad_events(site, client, vote):
    def send(number):
        with pytest.raises(RejectedError) as caught:
            client.send([*[vote(str(number))] * (number % 3), vote(value="sideways")])
        return caught.value.accepted, list(caught.value.reasons)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(send, range(30))) == [(number % 3, [number % 3]) for number in range(30)]
    asyncio.run(client.asend(Vote(user="ada", item="typed", value=-1, ts=1700000000)))
    expected = [str(number) for number in range(30) for _ in range(number % 3)]
    assert sorted(event["item"] for event in site.read("votes")) == sorted([*expected, "typed"])


def test_submitted_events_keep_their_order_and_closing_waits_for_them(site, client, vote, caplog):
    for number in range(3000):
        client.submit(vote(user=number))
    client.submit({"type": "vote"})
    client.close()
    assert [event["user"] for event in site.read("votes")] == list(range(3000))
    assert "Events were not published" in caplog.text


def test_a_forked_process_sends_too_and_exiting_waits_for_submitted_events(site):
    site.create_topics(votes=2)
    script = f"""
import os, streamproc
client = streamproc.Client({site.services.kafka!r}, name={site.name!r})
post = lambda item: streamproc.Post(item=item, ts=1700000000)
client.send(post("before"))
child = os.fork()
if child:
    os.waitpid(child, 0)
client.submit(post("parent" if child else "child"))
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
    assert sorted(event["item"] for event in site.read("votes")) == ["before", "child", "parent"]


def test_no_broker_or_no_topic_is_an_error_that_says_so(site, vote):
    with Client(f"127.0.0.1:{free_port()}", timeout=2) as client:
        with pytest.raises(UnreachableError, match="Kafka"):
            client.send(vote())
        with pytest.raises(UnreachableError, match="Kafka"):
            next(client.predictions())
    with (
        Client(site.services.kafka, name=site.name, timeout=2) as client,
        pytest.raises(UnreachableError, match=site.name),
    ):
        client.send(vote())


def test_predictions_come_typed_and_without_repeats(emit, client):
    records = [prediction("a"), prediction("a", 1), outcome("a")]
    emit(*records, *records)

    async def gather():
        return [record async for record in client.predictions(idle=0)]

    assert list(client.predictions(idle=0)) == asyncio.run(gather()) == records
    assert list(client.predictions(start="latest", idle=0)) == []


def test_a_bookmark_passes_only_records_that_were_handled(emit, client):
    emit(prediction("a"))
    assert next(client.predictions(bookmark="mailer")).item == "a"
    assert [record.item for record in client.predictions(bookmark="mailer", idle=0)] == ["a"]
    emit(prediction("b"))
    assert [record.item for record in client.predictions(bookmark="mailer", idle=0)] == ["b"]


def test_a_bookmark_outlives_consumer_groups_and_takes_over_from_one(site, emit, client):
    emit(prediction("a"))
    consumer = Consumer({"bootstrap.servers": site.services.kafka, "group.id": f"{site.name}.bookmark.mailer"})
    parts = site.partitions("predictions")
    ends = [TopicPartition(part.topic, part.partition, consumer.get_watermark_offsets(part)[1]) for part in parts]
    consumer.commit(offsets=ends, asynchronous=False)
    consumer.close()
    emit(prediction("b"))
    assert [record.item for record in client.predictions(bookmark="mailer", idle=0)] == ["b"]

    for deletion in site.admin.delete_consumer_groups([f"{site.name}.bookmark.mailer"]).values():
        deletion.result()
    emit(prediction("c"))
    assert [record.item for record in client.predictions(bookmark="mailer", start="latest", idle=0)] == ["c"]
    assert sorted(record.item for record in client.predictions(bookmark="other", idle=0)) == ["a", "b", "c"]
    (described,) = site.admin.describe_configs([ConfigResource("topic", f"{site.name}.bookmarks")]).values()
    assert described.result()["cleanup.policy"].value == "compact"


def test_a_bookmark_misses_nothing_in_a_topic_that_was_made_anew(site, emit, client):
    emit(*(prediction(f"old {number}") for number in range(10)))
    assert len(list(client.predictions(bookmark="mailer", idle=0))) == 10
    topic = site.services.topic("predictions")
    site.admin.delete_topics([topic])[topic].result()
    site.wait(lambda: topic not in site.admin.list_topics().topics, "the topic to go")
    site.create_topics(predictions=2)
    emit(*(prediction(f"new {number}") for number in range(50)))
    assert len(list(client.predictions(bookmark="mailer", idle=0))) == 50


def test_after_redis_falls_back_an_items_last_record_is_its_true_state(emit, client):
    first, again = [prediction("a"), outcome("a")], [prediction("a", score=0.6), outcome("a")]
    emit(*first, *again, *again, withdrawal("a"))
    assert list(client.predictions(idle=0)) == [*first, *again, withdrawal("a")]
