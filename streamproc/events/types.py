"""The events that a site sends. Unknown fields are ignored, and a null field is an absent one.

These classes are the one list of event fields. Tables, mappings and schemas are all derived from them.
"""

from typing import Annotated, Literal, TypeAlias, get_args

from msgspec import Meta, Struct

MAX_ID_BYTES = 512
MAX_MESSAGE_BYTES = 1 << 20
MAX_DIMENSIONS = 4096

Id: TypeAlias = Annotated[str, Meta(min_length=1, max_length=MAX_ID_BYTES)] | int
Time: TypeAlias = int | float | str
Switch: TypeAlias = Literal[0, 1] | None
Vector: TypeAlias = Annotated[list[float], Meta(max_length=MAX_DIMENSIONS, description="What the text means.")]
Position: TypeAlias = Annotated[
    int, Meta(ge=1, le=2**63 - 1, description="A change's place in its database's log. The later place wins.")
]


class _Event(Struct, tag_field="type", tag=str.lower, kw_only=True, omit_defaults=True, gc=False):
    ts: Annotated[Time, Meta(description="Epoch seconds, milliseconds or microseconds, or ISO 8601 text.")]


class Vote(_Event, kw_only=True):
    """A user votes an item up (1) or down (-1), or takes the vote back (0). `posted` is when it was published."""

    user: Id
    item: Id
    value: Literal[-1, 0, 1]
    author: Id | None = None
    venue: Id | None = None
    category: Id | None = None
    posted: Time | None = None
    private: bool | None = None
    log_position: Position | None = None
    row_created: Time | None = None


class Like(_Event, kw_only=True):
    """An item is liked, or with value 0 no longer liked. Without a user, `id` tells repeats apart."""

    item: Id
    user: Id | None = None
    id: Id | None = None
    value: Switch = None
    posted: Time | None = None
    log_position: Position | None = None
    row_created: Time | None = None


class Post(_Event, kw_only=True):
    """An item is published, or with an earlier `posted` changed. A venue is a place, community or tag."""

    item: Id
    author: Id | None = None
    venue: Id | None = None
    category: Id | None = None
    text: str | None = None
    private: bool | None = None
    posted: Time | None = None
    headline: str | None = None
    embedding: Vector | None = None
    log_position: Position | None = None


class Follow(_Event, kw_only=True):
    """A user follows another, or with value 0 stops."""

    user: Id
    followee: Id
    value: Switch = None
    log_position: Position | None = None


class Checkin(_Event, kw_only=True):
    """A user visits a venue."""

    user: Id
    venue: Id


class Delete(_Event, kw_only=True):
    """An item is removed for good."""

    item: Id


class Hide(_Event, kw_only=True):
    """An item leaves every list but still collects votes, or with value 0 is shown again."""

    item: Id
    value: Switch = None
    log_position: Position | None = None


class Ban(_Event, kw_only=True):
    """A user's votes and likes leave open items and later ones are ignored, or with value 0 the ban is lifted."""

    user: Id
    value: Switch = None
    log_position: Position | None = None


class Forget(_Event, kw_only=True):
    """A user's id and profile are erased."""

    user: Id


Event: TypeAlias = Vote | Like | Post | Delete | Hide | Follow | Checkin | Ban | Forget

# An event's kind is its place in `Event`. Kinds are stored, so a new type goes last.
EVENT_TYPES: tuple[type[Event], ...] = get_args(Event)
VOTE, LIKE, POST, DELETE, HIDE, FOLLOW, CHECKIN, BAN, FORGET = range(len(EVENT_TYPES))
