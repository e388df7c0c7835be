"""The rules in plain Python, with no thought for speed, for the engine to be held against. Times are milliseconds."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import inf

import numpy as np

SIGNALS = ("votes", "likes")


@dataclass
class Contest:
    ballots: dict = field(default_factory=dict)  # by user: time and value
    revisions: dict = field(default_factory=dict)  # the time of each

    def tally(self):
        values = [value for _, value in self.ballots.values()]
        return values.count(1), values.count(-1)


@dataclass
class Item:
    name: str
    opened: int
    contests: dict = field(default_factory=lambda: {signal: Contest() for signal in SIGNALS})  # the open ones
    details: dict = field(default_factory=dict)
    has_post: bool = False
    dated: bool = False
    private: bool = False


def _wins(ts, value, held):
    return held is None or (ts, -value) > (held[0], -held[1])


class Reference:
    """Takes events in the order given. A log with likes must begin with one."""

    def __init__(self, rules, log):
        self.rules, self.horizons = rules, {"votes": rules.horizon // 1000, "likes": rules.like_horizon // 1000}
        self.now, self.late, self.records, self.seen = -inf, 0, [], set()
        self.items, self.deleted, self.hides, self.bans = {}, set(), {}, {}
        self.lifted, self.forgotten, self.evidence = {}, {}, defaultdict(list)
        for event in log:
            self.apply(event)

    def apply(self, event):
        self.advance(event["ts"])
        self.seen.add(event["type"])
        if event["type"] not in ("follow", "checkin"):
            getattr(self, "_" + event["type"])({name: value for name, value in event.items() if value is not None})

    def advance(self, ts=inf):
        self.now = max(self.now, ts)
        for item in self.items.values():
            for signal in list(item.contests):
                if item.opened + self.horizons[signal] <= self.now:
                    self._settle(item, signal)
        return self

    def _record(self, kind, item, signal, which, ts):
        tally = (0, 0) if kind == "withdrawal" else item.contests[signal].tally()
        self.records.append((kind, signal, item.name, which, tally, item.details.get("venue"), ts))

    def _settle(self, item, signal):
        contest = item.contests[signal]
        up, down = contest.tally()
        if contest.revisions:
            self._record("outcome", item, signal, None, item.opened + self.horizons[signal])
        if signal == "votes" and up + down >= self.rules.min_votes:
            for user, (ts, value) in contest.ballots.items():
                if value and ts > self.forgotten.get(user, -inf):
                    self.evidence[user].append(value * (up - down or 0.01) / (up + down + 1))
        del item.contests[signal]

    def _withdraw(self, item, signal, reason, ts):
        if item.contests[signal].revisions:
            self._record("withdrawal", item, signal, reason, ts)
        del item.contests[signal]

    def _revise(self, item, signal, revision, ts):
        if revision not in item.contests[signal].revisions:
            item.contests[signal].revisions[revision] = ts
            self._record("prediction", item, signal, revision, ts)

    def _date(self, item, published):
        item.dated, item.opened = True, min(item.opened, published)
        for signal in list(item.contests):
            if item.opened + self.horizons[signal] <= self.now:
                self._withdraw(item, signal, "expired", self.now)

    def _describe(self, item, event):
        item.details = {name: event[name] for name in ("author", "venue", "category") if name in event} | item.details
        item.private |= event.get("private", False)
        self._drop(item, item.details.get("author"))

    def _drop(self, item, user):
        for contest in item.contests.values():
            if user in contest.ballots:
                contest.ballots[user] = contest.ballots[user][0], 0

    def _post(self, event):
        if event["item"] not in self.deleted:
            item = self.items.setdefault(event["item"], Item(event["item"], event["ts"]))
            self._describe(item, event)
            if not item.has_post:
                item.has_post = True
                self._date(item, event["ts"])
                if "likes" in item.contests and "like" in self.seen:
                    self._revise(item, "likes", 0, event["ts"])

    def _vote(self, event):
        signal, name, ts, user = event["type"] + "s", event["item"], event["ts"], event.get("user")
        if name in self.deleted or (name not in self.items and ts + self.horizons[signal] <= self.now):
            self.late += 1
            return
        item = self.items.setdefault(name, Item(name, event.get("posted", ts)))
        if "posted" in event and not item.has_post:
            self._date(item, event["posted"])
        if signal not in item.contests:
            self.late += 1
            return
        self._describe(item, event)
        contest, voter = item.contests[signal], user or ("id", event.get("id", object()))
        is_banned = self.bans.get(user, (0, 0))[1] or ts < self.lifted.get(user, -inf)
        counts = not is_banned and voter != item.details.get("author")
        if counts and _wins(ts, event["value"], contest.ballots.get(voter)):
            contest.ballots[voter] = ts, event["value"]
        for revision in range(20):
            if signal == "votes" and sum(contest.tally()) == self.rules.early_votes * 2**revision:
                self._revise(item, signal, revision, ts)
            if signal == "likes" and contest.revisions and sum(contest.tally()) == 2**revision:
                self._revise(item, signal, revision + 1, ts)

    _like = _vote

    def _delete(self, event):
        self.deleted.add(event["item"])
        if item := self.items.get(event["item"]):
            for signal in list(item.contests):
                self._withdraw(item, signal, "deleted", event["ts"])

    def _hide(self, event):
        if _wins(event["ts"], event["value"], self.hides.get(event["item"])):
            self.hides[event["item"]] = event["ts"], event["value"]

    def _ban(self, event):
        user, held = event["user"], self.bans.get(event["user"])
        if _wins(event["ts"], event["value"], held):
            self.bans[user] = event["ts"], event["value"]
            if event["value"]:
                for item in self.items.values():
                    self._drop(item, user)
            elif held and held[1]:
                self.lifted[user] = event["ts"]

    def _forget(self, event):
        if event["ts"] > self.forgotten.get(event["user"], -inf):
            self.forgotten[event["user"]] = event["ts"]
            self.evidence.pop(event["user"], None)

    def lists(self):
        """The set of items on each list, by signal, venue and category."""
        lists = defaultdict(set)
        for item in self.items.values():
            if self.hides.get(item.name, (0, 0))[1] or ("post" in self.seen and not item.dated):
                continue
            venue, category = item.details.get("venue"), item.details.get("category")
            names = ([(venue, None)] if venue else []) + ([] if item.private else [(None, None), (None, category)])
            for signal, contest in item.contests.items():
                is_recent = contest.revisions.get(0, -inf) + self.rules.rank_window // 1000 > self.now
                if is_recent and (signal == "likes" or sum(contest.tally()) >= self.rules.early_votes):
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
