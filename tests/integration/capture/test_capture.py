"""Random transactions on PostgreSQL, through Debezium and a worker. What is published must equal what SQL says.

STREAMPROC_TEST_TRANSACTIONS sets how many there are for each layout.
"""

import json
import os
import subprocess
import threading
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice

import psycopg
import pymysql
import pytest
from confluent_kafka.admin import NewTopic

from deploy.local import Connect, MySQL, Postgres
from tests.integration.capture import layouts
from tests.integration.deployment import PATIENCE

TRANSACTIONS = int(os.environ.get("STREAMPROC_TEST_TRANSACTIONS", "10000"))


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


@pytest.fixture(scope="module")
def connect(tmp_path_factory, kafka):
    with Connect(tmp_path_factory.mktemp("connect"), kafka.address) as server:
        yield server


class Captured:
    """A database with a layout's tables and recipe, whose changes go to topics that begin with the site's name."""

    def __init__(self, layout, site, postgres, connect):
        self.layout, self.site, self._postgres, self._connect = layout, site, postgres, connect
        self._name = site.name.replace("-", "_")
        self._url, self._history = postgres.create_database(self._name), layout.history(seed=1)
        self.database = psycopg.connect(self._url, autocommit=True)
        self.database.execute(f"SET timezone = '{'America/New_York' if 'New_York' in layout.settings else 'UTC'}'")
        self.psql(layout.tables + layout.setup)
        settings = layout.settings.replace('topic = "site.', f'topic = "{site.name}.')
        (site.folder / "streamproc.toml").write_text(settings)
        topics = [line.split('"')[1] for line in settings.splitlines() if line.startswith("topic")]
        for made in site.admin.create_topics([NewTopic(topic, layout.partitions) for topic in topics]).values():
            made.result()

    def psql(self, script):
        command = [Postgres.program("psql"), "-Xq1", "-v", "ON_ERROR_STOP=1", "-f", "-", self._url]
        subprocess.run(command, input=script, text=True, cwd=self.site.folder, check=True, stdout=subprocess.DEVNULL)

    def transact(self, share):
        for transaction in islice(self._history, int(share * TRANSACTIONS)):
            self.database.execute(transaction)

    def capture(self, **config):
        place = {"hostname": "127.0.0.1", "port": self._postgres.port, "user": "postgres", "dbname": self._name}
        own = {"topic.prefix": self.site.name, "slot.name": self._name} | {f"database.{k}": v for k, v in place.items()}
        self._connect.add(self._name, json.loads(layouts.CONNECTOR) | self.layout.connector | own | config)
        self._await_stream()

    def restart_connector(self):
        self._connect.ask("POST", f"/connectors/{self._name}/tasks/0/restart")

    def _await_stream(self):
        query = f"SELECT FROM pg_replication_slots WHERE slot_name = '{self._name}' AND confirmed_flush_lsn IS NOT NULL"
        self.site.wait(lambda: self.database.execute(query).fetchall() != [], "the replication slot")

    def published(self):
        return {
            item: (
                int(r["venue"] or 0),
                r["private"],
                r["unlisted"] == "hidden",
                r.get("likes", r.get("up")),
                r.get("down", 0),
            )
            for (signal, item), r in self.site.scores().items()
            if (signal, r["state"]) == (self.layout.signal, "open")
        }

    def assert_equal_to_sql(self):
        expected = {item: tuple(rest) for item, *rest in self.database.execute(self.layout.truth)}
        assert {row[2] for row in expected.values()} == {True, False}
        assert sum(row[3] for row in expected.values()) > TRANSACTIONS / 20
        with suppress(AssertionError):
            self.site.wait(lambda: self.published() == expected, "the scores to equal SQL's", PATIENCE)
        assert self.published() == expected
        assert self.site.drain().rejected == 0, self.site.read("rejected")[:3]

    def close(self):
        self._connect.remove(self._name)
        self.database.close()


@pytest.fixture
def captured(layout, site, postgres, connect):
    made = Captured(layout, site, postgres, connect)
    yield made
    made.close()


