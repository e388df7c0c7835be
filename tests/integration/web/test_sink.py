"""`streamproc sink`, on real Kafka, PostgreSQL, MySQL and SQLite."""

import json

import msgspec
from sqlalchemy import inspect, text

from deploy.local import Postgres, free_port
from tests.integration.sinks import Sink, engine_of
from tests.records import ended, like_score, score

IDS = ["a", "A", "a ", "á", "😀", "%s :x ?", "'; --", "line\nbreak", r"\u0000", "w" * 512]
SPLITS = {
    "42": ("", 42),
    "0": ("", 0),
    "post:42": ("post:", 42),
    "v2-topic-9007199254740993": ("v2-topic-", 9007199254740993),
    **dict.fromkeys(("042", "post:", "٤٢", str(2**63), "1" * 30), (None, None)),
}


def fields(record):
    return {name: value for name, value in json.loads(msgspec.json.encode(record)).items() if name not in ("v", "kind")}


def test_the_table_holds_each_items_newest_record(site, emit, database_url):
    records = [score(item, 2**52, venue=item, headline=item) for item in [*IDS, *SPLITS]]
    records += [like_score("42", private=True, unlisted="author banned"), ended("gone", state="withdrawn")]
    emit(score("a", 1, 0.1), *records, score("A", 2, 0.1))
    site.produce([b"not a record", b'{"kind":"score"}', None], "scores")
    with Sink(site, database_url).start() as sink:
        rows = sink.rows()
        assert len(rows) == len(records)
        for record in records:
            assert fields(record).items() <= rows[record.signal, record.item].items()
        assert {item: (rows["votes", item]["prefix"], rows["votes", item]["number"]) for item in SPLITS} == SPLITS
        assert len(inspect(sink.engine).get_indexes(sink.table)) == 4

        newer = [ended("a", 2**52 + 1), like_score("42", 2, headline="nul\0")]
        emit(score("A", 2**52 - 1, 0.9), score("gone", 8), score("nul\0", 1), *newer, score("last"))
        sink.wait(lambda: sink.process.metrics()["sink_records_total"] == len(records) + 8, "the later records")
        later = sink.rows()
        assert [later["votes", item] for item in ("A", "gone")] == [rows["votes", item] for item in ("A", "gone")]
        assert fields(newer[0]).items() <= later["votes", "a"].items()
        nul_is_stored = not database_url.startswith("postgresql")
        assert later["likes", "42"]["headline"] == ("nul\0" if nul_is_stored else "nul\ufffd")
        assert (("votes", "nul\0") in later, ("votes", "last") in later) == (nul_is_stored, True)
        assert sink.process.stop() == 0


def test_a_killed_sink_goes_on_from_its_offsets_and_refills_a_dropped_table(site, emit, postgres):
    emit(*(score(str(number)) for number in range(3000)))
    with Sink(site, postgres.url).start() as sink:
        sink.kill()
        emit(score("0", 2, 0.9))
        assert sink.start().process.metrics()["sink_records_total"] == 1
        before = sink.rows()
        assert (len(before), before["votes", "0"]["score"]) == (3000, 0.9)
        with sink.engine.begin() as connection:
            connection.execute(text(f"DROP TABLE {sink.table}"))
        assert sink.drain() == before


def test_an_outage_of_the_database_is_reported_and_outlived(site, emit, tmp_path):
    emit(score("before"))
    with Postgres(tmp_path / "postgres") as database, Sink(site, database.url).start() as sink:
        database.kill()
        sink.wait(lambda: sink.process.get("/readyz")[0] == 503, "the sink to notice")
        assert sink.process.get("/healthz")[0] == 200
        emit(score("during"), score("before", 2))
        database.start()
        assert {item: row["version"] for (_, item), row in sink.drain().items()} == {"before": 2, "during": 1}
        sink.wait(lambda: sink.process.ready, "the sink to be ready")
        assert sink.process.metrics()["sink_failures_total"] > 0
        assert ("Trying again" in sink.process.log, "Traceback" in sink.process.log) == (True, False)


def test_a_wrong_url_or_table_is_refused_in_one_line_without_the_password(site, tmp_path):
    file = f"sqlite:///{tmp_path}/site.db"
    with engine_of(file).begin() as connection:
        connection.execute(text("CREATE TABLE posts (id INTEGER)"))
    for arguments, status, word in [
        ([], 2, "STREAMPROC_DATABASE"),
        (["oracle://site:hush@127.0.0.1/site"], 2, "postgresql://"),
        (["postgresql://site:h@hush@127.0.0.1/site"], 2, "%40"),
        (["sqlite://"], 2, "file"),
        ([file, "--table", "a b"], 2, "--table"),
        ([file, "--table", "posts"], 2, "not the sink's"),
        ([f"postgres://site:hush@127.0.0.1:{free_port()}/site"], 1, "running"),
    ]:
        message = site.refusal("sink", *arguments, status=status)
        assert (word in message, "hush" in message) == (True, False), message
    assert inspect(engine_of(file)).get_table_names() == ["posts"]
