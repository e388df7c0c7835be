"""Sentinel, Cluster, passwords, TLS and SASL. No secret may be shown, right or wrong."""

import asyncio
import json
from urllib.parse import quote

import pytest
import redis.asyncio

from benchmarks.formats import EVENT, avro
from deploy.local import Certificates, Cluster, Kafka, Redis, Sentinel, free_port
from deploy.local.stand_ins import schema_registry
from streamproc.store.connection import connect_redis
from tests.integration.results import by_item, closed, simulated

LOG = closed(simulated())
RIGHTS = ["+@read", "+@write", "+@scripting", "+@transaction", "+@connection", "-@dangerous", "+info"]
PASSWORD, WRONG = "s3cret:@/#?%word", "wr0ng-s3cret"


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def broker(tmp_path_factory, certificates):
    with Kafka(tmp_path_factory.mktemp("secure-kafka"), tls=certificates) as server:
        yield server


def assert_works_and_hides(site, secret):
    site.results().assert_same(site.replay(LOG))
    status = site.run("status", "--json")
    shown = [status.stdout, status.stderr, *(worker.log + worker.get("/metrics")[1] for worker in site.workers)]
    assert secret not in "".join(shown)


def assert_refused_and_hides(site, secret, cause, status=1):
    for command in (["run"], ["status", "--json"]):
        done = site.run(*command, status=status)
        (line,) = done.stderr.splitlines()
        assert cause in line
        assert secret not in done.stdout + line


def test_redis_with_a_password_and_tls(deploy, tmp_path, certificates):
    with Redis(tmp_path / "redis", password=PASSWORD, tls=certificates) as redis:
        site = deploy(redis=redis.url)
        site.start()
        site.produce(LOG, key=by_item)
        assert_works_and_hides(site, "s3cret")
        for url, cause, status in [
            (redis.url.replace(quote(PASSWORD, safe=""), WRONG), "refused access", 1),
            (redis.url.partition("?")[0], "certificate", 1),
            (redis.url.replace(quote(PASSWORD, safe=""), PASSWORD), "Percent-encode", 2),
            (f"{redis.url}&pasword={WRONG}", "pasword", 2),
            (redis.url.replace("rediss", "http"), "must be a URL", 2),
        ]:
            site.settings["redis"] = url
            assert_refused_and_hides(site, "s3cret", cause, status)


