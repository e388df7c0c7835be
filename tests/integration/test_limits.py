"""Input and output that are larger than usual, and brokers that are older."""

import asyncio
import json
import re
import time
from pathlib import Path

import pytest
from aiokafka.protocol.fetch import FetchRequest
from confluent_kafka.admin import ConfigResource, NewTopic

from streamproc.kafka.connection import connect
from streamproc.kafka.fetching import read_topic
from tests.integration.results import DAY, vote

START = 1_700_000_000_000


def zeros():
    return [b"[" + b"0," * 500_000 + b"0]"] * 24, 0


def padded():
    return (json.dumps(vote(user, user % 9, START, padding="x" * 10**6)).encode() for user in range(1500)), 1500


def long_posts():
    posts = ({"type": "post", "item": item, "ts": START + item, "text": "x " * 490_000} for item in range(1200))
    return (json.dumps(post).encode() for post in posts), 1200


def arrays():
    votes = [b'{"type":"vote","user":%d,"item":%d,"value":1,"ts":TS}' % divmod(number, 150) for number in range(15_000)]
    return ((b"[%b]" % b",".join(votes)).replace(b"TS", b"%d" % (START + second)) for second in range(400)), 6_000_000


@pytest.mark.parametrize("make", [zeros, padded, long_posts, arrays])
def test_a_few_compressed_bytes_that_stand_for_many_drain_in_under_a_gibibyte(site, make):
    messages, good = make()
    site.create_topics(votes=8)
    site.produce(
        messages, producer=site.producer(**{"compression.type": "zstd", "queue.buffering.max.kbytes": 2**21 - 1})
    )
    worker = site.start()
    status = site.drain()
    assert status.events - status.rejected == good
    assert status.rejected == (0 if good else 24)
    peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{worker.process.pid}/status").read_text())
    print(f"{int(peak[1]) >> 10} MiB")
    assert int(peak[1]) < 1 << 20


def retention_days(site, role):
    (answer,) = site.admin.describe_configs([ConfigResource("topic", site.services.topic(role))]).values()
    settings = answer.result()
    assert settings["max.message.bytes"].value == str(8 << 20)
    return int(settings["retention.ms"].value) / DAY


def test_records_are_kept_for_longer_than_the_horizon_whoever_created_their_topics(deploy):
    site = deploy(horizon="90d")
    site.send([vote("a", "b", START)])
    site.start()
    site.wait(lambda: (retention_days(site, "predictions"), retention_days(site, "scores")) == (105, 120), "retention")


def test_lists_that_are_too_large_for_their_topic_are_cut_short(site):
    topic = site.services.topic("rankings")
    site.admin.create_topics([NewTopic(topic, 1, config={"max.message.bytes": "6000"})])[topic].result()
    worker, now = site.start(), time.time()
    site.produce([vote(user, f"{item:0400}", now, venue=item % 10) for item in range(60) for user in range(5)])
    site.wait(lambda: sum(len(items) == 6 for items in site.lists().values()) == 10, "the venues' lists")
    assert 10 <= len(site.lists()["votes", None, None]) < 15
    assert "cut short" in worker.log


@pytest.mark.parametrize("version", [4, 10, 11])
def test_each_version_of_a_fetch_reply_is_read_once_the_logs_start_has_moved(site, monkeypatch, version):
    site.create_topics(votes=1)
    site.produce(range(5))
    (partition,) = site.partitions("votes")
    partition.offset = 3
    site.admin.delete_records([partition])[partition].result()
    (producer := site.producer(**{"transactional.id": site.name})).init_transactions(60)
    for numbers, end in (([5], producer.abort_transaction), ([6], producer.commit_transaction)):
        producer.begin_transaction()
        site.produce(numbers, producer=producer)
        end(60)
    monkeypatch.setattr(
        FetchRequest, "_CLASSES", [kind for kind in FetchRequest._CLASSES if version >= kind.API_VERSION]
    )

    async def read():
        async with connect(site.services) as kafka:
            return [int(record.value) async for record in read_topic(kafka, partition.topic)]

    assert site.wait(lambda: len(numbers := asyncio.run(read())) > 2 and numbers, "the commit") == [3, 4, 6]
