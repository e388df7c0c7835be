"""The records that come out. Times are epoch milliseconds of event time, and no record names a voter."""

from typing import Literal, TypeAlias

from msgspec import UNSET, Struct, UnsetType

Signal: TypeAlias = Literal["votes", "likes"]


class _Record(Struct, kw_only=True, gc=False):
    v: Literal[1] = 1


class VoteModels(Struct, gc=False):
    """The score of each plain model. `count` is the popularity of the votes so far."""

    count: float
    ncm: float
    qcm: float
    acm: float
    ccmv1: float
    ccmv2: float


class Reasons(Struct, gc=False):
    """What each kind of evidence adds to the score. The five add up to it."""

    base: float
    tally: float
    voters: float
    author: float
    venue: float


class VotePrediction(_Record, kw_only=True):
    """A forecast of an item's final popularity, with its central 80% interval."""

    kind: Literal["prediction"] = "prediction"
    id: str
    signal: Literal["votes"] = "votes"
    item: str
    venue: str | None
    category: str | None = None
    private: bool = False
    ts: int
    revision: int
    up: int
    down: int
    score: float
    p_popular: float
    interval: tuple[float, float]
    expected_votes: float
    reasons: Reasons
    models: VoteModels


class VoteOutcome(_Record, kw_only=True):
    """How a predicted item ended. `popularity` is null if it had too few votes."""

    kind: Literal["outcome"] = "outcome"
    id: str
    signal: Literal["votes"] = "votes"
    item: str
    venue: str | None
    category: str | None = None
    private: bool = False
    ts: int
    up: int
    down: int
    popularity: float | None


class LikeModels(Struct, gc=False):
    """The score of each plain model."""

    median: float
    ols: float


class LikeReasons(Struct, gc=False):
    """What each kind of evidence adds to the expected likes. The five add up to the score."""

    base: float
    tally: float
    author: float
    venue: float
    text: float


class LikePrediction(_Record, kw_only=True):
    """A forecast of an item's final number of likes, and of whether that will make it popular."""

    kind: Literal["prediction"] = "prediction"
    id: str
    signal: Literal["likes"] = "likes"
    item: str
    venue: str | None
    category: str | None = None
    private: bool = False
    ts: int
    revision: int
    likes: int
    score: float
    p_popular: float
    level: Literal["low", "high"]
    interval: tuple[float, float] | None = None  # the central 80% of the final likes
    reasons: LikeReasons | None = None
    models: LikeModels


class LikeOutcome(_Record, kw_only=True):
    """How many likes a predicted item ended with."""

    kind: Literal["outcome"] = "outcome"
    id: str
    signal: Literal["likes"] = "likes"
    item: str
    venue: str | None
    category: str | None = None
    private: bool = False
    ts: int
    likes: int
    popular: bool


class Withdrawal(_Record, kw_only=True):
    """A predicted item will have no outcome: it was deleted, or turned out to be past its horizon."""

    kind: Literal["withdrawal"] = "withdrawal"
    id: str
    signal: Signal
    item: str
    venue: str | None
    category: str | None = None
    private: bool = False
    ts: int
    reason: Literal["deleted", "expired"]


ItemRecord: TypeAlias = VotePrediction | VoteOutcome | LikePrediction | LikeOutcome | Withdrawal


class _Score(_Record, kw_only=True):
    kind: Literal["score"] = "score"
    item: str
    venue: str | None
    category: str | None
    private: bool
    headline: str | None
    opened: int
    ts: int
    version: int
    state: Literal["open", "settled", "withdrawn"]
    unlisted: Literal["hidden", "author banned", "undated", "deleted"] | None
    score: float | None
    p_popular: float | None
    interval: tuple[float, float] | None
    rising: float | None


class VoteScore(_Score, kw_only=True):
    """An item's votes and forecast as they stand. Keep the highest `version`. `rising` is the recent gain in `net`."""

    signal: Literal["votes"] = "votes"
    up: int
    down: int
    expected_votes: float | None
    net: float | None
    reasons: Reasons | None


class LikeScore(_Score, kw_only=True):
    """An item's likes and forecast as they stand. Keep the highest `version`. `rising` is the score's recent gain."""

    signal: Literal["likes"] = "likes"
    likes: int
    reasons: LikeReasons | None


Score: TypeAlias = VoteScore | LikeScore
NULL_ONCE_ENDED = frozenset({"headline", "p_popular", "interval", "rising", "reasons", "expected_votes", "net"})


class Ranked(Struct, gc=False):
    """One place on a list."""

    rank: int
    item: str
    score: float


class Ranking(_Record, kw_only=True):
    """The whole of one list. With neither a venue nor a category, it is the site's."""

    kind: Literal["ranking"] = "ranking"
    signal: Signal
    venue: str | None
    category: str | None
    ts: int
    model: str = "forecast"  # what the scores are
    items: list[Ranked]


class Rejection(_Record, kw_only=True):
    """A bad event: why, its first 4 KiB, and its place in a topic or a file."""

    kind: Literal["rejection"] = "rejection"
    reason: str
    raw: str
    topic: str | UnsetType = UNSET
    partition: int | UnsetType = UNSET
    offset: int | UnsetType = UNSET
    file: str | UnsetType = UNSET
    line: int | UnsetType = UNSET


class Profile(Struct, gc=False):
    """What settled items have shown of one voter. `votes` counts the pieces of evidence."""

    user: str
    votes: int
    conformer_weight: float
    maverick_weight: float
    pi_conformer: float


class AuthorRecord(Struct, gc=False):
    """How a user's own items have done. Voted items count from their first prediction, and posts from their posting."""

    voted_items: int
    mean_popularity: float | None
    posts: int
    mean_likes: float | None


class User(Struct, gc=False):
    """What is known of one user. Either part is null if there is nothing to tell."""

    user: str
    profile: Profile | None
    author: AuthorRecord | None
