"""Which column holds which field: by --map, or else by its usual names."""

import re
import shlex
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

import msgspec

from streamproc.errors import ColumnDoubt, UsageError, suggest
from streamproc.events.types import EVENT_TYPES
from streamproc.sources.source import FIELDS, NOT, TYPES, Source, fold

# After the field's own name, each string is a tier of names. The first tier that is found wins, and two columns in
# one tier are ambiguous. Names are matched without case, spaces or punctuation.
_USUAL = {
    "type": ("eventtype", "event action kind"),
    "ts": (
        "timestamp createdat created createdon createdutc createdtime createddate createtime creationdate creationtime "
        "datecreated eventtime votedat votetime votedate likedat insertedat occurredat timestampms unixtime epoch",
        "datetime date time when",
        "published publishedat postedat posted",
        "updatedat updated modified modifiedat",
    ),
    "user": (
        "userid voter voterid personid person memberid member accountid participant participantid uid "
        "follower followerid liker likerid actor actorid",
        "username login",
    ),
    "item": (
        "itemid post postid commentid storyid articleid submissionid statementid proposalid questionid answerid "
        "entryid linkid contentid objectid targetid votableid movieid productid reviewid ideaid",
        "topicid threadid story article submission proposal statement comment",
    ),
    "value": ("vote votevalue direction votedirection updown", "votetype score rating choice dir"),
    "author": ("authorid creator creatorid owner ownerid owneruserid poster posterid createdby", "authorname"),
    "venue": (
        "venueid community communityid subreddit subredditid forum forumid board boardid channel channelid "
        "conversation conversationid place placeid",
        "tag",
    ),
    "category": ("categoryid",),
    "followee": ("followeeid followed followedid following followingid",),
    "id": ("likeid",),
    "text": ("body content commentbody commenttext", "title"),
    "posted": ("postedat",),
    "private": ("isprivate",),
}
_BANNED = ("banned", "isbanned")
_PUBLISHED = ("postedat", "posted", "publishedat", "published", "publishedon", "publishdate", "publicationdate")
_KNOWN = {*FIELDS, *" ".join(tier for tiers in _USUAL.values() for tier in tiers).split()}
_CREATED = re.compile("creat|insert", re.IGNORECASE)
WHERE, HIDE_WHEN = "where", "hide_when"  # these have their columns in a plan, as fields do


class Plan(NamedTuple):
    """How to read a table. A field with several columns is their cells joined by spaces."""

    columns: tuple[tuple[str, tuple[str, ...]], ...]  # (field, its columns)
    type: str | None  # the type of every row, if no column gives it
    user_posts: bool  # the column for `author` is the user's, so it names the authors of posts only
    drafts: bool = False  # `ts` is a time of publication, so a row without one is not yet a post
    standard: bool = False  # the rows are events in the standard form
    named: tuple[tuple[str, tuple[str, ...]], ...] = ()  # (a column as the source names it, as the table does)

    @property
    def of_users(self) -> bool:
        """Whether each row is a user, and not something that a user did."""
        return [plain_name(name) for name in dict(self.columns).get("user", ())] == ["id"]

    def paths_of(self, column: str) -> tuple[str, ...]:
        """The table's own names for a column that the source names."""
        return dict(self.named).get(column, ())


