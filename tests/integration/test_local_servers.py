"""The servers of deploy.local keep the promises that other tests rest on."""

import pytest
import redis
import sqlalchemy
from confluent_kafka.admin import AdminClient, NewTopic

from deploy.local import Certificates, Cluster, Kafka, MySQL, Postgres, Redis, Sentinel, install


@pytest.fixture
def tls(tmp_path):
    return Certificates(tmp_path / "tls")


def test_kafka_keeps_its_topics_through_a_kill_and_serves_every_listener(tmp_path, tls):
    with Kafka(tmp_path, tls=tls) as broker:
        admin = AdminClient({"bootstrap.servers": broker.address, "log_level": 0})
        admin.create_topics([NewTopic("kept", 1)])["kept"].result()
        broker.kill()
        broker.start()
        logins = [("SASL_SSL", "PLAIN"), ("SASL_SSL", "SCRAM-SHA-512"), ("SASL_PLAINTEXT", "SCRAM-SHA-256")]
        for protocol, mechanism in [("SSL", "PLAIN"), *logins]:
            client = AdminClient(
                {
                    "bootstrap.servers": broker.addresses[protocol],
                    "security.protocol": protocol,
                    "ssl.ca.location": str(tls.ca),
                    "sasl.mechanism": mechanism,
                    "sasl.username": broker.username,
                    "sasl.password": broker.password,
                    "log_level": 0,
                }
            )
            assert "kept" in client.list_topics(timeout=30).topics


@pytest.mark.parametrize(("aof", "kept"), [(True, b"1"), (False, None)])
def test_redis_keeps_writes_through_a_kill_only_with_aof(tmp_path, tls, aof, kept):
    with Redis(tmp_path, aof=aof, password='p@ss "word"', tls=tls) as server:
        server.call("SET", "key", 1)
        server.kill()
        assert server.start().call("GET", "key") == kept


def test_sentinel_fails_over_and_back(tmp_path):
    with Sentinel(tmp_path, password="secret") as group:
        first = group.primary
        group.fail_over()
        assert group.replica is first
        group.fail_over()
        assert group.primary is first


def test_cluster_spreads_keys_and_keeps_them_through_a_restart(tmp_path):
    with Cluster(tmp_path, aof=True) as cluster:
        with redis.RedisCluster.from_url(cluster.url) as client:
            client.mset_nonatomic({f"key{index}": index for index in range(30)})
        cluster.restart()
        sizes = [node.call("DBSIZE") for node in cluster.nodes]
        assert sum(sizes) == 30
        assert all(sizes)


def test_with_no_installer_the_error_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(install, "CACHE", tmp_path)
    with pytest.raises(install.InstallError, match="Install redis-server 7 or later"):
        install.require("redis-server")


@pytest.mark.parametrize(("kind", "driver"), [(Postgres, "+psycopg"), (MySQL, "+pymysql")])
def test_a_database_keeps_its_rows_through_a_kill(tmp_path, kind, driver):
    with kind(tmp_path) as server:
        engine = sqlalchemy.create_engine(server.url.replace(":", f"{driver}:", 1), poolclass=sqlalchemy.NullPool)
        with engine.begin() as connection:
            connection.exec_driver_sql("CREATE TABLE kept AS SELECT 7 AS number")
        server.kill()
        server.start()
        with engine.begin() as connection:
            assert connection.exec_driver_sql("SELECT number FROM kept").scalar() == 7
