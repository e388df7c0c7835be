"""Logs to test with, and comparing what workers made of one with its replay."""

import gzip
import json
from pathlib import Path

import pytest

from streamproc.logs.simulate import Simulation, Site

DAY = 86_400_000
SHARED = Path(__file__).parents[3] / "shared"


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def simulated(events=6000, seed=1, **site):
    """The events of a simulated site that ended in the past."""
    return [json.loads(line) for batch in Simulation(Site(events, seed, **site)).batches() for line in batch.lines]


def real(name):
    """The events of a public site's log. They are not part of the repository."""
    if not (path := SHARED / "logs" / f"{name}.jsonl.gz").exists():
        pytest.skip(f"{path} is absent")
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def by_item(event):
    return str(event.get("item", event.get("user")))


def closed(events, days=100):
    """The events, and then a vote so much later that every item settles. The log then has one right result."""
    return [*events, vote("closer", "closing", max(event["ts"] for event in events) + days * DAY)]


def vote(user, item, ts, value=1, **more):
    return {"type": "vote", "user": user, "item": item, "value": value, "ts": ts, **more}


class Results:
    """`tallies` are the counts in each prediction, and `endings` the outcomes and withdrawals, both by id."""

    def __init__(self, records, profiles, rankings, status=None, *, rescored=False, scores=()):
        self.scores = self.latest_of(scores)
        self.records, self.status, self.by_id = records, status, {}
        for record in records:
            assert self.by_id.setdefault(record["id"], record) == record or rescored, "A repeat differs"
        self.tallies, self.endings = {}, {}
        for record in records:
            if record["kind"] == "prediction":
                self.tallies[record["id"]] = tuple(record.get(count) for count in ("up", "down", "likes"))
            else:
                assert self.endings.setdefault(record["id"], record) == record, "A repeated ending differs"
        self.profiles = {profile["user"]: profile for profile in profiles}
        self.lists = self.lists_of(rankings)

    @staticmethod
    def lists_of(rankings):
        return {(r["signal"], r["venue"], r["category"]): [place["item"] for place in r["items"]] for r in rankings}

    @staticmethod
    def latest_of(scores):
        return {(score["signal"], score["item"]): score for score in sorted(scores, key=lambda score: score["version"])}

    def differing_scores(self, found):
        """Where score records or rows differ from this replay's open items and endings, in state or tally."""

        def facts(record, state=None):
            state = state or record["state"]
            counts = [record.get(name) for name in ("up", "down", "likes")] if state != "withdrawn" else []
            return state, *counts, record["venue"], record.get("unlisted") if state == "open" else None

        expected = {key: facts(score) for key, score in self.scores.items()}
        for ending in self.endings.values():
            expected[ending["signal"], ending["item"]] = facts(
                ending, "settled" if ending["kind"] == "outcome" else "withdrawn"
            )
        found = {key: facts(score) for key, score in found.items() if key in expected or score["state"] == "open"}
        return {
            key: (found.get(key), expected.get(key)) for key in found | expected if found.get(key) != expected.get(key)
        }

    def assert_same(self, replayed, *, tallies=True):
        """Scores may differ from a replay's. So may `tallies`, if an item's votes were on several partitions."""
        assert replayed.endings, "The log settles nothing"
        assert self.endings == replayed.endings
        if tallies:
            assert self.tallies == replayed.tallies
        self.assert_same_profiles(replayed)

    def assert_same_profiles(self, replayed):
        assert replayed.profiles, "The log teaches nothing"
        assert self.profiles.keys() == replayed.profiles.keys()
        for user, expected in replayed.profiles.items():
            assert self.profiles[user] == pytest.approx(expected, abs=1e-4), user
