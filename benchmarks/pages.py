"""A server that holds a million open items. `python -m benchmarks.pages` prints how soon it is ready, and its costs.

The records are made up here, so no worker runs. The server has one core, and the broker and the load the others.
"""

import os
import random
import time
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import psutil
import uvloop

from benchmarks.arena import HARNESS_CORES, contestant_core, cpu_seconds
from benchmarks.web import request, routes
from deploy.live import Streamproc
from deploy.local import Kafka, Redis, free_port
from streamproc.events.records import Ranked, Ranking, Reasons, VoteScore
from streamproc.kafka.connection import connect
from streamproc.kafka.topics import create_missing_topics
from streamproc.settings import Services

ITEMS_A_VENUE = 10
DIFFERENT_REQUESTS = 5000  # so that no answer comes from a cache
WEEK_MS = 7 * 86_400_000


def score_of(number: int, venues: int, chance: random.Random) -> VoteScore:
    value, votes, now = round(chance.uniform(-1, 1), 6), round(chance.expovariate(0.03), 3), int(time.time() * 1000)
    return VoteScore(
        item=f"post:{number}",
        venue=f"venue-{number % venues}",
        category=f"category-{number % 10}",
        private=False,
        headline=f"A headline of about the usual length, for the post numbered {number}",
        opened=now - chance.randrange(WEEK_MS),
        ts=now,
        version=now * 1000,
        state="open",
        unlisted=None,
        up=4,
        down=1,
        score=value,
        p_popular=0.123456,
        interval=(-0.123456, 0.654321),
        expected_votes=votes,
        net=round(value * votes, 3),
        rising=0.0,
        reasons=Reasons(0.123456, value, -0.012345, 0.012345, 0.012345),
    )


async def publish(services: Services, items: int, venues: int) -> None:
    """A score for each item, and a list for each venue."""
    chance, encode = random.Random(1), msgspec.json.encode
    async with connect(services) as kafka:
        await create_missing_topics(kafka)
        for first in range(0, venues, 2000):
            scores, lists = [], []
            for venue in range(first, min(first + 2000, venues)):
                own = [score_of(number, venues, chance) for number in range(venue, items, venues)]
                ranked = [Ranked(rank, each.item, each.score or 0) for rank, each in enumerate(own, 1)]
                lists.append(Ranking(signal="votes", venue=own[0].venue, category=None, ts=own[0].ts, items=ranked))
                scores += own
            chance.shuffle(scores)  # or a venue's items would be neighbours in the server's memory
            keys = [encode([each.signal, each.item]) for each in scores]
            await kafka.publish(services.topic("scores"), keys, list(map(encode, scores)))
            keys = [encode([each.signal, each.venue, None]) for each in lists]
            await kafka.publish(services.topic("rankings"), keys, list(map(encode, lists)))


def requests_for(items: int, venues: int) -> dict[str, list[bytes]]:
    chance = random.Random(2)

    def feed() -> bytes:
        return request("/v1/feed?sort=hot" + "".join(f"&venue=venue-{n}" for n in chance.sample(range(venues), 20)))

    def scores() -> bytes:
        return request(
            "/v1/scores", msgspec.json.encode({"items": [f"post:{n}" for n in chance.sample(range(items), 50)]})
        )

    return {
        "`GET /v1/feed`, 25 items from 20 venues": [feed() for _ in range(DIFFERENT_REQUESTS)],
        "`POST /v1/scores`, 50 items": [scores() for _ in range(DIFFERENT_REQUESTS)],
        "`GET /v1/feed`, the whole site's first page": [request("/v1/feed?sort=hot")],
        "`GET /v1/feed`, a different page of the whole site each time": [
            request(f"/v1/feed?sort=hot&limit={limit}") for limit in range(1, 301)
        ],
    }


def main() -> None:
    parser = ArgumentParser("python -m benchmarks.pages", description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000, help="open items, ten to a venue (default 1000000)")
    items = parser.parse_args().items
    venues = items // ITEMS_A_VENUE
    os.sched_setaffinity(0, HARNESS_CORES)
    with (
        TemporaryDirectory(prefix="streamproc-pages-") as folder,
        Kafka(Path(folder, "kafka"), full_jit=True) as kafka,
        Redis(Path(folder, "redis")) as redis,
    ):
        uvloop.run(publish(Services(kafka=kafka.address), items, venues))
        server = Streamproc(Path(folder, "web"), ["serve", "--kafka", kafka.address, "--redis", redis.url], free_port())
        began = time.monotonic()
        with contestant_core():
            server.start()
        with server:
            seconds, memory = time.monotonic() - began, psutil.Process(server.pid).memory_info().rss
            print(f"Ready after {seconds:.1f} s and {cpu_seconds(server.pid):.1f} s of CPU, in {memory >> 20:,} MiB.\n")
            print("\n".join(routes(server, requests_for(items, venues))))


if __name__ == "__main__":
    main()
