"""The vote job on a plain Faust topic agent, with its state in Redis. Arguments: broker, topic, name, folder, URL."""

import gc
import sys
from pathlib import Path

import faust
import orjson
import uvloop
from redis.asyncio import Redis

broker, topic, name, folder, url = sys.argv[1:]
uvloop.install()
app = faust.App(
    name,
    broker=f"kafka://{broker}",
    datadir=folder,
    web_enabled=False,
    key_serializer="raw",
    value_serializer="raw",
    topic_disable_leader=True,
    topic_allow_declare=False,
    stream_buffer_maxsize=32768,
    broker_max_poll_records=5000,
    broker_session_timeout=10,
)
predictions = app.topic(f"{name}.predictions")
apply = Redis.from_url(url).register_script(Path(__file__).with_name("votes.lua").read_text())


@app.agent(app.topic(topic))
async def count(stream):
    async for events in stream.take_events(1000, within=0.01):
        batch = b",".join(b"[%d,%s]" % (event.message.partition, event.value) for event in events)
        for record in await apply(args=[b"[%s]" % batch]):
            await predictions.send(key=orjson.loads(record)["item"].encode(), value=record)


if __name__ == "__main__":
    gc.set_threshold(100_000)
    faust.Worker(app, loglevel="warning", quiet=True).execute_from_commandline()
