"""The least that any program must do.

`kafka BROKER TOPIC COUNT` fetches and parses, and prints its own timing. `file LOG` just parses.
`relay BROKER TOPIC NAME` answers each item's fifth vote, and stores nothing.
"""

import gc
import sys
import time
from collections import Counter
from pathlib import Path

import orjson


async def fetch_and_parse(broker: str, topic: str, count: int) -> None:
    from aiokafka import AIOKafkaConsumer

    async with AIOKafkaConsumer(topic, bootstrap_servers=broker, auto_offset_reset="earliest") as consumer:
        await consumer.getone()
        wall, cpu, left = time.perf_counter(), time.process_time(), count - 1
        while left:
            for messages in (await consumer.getmany(timeout_ms=100, max_records=10_000)).values():
                for message in messages:
                    orjson.loads(message.value)
                left -= len(messages)
        timing = {"events": count - 1, "seconds": time.perf_counter() - wall, "worker_cpu": time.process_time() - cpu}
    print(orjson.dumps(timing).decode())


def relay(broker: str, topic: str, name: str) -> None:
    from confluent_kafka import Consumer, Producer

    consumer = Consumer({"bootstrap.servers": broker, "group.id": name, "auto.offset.reset": "earliest"})
    producer, votes = Producer({"bootstrap.servers": broker, "linger.ms": 0}), Counter[str]()
    consumer.subscribe([topic])
    while True:
        if message := consumer.poll(1):
            event = orjson.loads(message.value() or b"")
            votes[event["item"]] += event["type"] == "vote"
            if votes[event["item"]] == 5:
                producer.produce(f"{name}.predictions", orjson.dumps(event | {"revision": 0}), event["item"])
                producer.poll(0)


def parse(log: Path) -> None:
    with log.open("rb") as lines:
        for line in lines:
            orjson.loads(line)


if __name__ == "__main__":
    gc.disable()
    if sys.argv[1] == "kafka":
        import uvloop

        uvloop.run(fetch_and_parse(sys.argv[2], sys.argv[3], int(sys.argv[4])))
    elif sys.argv[1] == "relay":
        relay(*sys.argv[2:5])
    else:
        parse(Path(sys.argv[2]))
