"""The token for Amazon MSK, which no server here can check."""

import asyncio
from base64 import urlsafe_b64decode
from urllib.parse import parse_qs, urlsplit

import pytest

from streamproc.errors import UsageError
from streamproc.kafka.connection import client_options
from streamproc.settings import Services

MSK = {"kafka_security": "SASL_SSL", "kafka_mechanism": "AWS_MSK_IAM"}


@pytest.fixture(autouse=True)
def made_up_credentials(monkeypatch, tmp_path):
    for name in ("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "none"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUP")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")


def token(kafka):
    return asyncio.run(client_options(Services(kafka=kafka, **MSK))["sasl_oauth_token_provider"].current())


def test_the_token_is_signed_for_the_brokers_region():
    signed = urlsafe_b64decode(token("b-1.site.abc123.c2.kafka.eu-west-3.amazonaws.com:9098") + "==").decode()
    query = parse_qs(urlsplit(signed).query)
    key, _, region, service, _ = query["X-Amz-Credential"][0].split("/")
    assert (query["Action"], key, region, service) == (
        ["kafka-cluster:Connect"],
        "MADEUP",
        "eu-west-3",
        "kafka-cluster",
    )


def test_a_broker_under_another_name_needs_a_region(monkeypatch):
    with pytest.raises(UsageError, match="AWS_REGION"):
        token("127.0.0.1:9098")
    monkeypatch.setenv("AWS_REGION", "us-east-2")
    assert b"us-east-2" in urlsafe_b64decode(token("127.0.0.1:9098") + "==")


@pytest.mark.parametrize(("security", "flag"), [("PLAINTEXT", "--kafka-security"), ("SASL_SSL", "--kafka-token-file")])
def test_oauthbearer_says_what_it_lacks(security, flag):
    with pytest.raises(UsageError, match=flag):
        client_options(Services(kafka_security=security, kafka_mechanism="OAUTHBEARER"))
