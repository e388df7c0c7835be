"""Events written briefly, random logs of every type, and an engine's reading of them. Times are minutes from START."""

import random
from dataclasses import replace

import msgspec
import pytest

from streamproc.engine import Engine
from streamproc.events.times import MINUTE
from streamproc.settings import Rules
from tests.like_logs import START, table

RULES = Rules(
    early_votes=2,
    min_votes=3,
    horizon=100 * MINUTE,
    like_horizon=200 * MINUTE,
    popular_likes=2,
    rank_window=50 * MINUTE,
)


def at(minute):
    return START + round(minute * 60_000)


def event(kind, minute, posted=None, **fields):
    return {"type": kind, "ts": at(minute), **fields} | ({} if posted is None else {"posted": at(posted)})


def vote(minute, user, value=1, item="a", **fields):
    return event("vote", minute, user=user, item=item, value=value, **fields)


def votes(minute, signs, item="a", first=0, **fields):
    """One vote for each + or -, from users u0, u1 and so on."""
    return [vote(minute, f"u{user}", int(sign + "1"), item, **fields) for user, sign in enumerate(signs, first)]


def like(minute, user, value=1, item="a", **fields):
    return event("like", minute, user=user, item=item, value=value, **fields)


def post(minute, item="a", **fields):
    return event("post", minute, item=item, **fields)


def delete(minute, item="a"):
    return event("delete", minute, item=item)


def hide(minute, value=1, item="a"):
    return event("hide", minute, item=item, value=value)


def ban(minute, user, value=1):
    return event("ban", minute, user=user, value=value)


def forget(minute, user):
    return event("forget", minute, user=user)


def tick(minute):
    """An event that only moves stream time."""
    return hide(minute, 0, "elsewhere")


FIRST_LIKE = like(0, "pioneer", item="elsewhere")
_KINDS = {"vote": 60, "post": 6, "delete": 0.7, "hide": 2, "ban": 2, "forget": 0.5}
_LIKE_KINDS = {"like": 30, "follow": 2, "checkin": 2}


