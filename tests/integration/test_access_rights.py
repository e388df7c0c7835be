"""A broker with ACLs on: the rights that docs/connecting.md lists are enough, and a missing one is named."""

import json
import re
import time
from base64 import b64decode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import unquote_plus

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from deploy.local import Certificates, Kafka, free_port
from deploy.local.stand_ins import serving
from tests.integration.results import by_item, closed, simulated
from tests.integration.sinks import Sink
from tests.integration.web.conftest import Web

LOG = closed(simulated())
PAGE = (Path(__file__).parents[2] / "docs" / "connecting.md").read_text()
SECRET = "s3cret :+word"
ROLES = ("votes", "likes", "activity", "predictions", "scores", "rankings", "rejected", "origin")


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    config = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "auto.create.topics.enable": "true",
    }
    with Kafka(folder := tmp_path_factory.mktemp("acl"), tls=Certificates(folder), config=config) as server:
        yield server


@pytest.fixture
def site(deploy, broker):
    """A name whose topics exist, used by one who has no rights yet."""
    site = deploy(broker.address)
    site.create_topics(**dict.fromkeys(ROLES, 1))
    site.settings |= {"kafka": broker.addresses["SASL_PLAINTEXT"], "kafka_security": "SASL_PLAINTEXT"}
    site.settings |= {"kafka_username": broker.username, "kafka_password": broker.password}
    return site


def documented_rights(command):
    """The rights in the command's row of the table, as (operation, resource)."""
    [row] = [line for line in PAGE.splitlines() if line.startswith(f"| `{command}`")]
    cells = row.strip("|").split("|")[1:]
    operations = (AclOperation.READ, AclOperation.WRITE, AclOperation.DESCRIBE)
    return {
        (operation, resource)
        for operation, cell in zip(operations, cells, strict=True)
        for word in re.findall(r"\w+", cell)
        for resource in {"inputs": ROLES[:3], "outputs": ROLES[3:-1]}.get(word, [word] * (word in (*ROLES, "group")))
    }


def grant(site, rights):
    """Leaves the user these rights alone."""
    user, allow, literal = f"User:{Kafka.username}", AclPermissionType.ALLOW, ResourcePatternType.LITERAL
    every = AclBindingFilter(ResourceType.ANY, None, ResourcePatternType.ANY, user, None, AclOperation.ANY, allow)
    site.admin.delete_acls([every])[every].result()
    bindings = [
        AclBinding(kind, name, literal, user, "*", operation, allow)
        for operation, role in rights
        for kind, name in [
            (ResourceType.GROUP, site.name) if role == "group" else (ResourceType.TOPIC, f"{site.name}.{role}")
        ]
    ]
    for made in site.admin.create_acls(bindings).values():
        made.result()
    site.wait(lambda: set(site.admin.describe_acls(every).result()) == set(bindings), "the rights to take effect")


def test_each_command_works_with_only_its_documented_rights(site):
    grant(site, documented_rights("send"))
    site.send(LOG)
    grant(site, documented_rights("run --check"))
    assert "0 rejected" in site.run("run", "--check").stdout
    grant(site, documented_rights("run"))
    site.start()
    site.results().assert_same(site.replay(LOG))
    site.stop()
    grant(site, documented_rights("verify"))
    assert "None differs" in site.run("verify", site.write(LOG)).stderr
    grant(site, documented_rights("status"))
    assert json.loads(site.run("status", "--json").stdout)["events"] == len(LOG)
    grant(site, documented_rights("sink"))
    with Sink(site, f"sqlite:///{site.folder / 'scores.db'}").start() as sink:
        assert sink.drain()
    grant(site, documented_rights("serve"))
    services = [name for name in site.settings if name.startswith(("kafka", "redis", "name"))]
    flags = [f"--{name.replace('_', '-')}={site.settings[name]}" for name in services]
    with Web(site.folder / "web", ["serve", *flags], free_port()) as web:
        assert web.ask(f"/v1/items/{LOG[0]['item']}")[0] == 200
        assert web.ask("/v1/events", LOG[0])[0] == 200
    grant(site, documented_rights("reset"))
    site.run("reset", "--yes")


@pytest.mark.parametrize(
    ("operation", "role", "named"),
    [
        (AclOperation.READ, "likes", ".likes"),
        (AclOperation.READ, "group", "GroupAuthorizationFailed"),
        (AclOperation.WRITE, "predictions", ".predictions"),
    ],
)
def test_a_missing_right_ends_the_worker_and_is_named(site, operation, role, named):
    grant(site, documented_rights("run") - {(operation, role)})
    site.produce(LOG, key=by_item)
    refusal = site.refusal("run")
    assert (named in refusal, "AuthorizationFailed" in refusal, "not exist" in refusal) == (True, True, False), refusal


def test_a_topic_that_is_hidden_is_told_from_one_that_is_missing(site):
    (site.folder / "streamproc.toml").write_text(f'[[source]]\ntopic = "{site.name}.other"')
    grant(site, documented_rights("run"))
    assert f"refused access (TopicAuthorizationFailedError: {site.name}.other)" in site.refusal("run", "--check")
    grant(site, {(AclOperation.ALL, "likes")})
    site.admin.delete_topics([topic := site.services.topic("likes")])[topic].result()
    (site.folder / "streamproc.toml").write_text(f'[[source]]\ntopic = "{topic}"')
    site.wait(lambda: topic not in site.admin.list_topics().topics, "the topic to go")
    assert "has no topic" in site.refusal("run", "--check")
    assert topic not in site.admin.list_topics().topics


def test_a_session_timeout_under_the_brokers_minimum_is_no_outage(deploy, broker):
    refusal = deploy(broker.address, session_timeout="600ms").refusal("run")
    assert ("InvalidSessionTimeout" in refusal, "--session-timeout" in refusal) == (True, True)


def token(seconds):
    claims = {"sub": Kafka.username, "iat": int(time.time()) - 100, "exp": int(time.time()) + seconds}
    return b".".join(
        [*(urlsafe_b64encode(json.dumps(p).encode()).rstrip(b"=") for p in ({"alg": "none"}, claims)), b""]
    )


class TokenEndpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"]))
        login = [unquote_plus(part) for part in b64decode(self.headers["Authorization"][6:]).decode().split(":")]
        is_right = login == ["app", SECRET] and form == b"grant_type=client_credentials&scope=kafka"
        self.send_response(200 if is_right else 401)
        self.end_headers()
        answer = {"access_token": token(600).decode(), "expires_in": 600} if is_right else {"error": "invalid_client"}
        self.wfile.write(json.dumps(answer).encode())


def test_oauthbearer_by_client_credentials_or_from_a_file(site):
    grant(site, documented_rights("run"))
    with serving(TokenEndpoint) as url:
        site.settings |= {"kafka_mechanism": "OAUTHBEARER", "kafka_token_url": url, "kafka_scope": "kafka"}
        site.settings |= {"kafka_username": "app", "kafka_password": SECRET, "kafka_extensions": "logicalCluster=a"}
        site.start()
        site.produce(LOG, key=by_item)
        site.results().assert_same(site.replay(LOG))
        site.stop()
        site.settings["kafka_password"] = "wr0ng"
        assert "refused access (invalid_client)" in site.refusal("run")
    site.settings["kafka_token_file"] = str(file := site.folder / "token")
    file.write_bytes(token(600) + b"\n")
    site.run("run", "--check")
    file.write_bytes(token(-50))
    refusal = site.refusal("run")
    assert ("refused access" in refusal, "invalid_token" in refusal, token(-50)[:30].decode() in refusal) == (
        1,
        1,
        0,
    ), refusal
