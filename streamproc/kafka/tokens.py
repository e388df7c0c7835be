"""Signing in to Kafka with a token: from an OAuth server, from a file that something else renews, or from AWS IAM."""

import asyncio
import math
import os
import re
import time
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote_plus

from aiokafka import errors
from aiokafka.abc import AbstractTokenProvider
from aiokafka.conn import AIOKafkaConnection, OAuthAuthenticator

from streamproc.errors import StreamprocError, UnreachableError, UsageError
from streamproc.settings import Services

_SECONDS = 10
_USED_FOR = 0.5  # of a token's life, since a connection lasts only as long as the token that opened it


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Gives each new connection a token, and gets another before that one runs out."""

    def __init__(self, services: Services) -> None:
        self._services, self._token, self._until = services, "", -math.inf
        has_client = services.kafka_token_url and services.kafka_username and services.kafka_password
        if services.kafka_mechanism == "OAUTHBEARER" and not (has_client or services.kafka_token_file):
            raise UsageError(
                "OAUTHBEARER needs --kafka-token-file, or else --kafka-token-url with the client's id as "
                "--kafka-username and its secret as STREAMPROC_KAFKA_PASSWORD"
            )

    async def token(self) -> str:
        """As `current`, for aiokafka, whose background tasks survive only its own errors."""
        try:
            return await self.current()
        except StreamprocError as error:
            raise errors.KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return dict(parse_qsl(self._services.kafka_extensions or "", separator=","))

    async def current(self) -> str:
        """A token that is still good. Raises StreamprocError if none is to be had."""
        if time.monotonic() >= self._until:
            if self._services.kafka_mechanism == "AWS_MSK_IAM":
                self._token, seconds = await asyncio.to_thread(_from_aws, self._services)
            elif self._services.kafka_token_file:
                self._token, seconds = _from_file(Path(self._services.kafka_token_file)), 0
            else:
                self._token, seconds = await _from_server(self._services)
            self._until = time.monotonic() + seconds * _USED_FOR
        return self._token


tokens_of = lru_cache(maxsize=16)(Tokens)


def _from_file(path: Path) -> str:
    try:
        return path.read_text().strip()
    except (OSError, UnicodeError) as error:
        raise UsageError(f"--kafka-token-file cannot be read: {error}") from None


async def _from_server(services: Services) -> tuple[str, float]:
    """A token by OAuth's client credentials grant, and the seconds that it lasts."""
    import aiohttp

    url = services.kafka_token_url or ""
    form = {"grant_type": "client_credentials"} | ({"scope": services.kafka_scope} if services.kafka_scope else {})
    login = aiohttp.encode_basic_auth(
        quote_plus(services.kafka_username or ""), quote_plus(services.kafka_password or "")
    )
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_SECONDS)) as session,
            session.post(url, data=form, headers={"Authorization": login}, allow_redirects=False) as reply,
        ):
            if reply.status >= 500 or reply.status == 429:
                raise UnreachableError(f"The token server at {url} cannot be used (status {reply.status})")
            answer = await reply.json(content_type=None)
            if reply.ok:
                return str(answer["access_token"]), float(answer.get("expires_in", 0))
            cause = f"{answer.get('error', reply.status)} {answer.get('error_description', '')}".strip()[:300]
    except (aiohttp.ClientError, TimeoutError) as error:
        raise UnreachableError(f"The token server at {url} cannot be used ({type(error).__name__})") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        cause = f"status {reply.status}, and no token"
    remedy = "Check --kafka-token-url, --kafka-scope, and the client's id and password"
    raise StreamprocError(f"The token server at {url} refused access ({cause}). {remedy}")


def _from_aws(services: Services) -> tuple[str, float]:
    """A request signed with this machine's AWS credentials, and the seconds that it lasts."""
    try:
        from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token
        from botocore.exceptions import BotoCoreError, ClientError
    except ImportError:
        raise UsageError("AWS_MSK_IAM needs more libraries. Install streamproc with its extra `aws`") from None
    in_host = re.search(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com", services.kafka)
    if not (region := in_host[1] if in_host else os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")):
        raise UsageError("AWS_MSK_IAM needs the cluster's region, which --kafka does not show. Set AWS_REGION")
    try:
        token, ends = generate_auth_token(region)
    except (BotoCoreError, ClientError, ValueError, AttributeError) as error:
        raise UnreachableError(f"AWS gave no credentials ({error}). Check this machine's role or AWS_PROFILE") from None
    return token, ends / 1000 - time.time()


class _HeedingAuthenticator(OAuthAuthenticator):  # type: ignore[misc]
    async def step(self, payload: bytes | None) -> Any:
        if payload:
            raise errors.SaslAuthenticationFailed(
                f"the broker answered the token with {payload.decode(errors='replace')}"
            )
        return await super().step(payload)


class HeedingConnection(AIOKafkaConnection):  # type: ignore[misc]
    """A connection that reads the broker's answer to a token. aiokafka takes a refusal for a welcome."""

    def authenticator_oauth(self) -> Any:
        return _HeedingAuthenticator(sasl_oauth_token_provider=self._sasl_oauth_token_provider)
