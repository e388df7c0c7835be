"""Reads the records of the output topics as their types, and drops repeats."""

import sys
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from streamproc.events import records
from streamproc.events.records import ItemRecord, Score
from streamproc.kafka.feed import Message

REMEMBERED_RECORDS = 200_000
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
ENDING = sys.maxsize


class _Label(msgspec.Struct, gc=False):
    kind: Literal["prediction", "outcome", "withdrawal"]
    signal: records.Signal


_decode_label = msgspec.json.Decoder(_Label).decode
_DECODERS: dict[tuple[str, str], msgspec.json.Decoder[Any]] = {
    ("prediction", "votes"): msgspec.json.Decoder(records.VotePrediction),
    ("prediction", "likes"): msgspec.json.Decoder(records.LikePrediction),
    ("outcome", "votes"): msgspec.json.Decoder(records.VoteOutcome),
    ("outcome", "likes"): msgspec.json.Decoder(records.LikeOutcome),
    ("withdrawal", "votes"): msgspec.json.Decoder(records.Withdrawal),
    ("withdrawal", "likes"): msgspec.json.Decoder(records.Withdrawal),
}
_decode_vote_score = msgspec.json.Decoder(records.VoteScore).decode
_decode_like_score = msgspec.json.Decoder(records.LikeScore).decode


def parse_record(value: bytes) -> ItemRecord:
    """A record of the predictions topic as its type. Anything else raises one of UNREADABLE."""
    label = _decode_label(value)
    record: ItemRecord = _DECODERS[label.kind, label.signal].decode(value)
    return record


def parse_score(value: bytes | msgspec.Raw) -> Score:
    """A record of the scores topic as its type. Anything else raises one of UNREADABLE."""
    try:
        return _decode_vote_score(value)
    except msgspec.ValidationError:
        return _decode_like_score(value)


def scores_in(messages: list[Message]) -> Iterator[tuple[Score, bytes]]:
    """Each score record among these messages, beside its JSON."""
    for _, _, value in messages:
        try:
            score = parse_score(value)
        except UNREADABLE:
            continue
        yield score, value


def stage(record: ItemRecord) -> int:
    """A record's place among its item's: its revision, or ENDING."""
    return record.revision if record.kind == "prediction" else ENDING


class Sieve:
    """Drops what is not a record, and exact repeats of any of the last 200,000 records or more.

    After Redis falls back, workers may tell an item's story again with other figures. A record that differs from the
    one before it at its stage passes, and so do the later stages after it. So an item's last record is its true state.
    """

    def __init__(self) -> None:
        # By signal and item: the stage and the hash of each record that stands.
        self._newer: dict[tuple[str, str], tuple[tuple[int, int], ...]] = {}
        self._older = self._newer.copy()
        self._passed = 0

    def sift(self, messages: list[Message]) -> Iterator[tuple[Message, ItemRecord]]:
        """Each new record, beside its message."""
        for message in messages:
            try:
                record = parse_record(message.value)
            except UNREADABLE:
                continue
            key, mark = (record.signal, record.item), (stage(record), hash(message.value))
            standing = self._newer.get(key) or self._older.get(key, ())
            if mark not in standing:
                if self._passed == REMEMBERED_RECORDS:
                    self._newer, self._older, self._passed = {}, self._newer, 0
                self._newer[key] = (*(earlier for earlier in standing if earlier[0] < mark[0]), mark)
                self._passed += 1
                yield message, record
