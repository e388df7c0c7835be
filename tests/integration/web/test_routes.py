"""Reading lists, items and the stream, and posting events."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from itertools import islice
from urllib.parse import quote

import msgspec
import pytest
from confluent_kafka.admin import NewPartitions

from deploy.local import Kafka, wait_until
from tests.records import ended, like_score, outcome, prediction, ranking, score

ODD_IDS = ["a/b", "a%2Fb", "100%", "a b+c?d#e", "{id}", "line\nbreak", "日本語", "..", "/"]


@contextmanager
def stream(web, query="", last=None):
    """An open stream, as the id and record of each event."""

    def events():
        fields = {}
        for line in response:
            name, _, value = line.decode().rstrip("\n").partition(": ")
            fields[name] = value
            if name == "data":
                assert json.loads(value)["kind"] == fields["event"]
                yield fields["id"], json.loads(value)

    with web.connect() as connection:
        connection.request("GET", f"/v1/stream{query}", headers={"Last-Event-ID": last} if last else {})
        response = connection.getresponse()
        assert (response.status, response.getheader("Content-Type")) == (200, "text/event-stream")
        yield events()


def test_lists_are_the_latest_on_the_topic(serve, emit):
    emit(ranking("old"), ranking("a", "b", "c"), ranking("b", venue="x&y"), ranking("c", category="x&y"))
    web = serve()
    assert web.ask("/v1/rankings") == (200, msgspec.to_builtins(ranking("a", "b", "c")))
    assert web.listed("?signal=&venue=&category=&limit=2") == ["a", "b"]
    assert (web.listed("?venue=x%26y"), web.listed("?category=x%26y")) == (["b"], ["c"])
    assert web.listed("?signal=likes") == web.listed("?venue=unknown") == []
    for wrong in ("limit=-1", "limit=many", "signal=stars", "venue=a&category=b"):
        assert web.ask(f"/v1/rankings?{wrong}")[0] == 400
    emit(ranking())
    wait_until(lambda: web.listed() == [], "the list to empty", 20)


def test_a_parameter_that_a_route_does_not_take_or_takes_once_is_refused(serve, vote):
    web = serve()
    for wrong in ("page=2", "sort=", "venue=a&venue=b", "limit=1&limit=1", "venue=%ff"):
        assert web.ask(f"/v1/rankings?{wrong}")[0] == 400
    for path, methods in web.ask("/openapi.json")[1]["paths"].items():
        status, problem = web.ask(f"{path.replace('{id}', '42')}?page=2", vote() if "post" in methods else None)
        assert (status, "`page`" in problem["error"]) == (400, True), path


def test_an_item_is_found_by_any_id_and_says_how_it_ended(serve, emit):
    web = serve()
    emit(*map(prediction, ODD_IDS), prediction("a"), prediction("a"), prediction("a", 1))
    wait_until(lambda: all(web.ask(f"/v1/items?id={quote(item)}")[0] == 200 for item in [*ODD_IDS, "a"]), "items", 20)
    assert [web.ask(f"/v1/items/{quote(item, safe='')}")[1].get("item") for item in ODD_IDS] == ODD_IDS
    found = web.ask("/v1/items/a")[1]["predictions"]
    assert [(each["revision"], each["reasons"]["tally"]) for each in found] == [(0, 0.5), (1, 0.5)]
    emit(outcome("a"))
    wait_until(lambda: web.ask("/v1/items/a")[1]["endings"], "the item to settle", 20)
    assert web.ask("/v1/items/a")[1]["endings"][0]["popularity"] == 0.5
    assert web.ask("/v1/items/unknown")[0] == 404
    assert web.ask("/v1/results")[1]["items"] == 1


def test_a_partition_added_later_is_read_from_its_start(site, serve, emit):
    emit(prediction("before"))
    web = serve()
    for creation in site.admin.create_partitions([NewPartitions(site.services.topic("predictions"), 3)]).values():
        creation.result()
    site.wait(lambda: len(site.partitions("predictions")) == 3, "the new partition")
    site.produce([msgspec.json.encode(prediction("after"))], "predictions", partition=2)
    wait_until(lambda: web.ask("/v1/items/after")[0] == 200, "the new partition's item", 60)
    assert len(web.ask("/v1/items/before")[1]["predictions"]) == 1


def test_the_stream_resumes_on_another_server(serve, emit):
    emit(prediction("before"))
    first = serve()
    with stream(first) as events:
        emit(*(prediction(str(number)) for number in range(20)))
        seen = list(islice(events, 7))
        first.stop()
    assert "Traceback" not in first.log.read_text()
    emit(prediction("0"), prediction("20"))
    with stream(serve(), last=seen[-1][0]) as events:
        seen += islice(events, 14)
    assert sorted(int(record["item"]) for _, record in seen) == list(range(21))


def test_the_stream_gives_only_what_was_asked_for(serve, emit):
    emit(ranking("everywhere"), ranking("first", venue="news"))
    web = serve()
    with stream(web, "?venue=news&kind=ranking,prediction") as events:
        assert next(events)[1]["items"][0]["item"] == "first"
        emit(prediction("a", venue="sport"), outcome("a"), prediction("b", venue="news"))
        assert next(events)[1]["item"] == "b"
        emit(ranking(venue="news"))
        assert next(events)[1]["items"] == []
    assert web.ask("/v1/stream", Last_Event_ID="nonsense")[0] == 400


def test_a_reader_that_stops_reading_holds_up_nobody(serve, emit):
    web = serve()
    with socket.socket() as stuck, stream(web) as events:
        stuck.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stuck.connect(("127.0.0.1", web.port))
        stuck.sendall(b"GET /v1/stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert stuck.recv(12) == b"HTTP/1.1 200"
        emit(*(prediction(f"{number:0400}") for number in range(10_000)))
        assert len({record["item"] for _, record in islice(events, 10_000)}) == 10_000


def test_streams_and_connections_are_limited(serve):
    web = serve("--max-connections", "8")
    with ExitStack() as held:
        for _ in range(6):
            held.enter_context(stream(web))
        assert (web.ask("/v1/stream")[0], web.ask("/v1/rankings")[0]) == (503, 200)
        for _ in range(4):
            held.enter_context(web.connect()).connect()
        wait_until(lambda: web.ask("/v1/rankings")[0] == 503, "the server to be full", 20)
    wait_until(lambda: web.ask("/v1/rankings")[0] == 200, "room again", 20)


def test_posted_events_are_in_kafka_by_the_answer_and_bad_ones_are_named(site, serve, vote):
    web, good, ban = serve(), vote(9007199254740993), {"type": "ban", "user": "eve", "ts": 1700000000}
    assert web.ask("/v1/events", good) == (200, {"accepted": 1, "rejected": []})
    status, receipt = web.ask("/v1/events", [vote(value=2), ban, [vote()], vote(ts=4e9), None])
    assert (status, receipt["accepted"]) == (207, 1)
    assert [bad["index"] for bad in receipt["rejected"]] == [0, 2, 3, 4]
    assert "value" in receipt["rejected"][0]["reason"]
    assert web.ask("/v1/events", vote(user=""))[0] == 422
    assert web.ask("/v1/events", []) == (200, {"accepted": 0, "rejected": []})
    assert sorted(site.read("votes"), key=len) == [ban, good]


def test_bodies_are_limited_and_must_be_json(serve, vote):
    web = serve()
    assert [web.ask("/v1/events", body)[0] for body in (b"", b"{", b"[" * 100_000, b"[1] x")] == [400] * 4
    assert web.ask("/v1/events", b'{"type":"post","item":"\xff","ts":1700000000}')[0] == 422
    assert web.ask("/v1/events", vote(), Content_Type="text/plain")[0] == 415
    assert web.ask("/v1/events", [0] * 30_000)[0] == 413
    assert web.ask("/v1/events", b" " * (2**20 + 1))[0] == 413
    assert web.ask("/v1/events", iter([b" " * 2**19] * 3))[0] == 413
    assert web.ask("/v1/events", json.dumps(vote()).replace("{", "{".ljust(2**20 - 200)))[0] == 200


@pytest.fixture
def broker(tmp_path):
    with Kafka(tmp_path / "kafka") as own:
        yield own


def test_a_kafka_outage_is_reported_and_outlived(broker, serve, emit, deploy, vote):
    site = deploy(broker.address)
    emit(ranking("before"), of=site)
    web = serve(of=site)
    assert web.ask("/v1/events", vote())[0] == 200
    broker.stop()
    status, problem = web.ask("/v1/events", vote())
    assert (status, "Kafka" in problem["error"]) == (503, True)
    wait_until(lambda: "Kafka" in (web.ask("/v1/status")[1]["warning"] or ""), "a warning")
    assert web.listed() == ["before"]
    broker.start()
    emit(ranking("after"), of=site)
    wait_until(lambda: web.listed() == ["after"], "the new list")
    wait_until(lambda: web.ask("/v1/events", vote())[0] == 200, "a post to succeed")
    assert "Traceback" not in web.log.read_text()


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(serve, emit, tmp_path):
    emit(prediction("0"), prediction("1"), outcome("1"), ranking("0", "old"))
    emit(score("0"), like_score("0"), ended("1"))
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{serve().url}/openapi.json", "--checks", checks]
    # The stream never ends, which Schemathesis would wait for.
    options = ["--exclude-path", "/v1/stream", "--max-examples", "25", "--seed", "1"]
    run = subprocess.run(command + options, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Tested: 15" in run.stdout
