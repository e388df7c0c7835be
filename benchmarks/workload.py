"""The simulated log that every contestant is given, and the records that streamproc's replay makes of it."""

import subprocess
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from benchmarks.contestants import ROOT, STREAMPROC
from streamproc.logs.simulate import Simulation, Site

Key = tuple[str, int | None]  # an item, and a revision or None for its outcome
Tallies = dict[Key, tuple[int, int]]


def key_of(record: dict[str, Any]) -> Key:
    return record["item"], record.get("revision")


class Workload:
    """`warm_up` events that are not timed, then `events` that are."""

    def __init__(self, folder: Path, events: int, warm_up: int, voters: int) -> None:
        self.warm_up = warm_up
        self.site = Site(warm_up + events, seed=1, voters=voters, days=120)
        self.log = folder / "workload.jsonl"
        self.ts = np.concatenate([batch.ts for batch in Simulation(self.site).batches()])
        with self.log.open("wb") as log:
            Simulation(self.site).write(log)

    def messages(self, count: int | None = None) -> Iterator[tuple[bytes | None, bytes]]:
        """The key and value of each event, or of the first `count`."""
        batches = Simulation(self.site).batches()
        return islice((pair for batch in batches for pair in zip(batch.keys(), batch.lines, strict=True)), count)

    @cached_property
    def expected(self) -> tuple[Tallies, list[int]]:
        """The up and down votes of every record, and how many events have passed at each prediction."""
        out = self.log.with_name("expected.jsonl")
        subprocess.run(
            [*STREAMPROC, "replay", self.log, "--finish", "--out", out], cwd=ROOT, capture_output=True, check=True
        )
        tallies, times = {}, [0]
        with out.open("rb") as lines:
            for record in map(orjson.loads, lines):
                tallies[key_of(record)] = record["up"], record["down"]
                if record["kind"] == "prediction":
                    times.append(record["ts"])
        return tallies, np.searchsorted(self.ts, times, "right").tolist()


class Progress:
    """Follows a contestant from outside: its k-th prediction puts it where the replay was at its own k-th."""

    def __init__(self, workload: Workload) -> None:
        self._expected, self._passed = workload.expected
        self._seen: set[Key] = set()
        self.predictions = self.outcomes = self.wrong = 0

    def add(self, records: list[dict[str, Any]]) -> None:
        for record in records:
            key = key_of(record)
            self.wrong += self._expected.get(key) != (record["up"], record["down"])
            if key not in self._seen and key in self._expected:
                self._seen.add(key)
                self.outcomes += record["kind"] == "outcome"
                self.predictions += record["kind"] == "prediction"

    @property
    def events(self) -> int:
        return self._passed[self.predictions]

    @property
    def finished(self) -> bool:
        return self.predictions == len(self._passed) - 1
