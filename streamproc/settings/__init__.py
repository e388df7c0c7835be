"""Every setting: its default, how its text is read, and what it means."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from streamproc.events.times import DAY, HOUR, MILLISECOND, MINUTE, SECOND

Value = TypeVar("Value")

MODELS = ("forecast", "net", "count", "ncm", "qcm", "acm", "ccmv1", "ccmv2")
LIKE_MODELS = ("forecast", "median", "ols")
_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": MILLISECOND}


def duration(text: str) -> int:
    """Read text such as 7d, 1.5h or 90s as microseconds."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+)", text.strip().lower())
    if not found or found[2] not in _UNITS or not 0 < float(found[1]) * _UNITS[found[2]] <= 36_500 * DAY:
        raise ValueError("must be a positive duration with a unit (w, d, h, m, s or ms), such as 7d, up to 100 years")
    return round(float(found[1]) * _UNITS[found[2]])


def duration_text(microseconds: int) -> str:
    """Write a duration as `duration` reads it."""
    unit = next((unit for unit in ("d", "h", "m") if microseconds % _UNITS[unit] == 0), "s")
    return f"{microseconds / _UNITS[unit]:.12g}{unit}"


def _whole(least: int, most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not text.strip().isdecimal() or not least <= int(text) <= most:
            raise ValueError(f"must be a whole number from {least} to {most}")
        return int(text)

    return read


def _one_of(*choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        for choice in choices:
            if choice.lower() == text.strip().lower():
                return choice
        raise ValueError(f"must be one of {', '.join(choices)}")

    return read


def _matching(pattern: str, accepted: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {accepted}")
        return text

    return read


def _popularity(text: str) -> float:
    if not re.fullmatch(r"-?0?\.\d+|0", text.strip()):
        raise ValueError("must be a number between -1 and 1, such as 0.8")
    return float(text)


def _zone(text: str) -> tzinfo:
    try:
        return ZoneInfo(text)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("must be a time zone's name, such as UTC or Europe/Paris") from None


def _encoding(text: str) -> str:
    try:
        "".encode(text)
    except (LookupError, ValueError):
        raise ValueError("must be an encoding's name, such as cp1252, latin-1 or utf-16") from None
    return text


_name = _matching(r"[A-Za-z0-9][\w.-]{0,199}", "letters, digits, dots, dashes and underscores")
_brokers = _matching(r"[^\s,/@]+:\d+(,[^\s,/@]+:\d+)*", "HOST:PORT, or several with commas between")
_redis_url = _matching(
    r"(rediss?(\+sentinel)?|unix)://\S+",
    "a URL that starts with redis://, rediss://, unix:// or redis+sentinel://",
)


def _setting(default: Value, read: Callable[[str], Any], meaning: str, *, secret: bool = False) -> Value:
    return field(default=default, repr=not secret, metadata={"read": read, "help": meaning})


@dataclass(frozen=True)
class Rules:
    """How items are predicted, settled and listed. Durations are in microseconds."""

    early_votes: int = _setting(5, _whole(1, 10**6), "voters needed for the first prediction")
    min_votes: int = _setting(8, _whole(1, 10**6), "voters needed for an item to have a popularity and to teach")
    horizon: int = _setting(7 * DAY, duration, "how long an item collects votes")
    popular: float = _setting(0.8, _popularity, "the popularity that counts as popular")
    like_horizon: int = _setting(30 * DAY, duration, "how long an item collects likes")
    popular_likes: int = _setting(5, _whole(1, 10**9), "likes that make an item popular")
    top: int = _setting(100, _whole(1, 1000), "the length of each list")
    rank_window: int = _setting(DAY, duration, "how long an item stays listed after its first prediction")
    model: str = _setting("forecast", _one_of(*MODELS), f"what orders the lists of votes: {', '.join(MODELS)}")
    like_model: str = _setting("forecast", _one_of(*LIKE_MODELS), "what orders the lists of likes")
    timezone: tzinfo | None = _setting(None, _zone, "the zone of times that give none")


# Stored state was built under these, and cannot be continued under other values.
BOUND_RULES = ("early_votes", "min_votes", "horizon", "popular", "like_horizon", "popular_likes")


@dataclass(frozen=True)
class Reading:
    """How the text of a site's own files and topics is read."""

    encoding: str = _setting("utf-8", _encoding, "the encoding of text files")
    date_order: str | None = _setting(None, _one_of("dmy", "mdy"), "dmy or mdy: how to read a date such as 01/02/2024")


@dataclass(frozen=True)
class Services:
    """Where Kafka and Redis are, and the names used in them."""

    name: str = _setting("streamproc", _name, "names the topics, the consumer group and the Redis keys")
    kafka: str = _setting("localhost:9092", _brokers, "Kafka brokers, as HOST:PORT")
    redis: str = _setting("redis://localhost:6379", _redis_url, "the URL of Redis", secret=True)
    kafka_security: str = _setting(
        "PLAINTEXT", _one_of("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"), "PLAINTEXT, SSL or SASL_ and either"
    )
    kafka_mechanism: str = _setting(
        "PLAIN", _one_of("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"), "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512"
    )
    kafka_username: str | None = _setting(None, str, "the SASL user")
    kafka_password: str | None = _setting(None, str, "the SASL password; best given in the environment", secret=True)
    kafka_ca: str | None = _setting(None, str, "a file of certificates to trust, in place of the system's")
    kafka_cert: str | None = _setting(None, str, "a file with this client's certificate")
    kafka_key: str | None = _setting(None, str, "a file with this client's private key")
    partitions: int = _setting(8, _whole(1, 1024), "partitions of a votes topic that has to be created")
    votes_topic: str | None = _setting(None, _name, "in place of NAME.votes")
    likes_topic: str | None = _setting(None, _name, "in place of NAME.likes")
    activity_topic: str | None = _setting(None, _name, "in place of NAME.activity")
    predictions_topic: str | None = _setting(None, _name, "in place of NAME.predictions")
    rankings_topic: str | None = _setting(None, _name, "in place of NAME.rankings")
    rejected_topic: str | None = _setting(None, _name, "in place of NAME.rejected")

    def topic(self, role: str) -> str:
        """The topic for votes, likes, activity, predictions, rankings or rejected."""
        return getattr(self, f"{role}_topic") or f"{self.name}.{role}"


@dataclass(frozen=True)
class Timing:
    """How long a worker waits for others. Durations are in microseconds."""

    in_flight: int = _setting(3 * SECOND, duration, "how long an event may take to reach Kafka after a later one")
    session_timeout: int = _setting(6 * SECOND, duration, "how long a silent worker keeps its shards")


_token = _matching(r"[!-~]{16,512}", "16 to 512 ASCII characters with no spaces, as from `openssl rand -hex 24`")
_hosts = _matching(r"[\w.:\[\]-]+(,[\w.:\[\]-]+)*", "HOST or HOST:PORT as browsers give it, with commas between")
_item_url = _matching(r"https?://[^\s/{}]+/\S*\{item\}\S*", "a web address with {item} after its host")


@dataclass(frozen=True)
class Serving:
    """Where the dashboard and the HTTP API listen, and whom they let in."""

    host: str = _setting("127.0.0.1", _matching(r"\S+", "an address"), "any address but loopback needs a token")
    port: int = _setting(8080, _whole(0, 65535), "the port to listen on")
    token: str | None = _setting(
        None, _token, "lets its bearer read and send events; best given in the environment", secret=True
    )
    read_token: str | None = _setting(None, _token, "lets its bearer only read", secret=True)
    allowed_hosts: str | None = _setting(None, _hosts, "the public names of a proxy in front of this server")
    max_connections: int = _setting(2048, _whole(4, 10**6), "open connections; three quarters may be event streams")
    max_items: int = _setting(200_000, _whole(1, 10**8), "open items whose predictions are kept in memory")
    item_url: str | None = _setting(None, _item_url, "links items to your site, as in https://example.com/p/{item}")


@dataclass(frozen=True)
class Monitoring:
    """Where a worker serves /healthz, /readyz and /metrics."""

    port: int | None = _setting(None, _whole(1, 65535), "serve /healthz, /readyz and /metrics on this port")
    host: str = _setting("127.0.0.1", str, "the address to listen on")
