"""Comparing an export's tallies with those that the workers have published.

The export is replayed, and then the events in the input topics that are newer than it. What is still open should equal
the last records of the scores topic.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from datetime import tzinfo
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamproc.engine import Engine
from streamproc.errors import StreamprocError
from streamproc.events.table import Events
from streamproc.events.times import MINUTE, SECOND, wall_clock
from streamproc.kafka.connection import Kafka, connect
from streamproc.kafka.fetching import read_spans
from streamproc.logs.sorting import Sorter
from streamproc.settings import Rules, Services
from streamproc.sources.debezium import first_arrival
from streamproc.sources.topics import Decoder

_UNDER_WAY = SECOND  # a row can be this much older than the export's newest, and yet be committed after the export
_CLOCKS_APART = 5 * MINUTE
_CATCHING_UP_SECONDS = 3
_BATCH_MESSAGES = 2048

Key = tuple[str, str]  # a signal and an item


class Tally(msgspec.Struct, gc=False):
    """What is compared of a score record."""

    signal: str
    item: str
    state: str
    version: int
    up: int = 0
    down: int = 0
    likes: int = 0

    @property
    def counts(self) -> tuple[int, int, int]:
        return self.up, self.down, self.likes


class Difference(NamedTuple):
    """An item's tally on each side, or None where it is not open."""

    key: Key
    exported: Tally | None
    held: Tally | None


class Comparison(NamedTuple):
    """`changing` counts the items that differed, but got events while they were being compared."""

    compared: int
    differences: list[Difference]
    newer_events: int
    changing: int


async def verify(
    export: Iterable[Events], inputs: Mapping[str, Decoder], services: Services, rules: Rules
) -> Comparison:
    """Compare an export, in time order, with the name's open items. `inputs` reads each topic that the workers do."""
    engine, end = Engine(rules), 0
    for events in export:
        engine.apply(events)
        end = int(events.rows["ts"][-1])
    async with connect(services) as kafka:
        if not await kafka.existing([scores := services.topic("scores")]):
            raise StreamprocError(f"There is no topic {scores}. Check --name, and that a worker has run")
        topics = await kafka.existing(inputs)
        arrivals = await _Tail.begin(kafka, topics, max(end - _CLOCKS_APART, 0))
        sorter, newer, undated = Sorter(), 0, first_arrival(wall_clock())
        async for events in _events(arrivals, inputs, rules.timezone):
            positions = np.append(events.details["log_position"], 0)[events.rows["detail"]]
            is_newer = (events.rows["ts"] > end - _UNDER_WAY * (positions > 0)) | (positions >= undated)
            sorter.add(events := events.take(np.flatnonzero(is_newer)).compact())
            newer += len(events.rows)
        for events in sorter.batches():
            engine.apply(events)
        sorter.close()
        exported: dict[Key, Tally] = {
            (each.signal, each.item): msgspec.convert(each, Tally, from_attributes=True) for each in engine.scores()
        }
        published, held = await _Tail.begin(kafka, [scores], "earliest"), dict[Key, Tally]()
        await _keep_latest(published, held)
        changing = set[str]()
        if _differences(exported, held):
            await asyncio.sleep(_CATCHING_UP_SECONDS)
            await _keep_latest(published, held)
            async for events in _events(arrivals, inputs, rules.timezone):
                changing.update(item.decode() for item in events.texts(events.rows["item"]))
    found = _differences(exported, held)
    settled = [difference for difference in found if difference.key[1] not in changing]
    return Comparison(sum(tally.state == "open" for tally in held.values()), settled, newer, len(found) - len(settled))


def _differences(exported: Mapping[Key, Tally], held: Mapping[Key, Tally]) -> list[Difference]:
    """An item that has ended is not compared, and one with no votes equals one that is not there."""
    found = []
    for key in exported.keys() | held.keys():
        both = exported.get(key), held.get(key)
        ours, theirs = (tally.counts if tally else (0, 0, 0) for tally in both)
        if ours != theirs and (key not in held or held[key].state == "open"):
            found.append(Difference(key, *both))
    return sorted(found, key=lambda difference: difference.key)


class _Tail:
    """Reads some topics to their present ends, each time from where it stopped."""

    def __init__(self, kafka: Kafka, offsets: dict[Any, int]) -> None:
        self._kafka, self._offsets = kafka, offsets

    @classmethod
    async def begin(cls, kafka: Kafka, topics: Iterable[str], at: str | int) -> "_Tail":
        return cls(kafka, await kafka.offsets(await kafka.partitions(topics) if topics else [], at))

    async def batches(self) -> AsyncIterator[tuple[str, list[bytes | None]]]:
        starts, self._offsets = self._offsets, await self._kafka.offsets(list(self._offsets), "latest")
        for topic in sorted({part.topic for part in starts}):
            spans = {part: range(starts[part], end) for part, end in self._offsets.items() if part.topic == topic}
            messages: list[bytes | None] = []
            async for record in read_spans(self._kafka, spans):
                messages.append(record.value)
                if len(messages) >= _BATCH_MESSAGES:
                    yield topic, messages
                    messages = []
            yield topic, messages


async def _events(tail: _Tail, inputs: Mapping[str, Decoder], timezone: tzinfo | None) -> AsyncIterator[Events]:
    async for topic, messages in tail.batches():
        yield inputs[topic](messages, wall_clock(), timezone).events


async def _keep_latest(tail: _Tail, held: dict[Key, Tally]) -> None:
    decode = msgspec.json.Decoder(Tally).decode
    async for _, messages in tail.batches():
        for tally in map(decode, filter(None, messages)):
            if tally.version >= held.get(key := (tally.signal, tally.item), tally).version:
                held[key] = tally
