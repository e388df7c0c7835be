"""The rules in plain Python, with no thought for speed, for the engine to be held against. Times are milliseconds."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import inf

import numpy as np

SIGNALS = ("votes", "likes")


@dataclass
class Contest:
    ballots: dict = field(default_factory=dict)  # by voter: time and value
    revisions: dict = field(default_factory=dict)  # the time of each
    listed_from: int | None = None


@dataclass
class Item:
    name: str
    opened: int
    contests: dict = field(default_factory=lambda: {signal: Contest() for signal in SIGNALS})  # the open ones
    details: dict = field(default_factory=dict)
    stamps: dict = field(default_factory=dict)  # of the post that gave each detail
    posted: dict = field(default_factory=dict)  # the earliest that each voter gave
    past_voters: set = field(default_factory=set)
    has_post: bool = False
    dated: bool = False
    final: bool = False  # it can never open afresh
    unconfirmed: bool = False


def _wins(ts, value, held):
    return held is None or (ts, -value) > (held[0], -held[1])


class Reference:
    """Takes events in the order given."""

    def __init__(self, rules, log):
        self.rules, self.horizons = rules, {"votes": rules.horizon // 1000, "likes": rules.like_horizon // 1000}
        self.now, self.late, self.records, self.seen = -inf, 0, [], set()
        self.items, self.deleted, self.hides, self.bans = {}, set(), {}, defaultdict(dict)
        self.forgotten, self.evidence, self.predicted = {}, defaultdict(list), []
        for event in log:
            self.apply(event)

    def apply(self, event):
        self.advance(event["ts"])
        self.seen.add(event["type"])
        if event["type"] not in ("follow", "checkin"):
            getattr(self, "_" + event["type"])({name: value for name, value in event.items() if value is not None})
        for item in self.items.values():
            for signal, contest in item.contests.items():
                if contest.listed_from is None and self._may_be_listed(item, signal):
                    contest.listed_from = self.now

    def advance(self, ts=inf):
        self.now = max(self.now, ts)
        due = [
            (self._ends(item, signal), item.name, signal) for item in self.items.values() for signal in item.contests
        ]
        for ends, name, signal in sorted(due):
            if ends <= self.now:
                self._settle(self.items[name], signal)
        for item in [item for item in self.items.values() if not (item.contests or item.final)]:
            if len(item.past_voters) <= 1:
                del self.items[item.name]
        return self

    def _ends(self, item, signal):
        return item.opened + self.horizons[signal]

    def _is_void(self, user, ts):
        """Whether a ban came after this time, or was in force at it."""
        changes = sorted(self.bans.get(user, {}).items())
        return any(value for at, value in changes if at > ts) or [0, *(value for at, value in changes if at <= ts)][-1]

    def _standing(self, item, signal):
        ballots = item.contests[signal].ballots.items()
        counted = ((voter, ballot) for voter, ballot in ballots if voter != item.details.get("author"))
        return {voter: (ts, value) for voter, (ts, value) in counted if not (value and self._is_void(voter, ts))}

    def _tally(self, item, signal):
        values = [value for _, value in self._standing(item, signal).values()]
        return values.count(1), values.count(-1)

    def _record(self, kind, item, signal, which, ts):
        tally = (0, 0) if kind == "withdrawal" else self._tally(item, signal)
        self.records.append((kind, signal, item.name, which, tally, item.details.get("venue"), ts))

    def _settle(self, item, signal):
        up, down = self._tally(item, signal)
        if signal == "votes" and up + down >= self.rules.min_votes:
            for user, (ts, value) in self._standing(item, signal).items():
                if value and ts > self.forgotten.get(user, -inf):
                    self.evidence[user].append(value * (up - down or 0.01) / (up + down + 1))
        self._end(item, signal, "outcome", None, self._ends(item, signal))

    def _end(self, item, signal, kind, reason, ts):
        if item.contests[signal].revisions:
            self._record(kind, item, signal, reason, ts)
        item.past_voters |= self._standing(item, signal).keys()
        item.final |= bool(item.details.get("private") or self._is_hidden(item))
        del item.contests[signal]

    def _revise(self, item, signal, revision, ts):
        if revision not in item.contests[signal].revisions:
            if not any(item is other for other in self.predicted):
                self.predicted.append(item)
            item.contests[signal].revisions[revision], item.final = ts, True
            self._record("prediction", item, signal, revision, ts)

    def _revise_if_due(self, item, signal, ts):
        standing = sum(self._tally(item, signal))
        for revision in range(20):
            if signal == "votes" and standing == self.rules.early_votes * 2**revision:
                self._revise(item, signal, revision, ts)
            if signal == "likes" and item.contests[signal].revisions and standing == 2**revision:
                self._revise(item, signal, revision + 1, ts)

    def _move(self, item, opened):
        item.opened = opened
        for signal, contest in list(item.contests.items()):
            if self._ends(item, signal) <= self.now:
                self._end(item, signal, "withdrawal", "expired", self.now)
            contest.ballots = {
                who: held
                for who, held in contest.ballots.items()
                if held[0] > opened - self.horizons[signal] or type(who) is object
            }

    def _afresh(self, item, opened):
        self._move(item, opened)
        if not any(contest.ballots for contest in item.contests.values()):
            item.details = {}
        item.contests = {signal: item.contests.get(signal, Contest()) for signal in SIGNALS}
        item.past_voters, item.posted, item.dated, item.unconfirmed = set(), {}, False, False

    def _describe(self, item, event):
        stamp = (event["ts"], event.get("private", False))
        for name in event.keys() & {"author", "venue", "category", "private"}:
            if event["type"] != "post" or name == "author":
                item.details.setdefault(name, event[name])
            elif stamp >= item.stamps.get(name, stamp):
                item.details[name], item.stamps[name] = event[name], stamp

    def _post(self, event):
        if event["item"] in self.deleted:
            return
        opened = event.get("posted", event["ts"])
        item = self.items.setdefault(event["item"], Item(event["item"], opened))
        if not item.final and len(item.contests) < len(SIGNALS):
            self._afresh(item, opened)
        self._describe(item, event)
        if item.contests and not item.has_post:
            item.has_post = item.dated = item.final = True
            self._move(item, opened)
            if "likes" in item.contests and "like" in self.seen:
                self._revise(item, "likes", 0, event["ts"])

    def _vote(self, event):
        signal, name, ts, user = event["type"] + "s", event["item"], event["ts"], event.get("user")
        voter, is_ignored, horizon = (
            user or (("id", event["id"]) if "id" in event else object()),
            self._is_void(user, ts),
            self.horizons[signal],
        )
        opened = ts if is_ignored else event.get("posted", ts)
        is_fresh = min(ts, opened) + horizon > self.now
        if name in self.deleted or not (name in self.items or is_fresh):
            self.late += 1
            return
        item = self.items.setdefault(name, Item(name, opened, unconfirmed=is_ignored))
        if item.contests and not (item.has_post or is_ignored):
            voters = item.past_voters.union(*(self._standing(item, running) for running in item.contests))
            if is_fresh and (item.unconfirmed if signal in item.contests else not item.final and len(voters) <= 1):
                self._afresh(item, opened)
            if "posted" in event:
                item.posted[voter] = min(item.posted.get(voter, inf), opened)
                item.dated |= len(item.posted) > 1 or opened == item.opened or ts < opened + self.horizons["votes"]
                self._move(item, min([item.opened, *sorted(item.posted.values())[1:]]))
        if signal not in item.contests or ts <= item.opened - horizon:
            self.late += 1
            return
        if not is_ignored:
            self._describe(item, event)
        before, ballots = self._tally(item, signal), item.contests[signal].ballots
        if voter != item.details.get("author") and _wins(ts, event["value"], ballots.get(voter)):
            ballots[voter] = ts, event["value"]
        if not is_ignored or before != self._tally(item, signal):
            self._revise_if_due(item, signal, ts)

    _like = _vote

    def _delete(self, event):
        self.deleted.add(event["item"])
        if item := self.items.get(event["item"]):
            for signal in list(item.contests):
                self._end(item, signal, "withdrawal", "deleted", event["ts"])

    def _hide(self, event):
        if _wins(event["ts"], event["value"], self.hides.get(event["item"])):
            self.hides[event["item"]] = event["ts"], event["value"]

    def _ban(self, event):
        user, ts = event["user"], event["ts"]
        before = [(item, signal, self._tally(item, signal)) for item in self.items.values() for signal in item.contests]
        self.bans[user][ts] = min(self.bans[user].get(ts, 1), event["value"])
        for item, signal, tally in before:
            if sum(self._tally(item, signal)) > sum(tally):
                item.unconfirmed = False
                self._revise_if_due(item, signal, max(ts, item.contests[signal].ballots[user][0]))

    def _forget(self, event):
        if event["ts"] > self.forgotten.get(event["user"], -inf):
            self.forgotten[event["user"]] = event["ts"]
            self.evidence.pop(event["user"], None)

    def _is_hidden(self, item):
        return self.hides.get(item.name, (0, 0))[1]

    def _may_be_listed(self, item, signal):
        if (
            not item.contests[signal].revisions
            or self._is_hidden(item)
            or self._is_void(item.details.get("author"), inf)
        ):
            return False
        dated = [recent.dated for recent in self.predicted[-100:]]
        may_be_old = not item.dated and sum(dated) >= max(10, len(dated) / 2)
        return not may_be_old and (signal == "likes" or sum(self._tally(item, signal)) >= self.rules.early_votes)

    def lists(self):
        """The set of items on each list, by signal, venue and category."""
        lists = defaultdict(set)
        for item in self.items.values():
            venue, category, private = map(item.details.get, ("venue", "category", "private"))
            names = ([(venue, None)] if venue else []) + ([] if private else [(None, None), (None, category)])
            for signal, contest in item.contests.items():
                if (
                    self._may_be_listed(item, signal)
                    and contest.listed_from + self.rules.rank_window // 1000 > self.now
                ):
                    for name in names:
                        lists[signal, *name].add(item.name)
        return dict(lists)

    def profiles(self):
        """By user: pieces of evidence, both naive weights, and the pi_c of greatest likelihood."""
        found, grid = {}, np.linspace(0, 1, 1001)
        for user, pieces in self.evidence.items():
            s = np.array(pieces)
            weights = [(2 + np.maximum(side * s, 0).sum()) / (4 + len(s)) for side in (1, -1)]
            found[user] = len(s), *weights, grid[np.log1p(np.outer(2 * grid - 1, s)).sum(axis=1).argmax()]
        return found
