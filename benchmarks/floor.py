"""Only reading the events: `kafka BROKER TOPIC COUNT` prints its own timing, and `file LOG` just parses."""

import gc
import sys
import time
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


def parse(log: Path) -> None:
    with log.open("rb") as lines:
        for line in lines:
            orjson.loads(line)


if __name__ == "__main__":
    gc.disable()
    if sys.argv[1] == "kafka":
        import uvloop

        uvloop.run(fetch_and_parse(sys.argv[2], sys.argv[3], int(sys.argv[4])))
    else:
        parse(Path(sys.argv[2]))
