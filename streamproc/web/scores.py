"""The newest score record of every open item of one signal, and of those that ended last."""

import asyncio
from array import array
from collections import OrderedDict
from collections.abc import Iterable
from itertools import chain, islice

from streamproc.events.records import Score
from streamproc.kafka.parsing import parse_score
from streamproc.web.feeds import Feeds

_SEARCHED_AT_ONCE = 5000


class CurrentScores:
    """Records are kept as JSON, which is smaller than their objects and ready to be sent."""

    def __init__(self, half_life: int, ended_capacity: int) -> None:
        self.json: dict[str, bytes] = {}  # by item, open or ended
        self._slots: dict[str, int] = {}  # of the open items
        self._free: list[int] = []
        self._items: list[str] = []  # by slot, as are the next three
        self.values: list[bytes] = []
        self._headlines: list[str] = []
        self._versions = array("q")
        self._ended: OrderedDict[str, int] = OrderedDict()  # versions
        self._ended_capacity = ended_capacity
        self.feeds = Feeds(self._items, half_life)

    def __bool__(self) -> bool:
        return bool(self.json)

    def take(self, records: Iterable[tuple[Score, bytes]]) -> None:
        """Take in records, each beside its JSON. One that is no newer than its item's last changes nothing."""
        slots, ended, changed = self._slots, self._ended, dict[int, Score]()
        for score, value in records:
            item = score.item
            slot = slots.get(item)
            known = self._versions[slot] if slot is not None else ended.get(item, -1)
            if not known < score.version < 2**63:
                continue
            self.json[item] = value
            if score.state == "open":
                slot = self._open(item) if slot is None else slot
                self.values[slot], self._headlines[slot] = value, score.headline or ""
                self._versions[slot] = score.version
            else:
                self._end(item, score.version)
            if slot is not None:
                changed[slot] = score
        if changed:
            self.feeds.update(changed)

    def record(self, item: str) -> Score | None:
        """An item's record, as its type."""
        value = self.json.get(item)
        return parse_score(value) if value else None

    async def search(self, text: str, limit: int) -> list[bytes]:
        """The item of this id, then others whose id or headline holds every word, in any letter case."""
        longest, *others = sorted(text.casefold().split() or [text], key=len, reverse=True)
        found = dict.fromkeys([text] if text in self.json else [])
        ended = ((item, "") for item in reversed(list(self._ended)))
        rest = chain(zip(self._items, self._headlines, strict=True), ended)
        while len(found) < limit and (some := list(islice(rest, _SEARCHED_AT_ONCE))):
            for item, headline in some:
                if longest in (words := f"{item} {headline}".casefold()) and all(word in words for word in others):
                    found[item] = None
            await asyncio.sleep(0)
        return list(filter(None, map(self.json.get, found)))[:limit]

    def _open(self, item: str) -> int:
        self._ended.pop(item, None)
        if not self._free:
            self._free.append(len(self._items))
            self._items.append("")
            self.values.append(b"")
            self._headlines.append("")
            self._versions.append(0)
        slot = self._slots[item] = self._free.pop()
        self._items[slot] = item
        return slot

    def _end(self, item: str, version: int) -> None:
        if (slot := self._slots.pop(item, None)) is not None:
            self._items[slot], self.values[slot], self._headlines[slot] = "", b"", ""
            self._free.append(slot)
        self._ended[item] = version
        if len(self._ended) > self._ended_capacity:
            del self.json[self._ended.popitem(last=False)[0]]
