"""Small logs of likes, and the engine's reading of them."""

import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from streamproc.engine import Engine
from streamproc.events.decode import decode
from streamproc.events.times import DAY, NEVER
from streamproc.likes.features import FEATURES
from streamproc.settings import Rules

START, HOUR = 1_700_000_000_000, 3_600_000
RULES = Rules(like_horizon=2 * DAY)
TEXTS = (None, "Great coffee!", "Not good. Why?", "很好吃 😀", "see https://example.com")


def table(log):
    decoded = decode([json.dumps(event).encode() for event in log], NEVER // 2)
    assert not decoded.refusals
    return decoded.events


def timed(*events):
    """The events, a minute apart. Each is its type and its fields."""
    return [{"type": kind, "ts": START + 60_000 * at, **fields} for at, (kind, fields) in enumerate(events)]


def post(item, **fields):
    return "post", {"item": item, **fields}


def like(item, user=None, **fields):
    return "like", {"item": item, "user": user, **fields}


def random_log(seed, size=1500):
    """Posts, likes, follows, check-ins and moderation among a few users, who share names with venues and categories."""
    pick, log, ts, items = random.Random(seed), [], START, 3
    kinds = {"post": 10, "like": 70, "follow": 8, "checkin": 6, "delete": 1, "ban": 1, "forget": 1}

    def name(count):
        return str(pick.randrange(count))

    for _ in range(size):
        ts += pick.randrange(1, HOUR // 4)
        kind = pick.choices(list(kinds), list(kinds.values()))[0]
        event = {"user": name(8), "value": int(pick.random() < (0.3 if kind == "ban" else 0.85))}
        # One item in six draws most of the likes, so that counts run over several pages.
        event["item"] = str(items // 6 * 6 if pick.random() < 0.6 else items + 1 - pick.randrange(25))
        if kind == "post":
            items += 1
            event = {"item": str(items), "author": name(8), "venue": name(12), "category": name(2)}
            event = {field: value for field, value in event.items() if field == "item" or pick.random() < 0.9}
            event["text"] = pick.choice(TEXTS)
        elif kind == "like" and pick.random() < 0.6:
            event |= {"user": None, "id": pick.choice([None, name(60)])}
        elif kind in ("follow", "checkin"):
            event |= {"followee": name(8), "venue": name(12)}
        log.append({"type": kind, "ts": ts, **event})
    return log


class Run:
    """An engine that has been given a log, its records, and each predicted post's features by group and name."""

    def __init__(self, log, rules=RULES, batch=10**9, secret=bytes(16)):
        self.engine, self.records, self.features = Engine(rules, secret), [], {}
        self.engine.keep_inputs(self._keep)
        for start in range(0, len(log), batch):
            self.records += self.engine.apply(table(log[start : start + batch]))

    def _keep(self, posted):
        for item, row in zip(posted.items, np.asarray(posted.features).tolist(), strict=True):
            self.features[item] = dict(zip(FEATURES, row, strict=True))

    def predictions(self, item):
        return [record for record in self.records if record.kind == "prediction" and record.item == item]


SHARED = Path(__file__).parents[2] / "shared"
LEAST_PRECISION = {"se-travel": 0.55, "se-cardano": 0.15, "se-beer": 0.28, "dartpost": None}
real_logs = pytest.mark.skipif(not SHARED.is_dir(), reason="the real logs are not in ../shared")


def real_log(name):
    return SHARED / "logs" / f"{name}.jsonl.gz"


def assert_judged_well(name, records):
    """Hold a file of records against a batch reading of a real log, and against the accuracy that is promised."""
    command = [sys.executable, SHARED / "judge.py", "likes", real_log(name), records]
    verdict = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    print(name, verdict)
    assert verdict["faults"] == 0
    if LEAST_PRECISION[name]:
        precision = verdict["average_precision"]
        assert precision["forecast"] >= max(LEAST_PRECISION[name], precision["median"], precision["ols"])
        assert verdict["calibration_error"] <= 0.04