def test_mysqls_changes_in_one_transaction_keep_their_order(site, connect, tmp_path):
    steps = [
        "CREATE TABLE votes (user_id int, post_id int, vote int, created_at datetime, PRIMARY KEY (user_id, post_id))",
        "INSERT INTO votes VALUES " + ",".join(f"({user}, 7, -1, '{{now}}')" for user in range(10)),
        "DELETE FROM votes WHERE user_id < 5",
        "INSERT INTO votes VALUES " + ",".join(f"({user}, 7, 1, '{{now}}')" for user in range(3)),
        "UPDATE votes SET vote = 1",
        "UPDATE votes SET vote = -1 WHERE user_id > 7",
    ]
    topic = f"{site.name}.site.votes"
    (site.folder / "streamproc.toml").write_text(f'[[source]]\ntopic = "{topic}"')
    with MySQL(tmp_path / "mysql") as server:
        database, now = (
            pymysql.connect(host="127.0.0.1", port=server.port, user="root", database="site"),
            datetime.now(UTC),
        )
        for step in steps[:2]:
            database.cursor().execute(step.format(now=f"{now:%F %T}"))
        database.commit()
        place = {"hostname": "127.0.0.1", "port": server.port, "user": "root", "server.id": 5, "include.list": "site"}
        config = {
            "connector.class": "io.debezium.connector.mysql.MySqlConnector",
            "topic.prefix": site.name,
            "include.schema.changes": "false",
            "schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
        }
        connect.add(site.name, config | {f"database.{key}": value for key, value in place.items()})
        site.wait(lambda: topic in site.admin.list_topics().topics, "the snapshot")
        for step in steps[2:]:
            database.cursor().execute(step.format(now=f"{now:%F %T}"))
        database.commit()
        site.start()
        site.wait(lambda: [(r["up"], r["down"]) for r in site.scores().values()] == [(6, 2)], "the tally")
        connect.remove(site.name)


def by_name(layout):
    return "unwrapped" if layout is layouts.UNWRAPPED else layout.name


@pytest.mark.parametrize(
    "layout", [layouts.LEMMY_0, layouts.LEMMY_1, layouts.SURROGATE, layouts.UNWRAPPED], ids=by_name
)
def test_a_snapshot_and_a_restart_leave_every_tally_equal_to_sqls(captured, site, connect):
    captured.transact(0.2)
    (writer := threading.Thread(target=captured.transact, args=[0.2])).start()
    captured.capture(**{"snapshot.mode": "initial"})
    writer.join()
    site.start()
    captured.transact(0.2)
    if captured.layout is layouts.LEMMY_1:
        connect.kill()  # so that it sends again what came after its last stored offset
        captured.transact(0.2)
        connect.start()
    else:
        captured.restart_connector()
        captured.transact(0.2)
    captured.transact(0.1)
    captured.psql(captured.layout.export)
    captured.transact(0.1)
    captured.assert_equal_to_sql()
    assert site.run("verify").stdout == ""


@pytest.mark.parametrize("layout", [layouts.LEMMY_0, layouts.LEMMY_1, layouts.DISCOURSE], ids=by_name)
def test_a_recipes_export_may_overlap_its_topics(captured, site):
    captured.transact(0.1)
    captured.capture()
    captured.transact(0.1)
    captured.psql(captured.layout.export)
    captured.transact(0.1)
    site.run("replay", "--redis", site.settings["redis"])
    site.start()
    captured.psql("SELECT streamproc.tidy()")
    captured.assert_equal_to_sql()
    if captured.layout is layouts.LEMMY_0:
        # A vote is held back: its table leaves the publication first.
        [(post,)] = captured.database.execute("SELECT max(id) FROM post")
        captured.psql("ALTER PUBLICATION dbz_publication DROP TABLE post_like")
        captured.psql(f"INSERT INTO person VALUES (999); INSERT INTO post_like VALUES ({post}, 999, 1)")
        captured.psql(captured.layout.export)
        assert [line.partition(": ")[0] for line in site.run("verify", status=1).stdout.splitlines()] == [
            f"post:{post}"
        ]