def test_redis_on_a_unix_socket(deploy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unix")
    with Redis(folder, password="s3cret", config={"unixsocket": folder / "socket"}) as redis:
        site = deploy(redis=f"unix://:s3cret@{folder}/socket?db=2")
        site.start()
        assert list(redis.call("INFO", "keyspace")) == ["db2"]


def test_a_redis_that_does_not_name_its_eviction_policy_is_used(site, monkeypatch):
    async def info(client, section):
        return {key: value for key, value in (await usual(client, section)).items() if "maxmemory" not in key}

    async def check():
        async with connect_redis(site.services) as connection:
            await connection.require_safe()
            return await connection.redis.info("memory")

    usual = redis.asyncio.Redis.info
    monkeypatch.setattr(redis.asyncio.Redis, "info", info)
    assert "maxmemory_policy" not in asyncio.run(check())


def test_a_refusal_by_redis_is_given_in_its_words(deploy, redis_server):
    assert "refused (DB index is out of range)" in deploy(redis=f"redis://{redis_server.address}/99").refusal("run")


def test_avro_waits_for_its_registry_and_loses_nothing(deploy):
    schema, answers = {"schema": json.dumps(EVENT)}, {"/schemas/ids/1": {"error_code": 50001, "message": "Store down"}}
    events = [{field["name"]: event.get(field["name"]) for field in EVENT["fields"]} for event in LOG]
    with schema_registry(answers) as url:
        site = deploy(schema_registry=url)
        worker = site.start()
        site.produce(map(avro(1), events))
        site.wait(lambda: "Store down" in worker.log, "the worker to notice")
        answers["/schemas/ids/1"] = schema
        site.results().assert_same(site.replay(events))
        assert " 0 rejected" in site.run("run", "--check").stdout


def test_a_redis_user_needs_only_the_documented_rights(deploy, tmp_path):
    with Redis(tmp_path / "redis", password=PASSWORD) as redis:
        site = deploy(redis=f"redis://worker:s3cret@{redis.address}")
        redis.call("ACL", "SETUSER", "worker", "on", ">s3cret", f"~{{{site.name}}}:*", *RIGHTS)
        site.start()
        site.produce(LOG, key=by_item)
        assert_works_and_hides(site, "s3cret")
        redis.call("ACL", "SETUSER", "worker", "-@write")
        assert site.workers[0].end() == 1
        assert "refused access" in site.workers[0].log


def test_sentinel_with_passwords_and_tls_is_followed_through_a_failover(deploy, tmp_path, certificates):
    with Sentinel(tmp_path / "redis", password=PASSWORD, tls=certificates) as group:
        password, hosts = quote(PASSWORD, safe=""), f"127.0.0.1:{free_port()},{group.address}"
        options = f"ssl_ca_certs={certificates.ca}&sentinel_password={password}"
        url = f"rediss+sentinel://:{password}@{hosts}/{group.service}?{options}"
        site = deploy(redis=url)
        site.start()
        site.produce(LOG[:3000], key=by_item)
        site.drain()
        site.wait(lambda: group.replica.call("HGET", f"{{{site.name}}}:counts", "events") == b"3000", "the replica")
        group.fail_over()
        site.produce(LOG[3000:], key=by_item)
        site.results(rescored=True).assert_same(site.replay(LOG))
        assert "s3cret" not in site.workers[0].log
        site.settings["redis"] = f"{url}x"
        assert_refused_and_hides(site, "s3cret", "refused access")
        site.settings["redis"] = url.replace(f"/{group.service}?", "/other?")
        assert_refused_and_hides(site, "s3cret", "no service named other")


def test_three_workers_on_a_cluster_with_a_password_reached_through_any_node(deploy, tmp_path):
    with Cluster(tmp_path / "redis", password=PASSWORD) as cluster:
        site = deploy()
        for node in cluster.nodes:
            site.settings["redis"] = node.url
            site.launch()
        site.wait(lambda: site.status().workers == 3, "three workers")
        site.produce(LOG, key=by_item)
        assert_works_and_hides(site, "s3cret")
        site.stop()
        site.run("reset", "--yes")
        assert [node.call("DBSIZE") for node in cluster.nodes] == [0, 0, 0]


def test_a_worker_follows_its_keys_as_they_are_moved_to_another_node(deploy, tmp_path):
    with Cluster(tmp_path / "redis") as cluster:
        site = deploy(redis=f"redis://worker:s3cret@{cluster.address}")
        for node in cluster.nodes:
            node.call("ACL", "SETUSER", "worker", "on", ">s3cret", f"~{{{site.name}}}:*", *RIGHTS, "+cluster|slots")
        worker = site.start()
        site.produce(LOG[:3000], key=by_item)
        site.drain()
        *_, target, source = sorted(cluster.nodes, key=lambda node: node.call("DBSIZE"))
        slot, keys = source.call("CLUSTER", "KEYSLOT", site.name), source.call("KEYS", "*")
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.call("CLUSTER", "MYID"))
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.call("CLUSTER", "MYID"))
        source.call("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS", *keys[::2])
        site.produce(LOG[3000:], key=by_item)
        site.wait(lambda: "Waiting for it" in worker.log, "the worker to notice")
        source.call("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS", *source.call("KEYS", "*"))
        for node in (target, *cluster.nodes):
            node.call("CLUSTER", "SETSLOT", slot, "NODE", target.call("CLUSTER", "MYID"))
        site.results().assert_same(site.replay(LOG))


@pytest.mark.parametrize(
    ("security", "mechanism"),
    [("SSL", "PLAIN"), ("SASL_SSL", "PLAIN"), ("SASL_SSL", "SCRAM-SHA-512"), ("SASL_PLAINTEXT", "SCRAM-SHA-256")],
)
def test_kafka_with_tls_and_sasl(deploy, broker, certificates, security, mechanism):
    login = {"kafka_mechanism": mechanism, "kafka_username": broker.username, "kafka_password": broker.password}
    address = broker.addresses[security]
    site = deploy(broker.address, kafka=address, kafka_security=security, kafka_ca=str(certificates.ca), **login)
    site.start()
    site.produce(LOG, key=by_item)
    assert_works_and_hides(site, broker.password)
    if security == "SSL":
        site.settings["kafka_security"] = "PLAINTEXT"
        assert_refused_and_hides(site, broker.password, "--kafka-security")
        site.settings["kafka_security"] = "SSL"
        del site.settings["kafka_ca"]
        assert_refused_and_hides(site, broker.password, "--kafka-ca")
    else:
        site.settings["kafka_password"] = WRONG
        assert_refused_and_hides(site, WRONG, "password")