def random_case(seed, *, likes=None, disorder=0, size=600, repeatable=False):
    """Rules and a log. Users, items, venues and likes' ids share their names, and many times are equal.

    One event in five is up to `disorder` minutes behind. In a `repeatable` log every like has a user or an id.
    """
    pick = random.Random(seed)
    rules = replace(
        RULES,
        early_votes=pick.choice([1, 2, 3, 5]),
        min_votes=pick.choice([1, 3, 4]),
        like_horizon=pick.choice([60, 100, 200]) * MINUTE,
    )
    likes = seed % 2 if likes is None else likes
    kinds, log, now = _KINDS | (_LIKE_KINDS if likes else {}), [FIRST_LIKE] if likes else [], 0

    def name(count):
        return str(pick.randrange(count))

    def sometimes(chance, **fields):
        return {field: value for field, value in fields.items() if pick.random() < chance}

    def details(chance):
        named = sometimes(chance, author=name(14), venue=name(3), category=name(2))
        return named | sometimes(chance / 3, private=pick.random() < 0.5)

    for _ in range(size):
        now += pick.choice([0, 0, 1, 2])
        minute = now - (pick.randint(0, disorder) if pick.random() < 0.2 else 0)
        kind, user = pick.choices(list(kinds), list(kinds.values()))[0], name(14)
        item = str(now // 15 + 1 - int(pick.expovariate(0.3)))
        posted = sometimes(0.03, posted=minute - pick.choice([0, 5, 30, 90, 150]))
        anonymous = {"user": None, "id": name(14) if repeatable or pick.random() < 0.5 else None}
        fields = {
            "vote": {"user": user, "item": item, "value": pick.choice([1, 1, 1, -1, -1, 0])} | details(0.04) | posted,
            "like": {"user": user, "item": item, "value": pick.choice([1, 1, 1, 0])} | posted,
            "post": {"item": item, "text": "Good " * pick.randrange(3)} | details(0.7) | posted,
            "delete": {"item": item},
            "hide": {"item": item, "value": pick.randrange(2)},
            "ban": {"user": name(4), "value": pick.randrange(2)},
            "forget": {"user": user},
            "follow": {"user": user, "followee": name(14), "value": pick.randrange(2)},
            "checkin": {"user": user, "venue": name(3)},
        }[kind]
        log.append(event(kind, minute, **fields | (anonymous if kind == "like" and pick.random() < 0.3 else {})))
    return rules, log


def untied(log):
    """The log with no two times equal."""
    return [
        held | {name: held[name] + place for name in ("ts", "posted") if name in held} for place, held in enumerate(log)
    ]


def crowded_log(items=3000, crowd=40_000):
    """Many items open at once, each with a vote and a like from a user who is then banned, and one huge item."""
    log = [FIRST_LIKE]
    for item in range(items):
        name = f"item {item}"
        log += [post(1, name, author=f"author {item}", venue=f"venue {item}"), hide(1, item % 2, name)]
        log += [vote(1, "spammer", -1, name), like(1, "spammer", item=name), *votes(1, "++-", name, item)]
    log += [*votes(2, "+++-" * (crowd // 4), "huge"), ban(3, "spammer")]
    log += [ban(4, f"idle {user}") for user in range(items // 2)]
    log += [forget(5, f"u{user}") for user in range(0, items, 2)]
    return log + [delete(6, f"item {item}") for item in range(0, items, 2)]


def batches(log, size):
    return [log[start : start + size] for start in range(0, len(log), size)]


def brief(record):
    """What the rules alone decide of a record: kind, signal, item, revision or reason, tally, venue and time."""
    tally = (record.likes, 0) if hasattr(record, "likes") else (getattr(record, "up", 0), getattr(record, "down", 0))
    which = getattr(record, "revision", getattr(record, "reason", None))
    return record.kind, record.signal, record.item, which, tally, record.venue, record.ts


def alike(value):
    """Equal to the same records, or lists of them, even if their fractions were summed in another order."""
    value = msgspec.to_builtins(value)
    if isinstance(value, dict):
        return {name: alike(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(alike, value))
    return pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


class Replay:
    """An engine that has been given a log in the order written, and its records so far."""

    def __init__(self, *log, rules=RULES, batch=10**9, secret=bytes(16), **changed):
        self.engine, self.records = Engine(replace(rules, **changed), secret), []
        for part in batches(log, batch):
            self.apply(*part)

    def apply(self, *log):
        self.records += self.engine.apply(table(log))
        return self

    def finish(self):
        self.records += self.engine.finish()
        return self

    def story(self, item="a", signal="votes"):
        """An item's records, as (revision, up, down), ("outcome", up, down) or the reason for a withdrawal."""
        own = [brief(record) for record in self.records if (record.item, record.signal) == (item, signal)]
        return [
            which if kind == "withdrawal" else (kind if which is None else which, *tally)
            for kind, _, _, which, tally, _, _ in own
        ]

    def tally(self, item="a", signal="votes"):
        """Settle everything, and give the item's final up and down."""
        ending, *tally = self.finish().story(item, signal)[-1]
        assert ending == "outcome"
        return tuple(tally)

    def lists(self, signal="votes"):
        """The items on each list, by venue and category."""
        found = [ranking for ranking in self.engine.rankings() if ranking.signal == signal]
        return {(ranking.venue, ranking.category): [entry.item for entry in ranking.items] for ranking in found}

    def listed(self, signal="votes"):
        return self.lists(signal).get((None, None), [])

    def profiles(self):
        return {profile.user: profile for profile in self.engine.profiles()}

    def evidence(self):
        return {user: profile.votes for user, profile in self.profiles().items()}

    @property
    def late(self):
        return self.engine.counts().late
