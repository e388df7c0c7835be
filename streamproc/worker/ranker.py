"""Keeping the rankings topic true. Each worker stores its shards' best items, and the owner of shard 0 publishes."""

import asyncio
import logging
import time
from collections import defaultdict
from contextlib import suppress
from itertools import chain

import msgspec
import orjson

from streamproc.engine import Listed, ListName, best, ranking
from streamproc.events.records import Signal
from streamproc.kafka.connection import Kafka
from streamproc.kafka.fetching import read_topic
from streamproc.store.commits import Commit
from streamproc.store.connection import Connection
from streamproc.store.layout import SHARDS
from streamproc.store.loading import read_fields
from streamproc.worker.scoring import Scorer

_LEAST_PAUSE_SECONDS = 0.2
# Lists are made at most this share of the time. With a backlog they describe the past, and can wait.
_SHARE, _SHARE_WITH_BACKLOG = 1 / 3, 1 / 100
_SLICE_SECONDS, _REST_SECONDS, _MOST_RESTS = 0.001, 0.005, 20
_FRAME_BYTES = 128  # that Kafka adds to a message
log = logging.getLogger("streamproc")
_encode = msgspec.json.Encoder().encode
_decode_best = msgspec.msgpack.Decoder(list[Listed]).decode


class _Shown(msgspec.Struct):
    signal: Signal
    venue: str | None
    category: str | None
    items: msgspec.Raw


_decode_shown = msgspec.json.Decoder(_Shown).decode


async def lists_in_topic(kafka: Kafka) -> set[ListName]:
    """The lists whose last record has items. Redis cannot say: it may have fallen back, or been rebuilt."""
    shown = dict[ListName, bool]()
    async for message in read_topic(kafka, kafka.services.topic("rankings")):
        with suppress(msgspec.DecodeError):  # not ours
            record = _decode_shown(message.value or b"")
            shown[record.signal, record.venue, record.category] = len(record.items) > len(b"[]")
    return {name for name, has_items in shown.items() if has_items}


class _Work:
    """Times a long job, and lets it rest between slices. After a few rests it goes straight on, to end in time."""

    def __init__(self, *, rests: bool) -> None:
        self._rests_left = _MOST_RESTS if rests else 0
        self._spent, self._since = 0.0, time.monotonic()

    def spent(self) -> float:
        return self._spent + time.monotonic() - self._since

    async def rest(self) -> None:
        if self._rests_left and time.monotonic() - self._since > _SLICE_SECONDS:
            self._spent, self._rests_left = self.spent(), self._rests_left - 1
            await asyncio.sleep(_REST_SECONDS)
            self._since = time.monotonic()


class Ranker:
    """Makes the lists again when they may have changed, and is told of each commit."""

    def __init__(self, kafka: Kafka, connection: Connection, scorer: Scorer) -> None:
        self._kafka, self._connection, self._scorer = kafka, connection, scorer
        self.leads = 0 in scorer.shards
        self._others = [shard for shard in range(SHARDS) if shard not in scorer.shards]
        self._made_from: int | None = None  # the version of the others' lists
        self._due, self._has_cut = 0.0, False
        self._stored: dict[int, bytes] = {}
        self._to_store: dict[int, bytes] = {}
        self._published: dict[ListName, list[Listed] | None] | None = None
        self._to_publish: dict[bytes, bytes] = {}

    @property
    def changed(self) -> bool:
        """Whether something waits for the next commit."""
        return bool(self._to_store or self._to_publish)

    async def learn_topic(self) -> None:
        """Find out which lists the topic shows. Nothing is published before this."""
        if self.leads:
            self._published = dict.fromkeys(await lists_in_topic(self._kafka))

    def pause(self, version: int) -> float | None:
        """Seconds until the lists should be made again, or None if nothing has changed."""
        is_current = self._made_from == version * self.leads and not self._scorer.engine.lists_are_stale()
        if is_current or (self.leads and self._published is None):
            return None
        return max(self._due - time.monotonic(), 0)

    async def refresh(self, version: int, backlog: bool) -> None:
        """Make the lists, with rests in which predictions can pass."""
        stored = await read_fields(self._connection, "best", self._others) if self.leads else []
        began, engine, work = time.monotonic(), self._scorer.engine, _Work(rests=not backlog)
        is_first, now = self._made_from is None, max(self._scorer.reached, 0)
        self._made_from = version * self.leads
        if not self._others:
            unknown: dict[ListName, list[Listed]] = {name: [] for name in self._published or ()} if is_first else {}
            await self._compare(unknown | engine.take_changed_lists(), now, work)
        else:
            listed = engine.listed()
            await work.rest()
            if None not in stored:
                lists = best(chain(listed, *map(_decode_best, stored)), engine.rules.top)
                await work.rest()
                emptied: dict[ListName, list[Listed]] = {name: [] for name in self._published or ()}
                await self._compare(emptied | lists, now, work) if self.leads else self._store(lists)
        self._due = began + max(_LEAST_PAUSE_SECONDS, work.spent() / (_SHARE_WITH_BACKLOG if backlog else _SHARE))

    def _store(self, lists: dict[ListName, list[Listed]]) -> None:
        by_shard = defaultdict(list)
        for entry in sorted(set(chain(*lists.values()))):
            by_shard[entry[-1]].append(entry)
        packed = {shard: msgspec.msgpack.encode(by_shard[shard]) for shard in self._scorer.shards}
        self._to_store |= {shard: blob for shard, blob in packed.items() if blob != self._stored.get(shard)}
        self._stored = packed

    async def _compare(self, lists: dict[ListName, list[Listed]], now: int, work: _Work) -> None:
        """Queue those of these lists that differ from what the topic shows."""
        published, messages = self._published if self._published is not None else {}, {}
        for name, members in lists.items():
            if members != published.get(name, []):
                messages[orjson.dumps(name)] = self._fitted(name, members, now)
                published[name] = members
                if not members:
                    del published[name]
                await work.rest()
        self._to_publish |= messages

    def _fitted(self, name: ListName, members: list[Listed], now: int) -> bytes:
        """The list's record, with as many of its first items as the topic has room for."""
        topic = self._kafka.services.topic("rankings")
        room = self._kafka.message_limits[topic] - _FRAME_BYTES - len(orjson.dumps(name))
        while len(record := _encode(ranking(name, members, now, self._scorer.engine.rules))) > room and members:
            members = members[: min(len(members) * room // len(record), len(members) - 1)]
            if not self._has_cut:
                log.warning("A list is cut short to fit %s. Raise its max.message.bytes, or lower --top", topic)
            self._has_cut = True
        return record

    def add_to(self, commit: Commit) -> dict[bytes, bytes]:
        """Add this worker's best items to a commit, and give the messages to publish once it has succeeded."""
        commit.set_fields("best", self._to_store)
        commit.count(lists=int(bool(self._to_store)))
        messages, self._to_store, self._to_publish = self._to_publish, {}, {}
        return messages
