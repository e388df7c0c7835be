"""The code blocks of docs/pages.md."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from sqlalchemy import text

from tests.integration.sinks import Sink
from tests.records import TS, ended, score

GUIDE = (Path(__file__).parents[3] / "docs/pages.md").read_text()
HOUR = 3_600_000
POSTS = range(1, 41)
HIDDEN, PRIVATE, SETTLED = 37, 38, 39


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", GUIDE, re.S)


def post(number):
    """The later a post, the newer, and the lower its net."""
    where = {"venue": str(number % 3), "category": "posts", "private": number == PRIVATE}
    fields = where | {"opened": TS - (40 - number) * HOUR, "unlisted": "hidden" if number == HIDDEN else None}
    return (
        ended(f"post:{number}", **fields)
        if number == SETTLED
        else score(f"post:{number}", net=100.0 - number, **fields)
    )


COMMENTS = [score("comment:1", 1, -0.5), ended("comment:2", score=0.9), score("comment:3", unlisted="author banned")]
FRONT = [number for number in reversed(POSTS) if number not in (HIDDEN, PRIVATE, SETTLED)]
SUBSCRIBED = [number for number in POSTS if number % 3 and number != HIDDEN][:25]


@pytest.fixture(autouse=True)
def scored(emit):
    emit(*map(post, POSTS), *COMMENTS)


def test_the_sql_gives_each_page(site, database_url):
    front, subscribed, queue, thread = blocks("sql")
    tables = {
        "post (id INTEGER PRIMARY KEY, title TEXT, community_id INTEGER)": [(n, "", n % 3) for n in [*POSTS, 41]],
        "comment (id INTEGER PRIMARY KEY, content TEXT, post_id INTEGER)": [(n, "", 1) for n in range(1, 5)],
        "subscription (person_id INTEGER, community_id INTEGER)": [(7, 1), (7, 2), (8, 0)],
    }
    with Sink(site, database_url, "streamproc_scores").start() as sink, sink.engine.connect() as connection:
        for table, rows in tables.items():
            connection.execute(text(f"CREATE TABLE {table}"))
            connection.execute(text(f"INSERT INTO {table.split()[0]} VALUES {', '.join(map(str, rows))}"))

        def ids(query, **parameters):
            return [row.id for row in connection.execute(text(query), parameters)]

        first = connection.execute(text(front), {"now": TS, "hot": 1e18, "id": 0}).all()
        assert (len(first), first[0].hot) == (25, 60)
        assert [row.id for row in first] + ids(front, now=TS, hot=first[-1].hot, id=first[-1].id) == FRONT
        assert ids(subscribed, reader=7) == SUBSCRIBED
        assert ids(queue)[:4] == [41, 40, SETTLED, 36]
        assert ids(thread, post=1) == [2, 4, 1]


def test_the_http_calls_give_the_same_pages(serve):
    web = serve()

    def call(command, cursor=""):
        ours = command.replace("http://127.0.0.1:8080", web.url)
        answer = json.loads(subprocess.check_output(["sh", "-ec", ours], env=os.environ | {"NEXT": cursor}))
        return [int(each["item"].partition(":")[2]) for each in answer["items"]], answer.get("next")

    front, subscribed, queue, thread = blocks("sh")
    first, cursor = call(front)
    assert (first, call(front, cursor)) == (FRONT[:25], (FRONT[25:], None))
    assert [call(each)[0] for each in (subscribed, queue, thread)] == [SUBSCRIBED, FRONT[:25], [1, 2, 3]]


def test_the_agent_announces_an_item_once_through_a_kill(site, emit):
    code = blocks("python")[0].replace("localhost:9092", site.services.kafka).replace("streamproc.", f"{site.name}.")
    log = site.folder / "announcer.log"

    def run_until(*items):
        """A run that was killed before it saved its offsets reads everything again, as a new consumer group does."""
        (site.folder / "announcer.py").write_text(code.replace('"announcer"', f'"{site.name}.{items[0]}"'))
        with log.open("a") as output:
            command = [sys.executable, "announcer.py", "worker"]
            agent = subprocess.Popen(command, cwd=site.folder, stdout=output, stderr=output)
        try:
            site.wait(lambda: agent.poll() or all(f"{item} will" in log.read_text() for item in items), "announcements")
            assert agent.poll() is None, log.read_text()
        finally:
            agent.kill()
            agent.wait()

    likely = [score("a", version, p_popular=0.8) for version in (1, 2, 2)]
    emit(score("secret", p_popular=0.9, private=True), *likely)
    run_until("a")
    last = [f"last-{number}" for number in range(8)]  # enough to reach every partition
    emit(*likely, *(score(item, p_popular=0.7) for item in last))
    run_until(*last)
    assert sorted(re.findall(r"(\S+) will probably take off", log.read_text())) == ["a", *last]
