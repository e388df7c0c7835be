"""The settings of the engine and of a worker."""

import re
from dataclasses import dataclass
from datetime import tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from streamproc.events.times import DAY, SECOND
from streamproc.settings.values import duration, one_of, setting, whole_number

MODELS = ("forecast", "net", "count", "ncm", "qcm", "acm", "ccmv1", "ccmv2")
LIKE_MODELS = ("forecast", "median", "ols")


def _popularity(text: str) -> float:
    if not re.fullmatch(r"-?0?\.\d+|0", text.strip()):
        raise ValueError("must be a number between -1 and 1, such as 0.8")
    return float(text)


def _zone(text: str) -> tzinfo:
    try:
        return ZoneInfo(text)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("must be a time zone's name, such as UTC or Europe/Paris") from None


@dataclass(frozen=True)
class Rules:
    """How items are predicted, settled and listed. Durations are in microseconds."""

    early_votes: int = setting(5, whole_number(1, 10**6), "voters needed for the first prediction")
    min_votes: int = setting(8, whole_number(1, 10**6), "voters needed for an item to have a popularity and to teach")
    horizon: int = setting(7 * DAY, duration, "how long an item collects votes")
    popular: float = setting(0.8, _popularity, "the popularity that counts as popular")
    like_horizon: int = setting(30 * DAY, duration, "how long an item collects likes")
    popular_likes: int = setting(5, whole_number(1, 10**9), "likes that make an item popular")
    top: int = setting(100, whole_number(1, 1000), "the length of each list")
    rank_window: int = setting(DAY, duration, "how long an item stays listed after its first prediction")
    model: str = setting("forecast", one_of(*MODELS), f"what orders the lists of votes: {', '.join(MODELS)}")
    like_model: str = setting("forecast", one_of(*LIKE_MODELS), "what orders the lists of likes")
    text_model: str | None = setting(None, str, "an ONNX sentence model, by hub name or folder, to embed posts' text")
    timezone: tzinfo | None = setting(None, _zone, "the zone of times that give none")


# Stored state was built under these, and cannot be continued under other values.
BOUND_RULES = ("early_votes", "min_votes", "horizon", "popular", "like_horizon", "popular_likes")


@dataclass(frozen=True)
class Timing:
    """How long a worker waits for others. Durations are in microseconds."""

    in_flight: int = setting(3 * SECOND, duration, "how long an event may take to reach Kafka after a later one")
    session_timeout: int = setting(6 * SECOND, duration, "how long a silent worker keeps its shards")
