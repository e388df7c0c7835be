"""Replayed change records give the database's tallies, alone and over an export that overlaps them."""

import json
import random

import pytest

from streamproc.cli.main import main
from streamproc.events.times import SECOND, iso_text

T = 1_706_709_900 * SECOND
STEPS = [
    ["insert"],
    ["flip"],
    ["delete"],
    ["delete", "insert"],
    ["flip", "flip"],
    ["insert", "flip"],
    ["insert", "delete"],
]


def database(seed):
    """Each change, with its time and the table after it. A row has its transaction's start, and a change its commit."""
    chance, table = random.Random(seed), {}
    for number in range(400):
        key, began = (chance.randrange(1, 4), chance.randrange(1, 15)), T + number * 90_000
        for step in chance.choice(STEPS):
            if (before := table.get(key)) is None and step == "insert":
                row = {"post_id": key[0], "user_id": key[1], "vote": chance.choice([1, -1])}
                table[key] = row | {"created_at": iso_text(began)}
            elif before and step == "flip":
                table[key] = before | {"vote": -before["vote"]}
            elif before and step == "delete":
                del table[key]
            else:
                continue
            yield before, table.get(key), began + 4000, list(table.values())


def record(form, number, before, after, time):
    op = "d" if not after else "u" if before else "c"
    key_only = before and before | {"vote": 0, "created_at": iso_text(0)}
    if form == "unwrapped":
        return (after or key_only) | {"__deleted": json.dumps(not after)}
    if form == "MySQL":
        origin = {
            "ts_ms": time // SECOND * 1000,
            "file": "bin.000002",
            "pos": 100 + number // 3 * 50,
            "row": number % 3,
        }
        return {"before": before, "after": after, "source": origin, "op": op}
    origin = {"ts_ms": time // 1000, "lsn": 1000 + 56 * number}
    return {"before": None if after else key_only, "after": after, "source": origin, "op": op}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("exported", [False, True])
@pytest.mark.parametrize("form", ["PostgreSQL", "MySQL", "unwrapped"])
def test_tallies_equal_the_tables(tmp_path, form, exported, seed):
    changes = list(database(seed))
    files = {"changes": [record(form, number, *change[:3]) for number, change in enumerate(changes)]}
    if exported:
        files = {"export": changes[-40][3], "changes": files["changes"][-120:]}
    for name, rows in files.items():
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert main(["replay", *(str(tmp_path / name) for name in files), "--finish", "--out", str(tmp_path / "out")]) == 0
    records = map(json.loads, (tmp_path / "out").read_text().splitlines())
    votes = [(row["post_id"], row["vote"]) for row in changes[-1][3]]
    assert {end["item"]: (end["up"], end["down"]) for end in records if end["kind"] == "outcome"} == {
        str(post): (votes.count((post, 1)), votes.count((post, -1))) for post in (1, 2, 3)
    }