@lru_cache(maxsize=1 << 12)
def _plain_short_name(name: str) -> str:
    return re.sub(r"(?<=.)\(.*\)|[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def plain_name(name: str) -> str:
    """A column's name without case, spaces, punctuation, or a note in brackets."""
    return _plain_short_name(name[:200])


def count_known(names: Sequence[str], source: Source) -> int:
    """How many different names here are usual or mapped: a header has several, and a title or a row few."""
    return len(set(map(plain_name, names)) & (_KNOWN | set(map(plain_name, source.map.values()))))


def telling_names(source: Source) -> set[str]:
    """The plain names that can bear on this source's plans."""
    named = [column for _, column, _ in source.named_columns()]
    parts = [part for column in named for part in re.split(r"[.+]", column)]
    return {*map(plain_name, (*_KNOWN, *_BANNED, *_PUBLISHED, *named, *parts))}


def known_columns(names: Sequence[str], source: Source) -> dict[str, tuple[str, ...]]:
    """The fields that just one column could be, for showing a table that has no plan."""
    found = {
        field: [name for name in names if plain_name(name) == plain_name(column)]
        for field, column in source.map.items()
    }
    found = {field: found.get(field) or _candidates(field, names) for field in FIELDS}
    return {field: (columns[0],) for field, columns in found.items() if len(columns) == 1}


def _candidates(field: str, names: Sequence[str]) -> list[str]:
    for tier in map(str.split, (field, *_USUAL.get(field, ()))):
        if found := [name for name in names if plain_name(name) in tier]:
            return [field] if found.count(field) == 1 else found
    return []


def make_plan(names: Sequence[str], source: Source, *, open_ended: bool = False, changed: bool = False) -> Plan:
    """Match fields to columns. Raises UsageError, naming the flag that helps, if one is ambiguous or missing.

    If `open_ended`, a mapped column need not be among the names: it may be nested, or absent from this record.
    Rows that were `changed` come with the time of the change, and need none of their own.
    """
    named = {
        column: _mapped(flag, column, names, open_ended)
        for flag, column, field in source.named_columns()
        if field not in source.shared or has_column(names, column)
    }
    columns = {field: named[column] for field, column in source.map.items() if column in named}
    empty = [named[key] for key, cell in source.where.items() if not cell and key in named]
    taken = {
        part.removeprefix("payload.").removeprefix("after.") for parts in (*columns.values(), *empty) for part in parts
    }
    free = [(name, plain_name(name)) for name in names if name not in taken]
    untaken = [name for name, _ in free]
    found = {field: [] if field in columns or field in source.set else _candidates(field, untaken) for field in FIELDS}
    present = {field for field in FIELDS if found[field]} | columns.keys() | source.set.keys()
    banned, own_id = ([name for name, plain in free if plain in usual] for usual in (_BANNED, ("id",)))
    kind = fold(source.set["type"]) if "type" in source.set else None
    if "type" not in present:
        kind = "ban" if banned and not present & {"item", "value", "author"} else _guess_type(present)
    if kind == "post" and "item" not in columns and list(map(plain_name, found["item"])) != ["item"]:
        found["item"] = found["item"] + own_id
    if kind == "ban" and banned and "value" not in columns:
        found["value"], found["user"] = banned, own_id if "user" not in present else found["user"]
    published = [name for name, plain in free if plain in _PUBLISHED and not (plain == "published" and found["ts"])]
    # A draft is created long before it is published.
    if drafts := kind == "post" and bool(published) and any(map(_CREATED.search, found["ts"])):
        found["ts"] = published
    if user_posts := kind in ("post", None) and "author" not in present:
        found["author"] = found["user"] or list(columns.get("user", ()))
    if len(found["ts"]) == 2 and sorted(map(plain_name, found["ts"])) == ["date", "time"]:
        columns["ts"] = tuple(sorted(found["ts"], key=plain_name))
    if found["posted"] == found["ts"]:
        found["posted"] = []
    wanted = FIELDS if kind is None else EVENT_TYPES[TYPES.index(kind)].__struct_fields__
    for field in wanted:
        if found[field] and field not in columns and field not in source.set:
            if len(found[field]) > 1 or names.count(found[field][0]) > 1:
                choices = " and ".join(f"`{name}`" for name in found[field])
                remedy = f"Choose one with --map {field}=COLUMN"
                remedy += ", and if the rows are of two sorts, choose those with --where" * (field == "item")
                raise UsageError(ColumnDoubt(f"{choices} could each be `{field}`. {remedy}"))
            columns[field] = (found[field][0],)
    for field in ("ts",) if kind is None else required_fields(TYPES.index(kind)):
        if field not in columns and field not in source.set and not (changed and field == "ts"):
            raise UsageError(f"no column was recognised as `{field}`. {_how_to_map(field, names, columns)}")
    read = [(field, columns[field]) for field in wanted if field in columns]
    for key, chosen in ((WHERE, [key.removesuffix(NOT) for key in source.where]), (HIDE_WHEN, source.hide_when)):
        if parts := tuple(part for column in chosen for part in named.get(column, ())):
            read.append((key, parts))
    return Plan(tuple(read), kind, user_posts, drafts, named=tuple(named.items()))


def required_fields(kind: int) -> list[str]:
    """The fields that an event of this kind must have."""
    event_type = EVENT_TYPES[kind]
    return [field.name for field in msgspec.structs.fields(event_type) if field.required]


def _mapped(flag: str, column: str, names: Sequence[str], open_ended: bool) -> tuple[str, ...]:
    found = [name for name in names if name == column] or [n for n in names if plain_name(n) == plain_name(column)]
    if len(found) > 1:
        raise UsageError(f"{flag} fits several columns. Rename one, or spell it exactly")
    if not found and "+" in column:
        return tuple(name for part in column.split("+") for name in _mapped(flag, part.strip(), names, open_ended))
    if not found and not open_ended:
        raise no_such_column(flag, column, names)
    return (found[0] if found else column,)


def has_column(names: Iterable[str], column: str) -> bool:
    """Whether a mapped column, or the start of its path or of its sum, is among the names."""
    return not {plain_name(column), plain_name(re.split(r"[.+]", column)[0])}.isdisjoint(map(plain_name, names))


def no_such_column(flag: str, column: str, names: Sequence[str]) -> UsageError:
    """The error for a mapping that names nothing."""
    return UsageError(f"there is no column `{column}` for {flag}. {suggest(column, names)}")


def _guess_type(present: set[str]) -> str:
    if "text" in present and not {"user", "item"} <= present and present & {"item", "id"}:
        return "post"
    if "followee" in present and "item" not in present:
        return "follow"
    if "value" in present:
        return "vote"
    if "author" in present and "user" not in present:
        return "post"
    raise UsageError(
        "no column was recognised as the vote or the type. Name the vote's with --map value=COLUMN, "
        "or say what every row is, as in --set type=like"
    )


def _how_to_map(field: str, names: Sequence[str], columns: dict[str, tuple[str, ...]]) -> str:
    unused = [name for name in names if name.strip() and (name,) not in columns.values()]
    usual = " ".join((field, *_USUAL.get(field, ()))).split()
    for name in unused:
        if get_close_matches(plain_name(name), usual, 1, 0.8):
            return f"Did you mean --map {field}={shlex.quote(name)}?"
    return f"Name it with --map {field}=COLUMN. Unused: {', '.join(name[:40] for name in unused[:30]) or 'none'}"
