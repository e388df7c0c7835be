"""`make demo`: replays a simulated log with no servers, and shows ranked predictions beside how the items ended."""

import subprocess
import sys
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

import orjson

EVENTS = 200_000
LATEST = 100
SHOWN = 10

Pair = tuple[dict[str, Any], dict[str, Any]]  # an item's first prediction, and its outcome


def replay(folder: str) -> list[Pair]:
    """The items that ended with a popularity, in order of first prediction."""
    for command in (
        f"simulate --events {EVENTS} --seed 1 --out site.jsonl",
        "replay site.jsonl --out records.jsonl",
    ):
        print(f"\n$ streamproc {command}", flush=True)
        if status := subprocess.call([sys.executable, "-m", "streamproc", *command.split()], cwd=folder):
            sys.exit(status)
    records = [orjson.loads(line) for line in Path(folder, "records.jsonl").read_bytes().splitlines()]
    outcomes = {record["item"]: record for record in records if record.get("popularity") is not None}
    return [(r, outcomes[r["item"]]) for r in records if r.get("revision") == 0 and r["item"] in outcomes]


def show_ranking(pairs: list[Pair]) -> None:
    print(f"\nThe last {LATEST} items to end, ranked when each had only 5 votes. Popularity runs from -1 to 1.\n")
    print("rank  item    venue        votes then  forecast  80% interval   votes at the end  popularity")
    for rank, (early, final) in enumerate(sorted(pairs[-LATEST:], key=lambda pair: -pair[0]["score"]), 1):
        if rank <= SHOWN or rank > LATEST - SHOWN // 2:
            low, high = early["interval"]
            print(
                f"{rank:4}  {early['item']:7} {early['venue']:12} {_tally(early):>10}  {early['score']:8.2f}  "
                f"{low:5.2f} to {high:5.2f}  {_tally(final):>15}  {final['popularity']:10.2f}"
            )
        elif rank == SHOWN + 1:
            print(" ...")


def show_gain(pairs: list[Pair]) -> None:
    orders = {
        "by the forecast": sorted(pairs, key=lambda pair: -pair[0]["score"]),
        "by counting the 5 votes": sorted(pairs, key=lambda pair: -pair[0]["models"]["count"]),
    }
    print(f"\nMean final popularity of the best tenth of {len(pairs):,} simulated items, chosen after 5 votes:")
    for how, order in orders.items():
        print(f"  {how:24} {mean(final['popularity'] for _, final in order[: len(order) // 10]):.2f}")
    print(f"  {'at random':24} {mean(final['popularity'] for _, final in pairs):.2f}")


def _tally(record: dict[str, Any]) -> str:
    return f"+{record['up']} -{record['down']}"


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        items = replay(scratch)
    show_ranking(items)
    show_gain(items)
