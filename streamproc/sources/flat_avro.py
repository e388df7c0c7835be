"""Compiled Avro to JSON, for schemas of records, unions, strings and whole numbers, as Debezium's are.

fastavro takes about 12 microseconds over one of Debezium's envelopes, which is more than all the rest of a worker.
A schema becomes a *program*, whose every step is a row of an action and two numbers.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from streamproc.jit import Array, compiled, kernel

_WRITE, _NUMBER, _STRING, _BRANCH, _JUMP = range(5)
_MOST_STEPS = 5000
_MOST_DIGITS, _LONGEST_ESCAPE = 20, 6
_QUOTE, _BACKSLASH, _NEWLINE, _MINUS, _ZERO, _U = b'"\\\n-0u'
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)


class UnsupportedError(Exception):
    """The schema has an array, a map, bytes, a fraction or a logical type, or it holds itself."""


class Program:
    """Transcodes the bodies of one schema, as fastavro has parsed it. `named` has the types that it refers to."""

    def __init__(self, schema: Any, named: Mapping[str, Any]) -> None:
        self._named, self._rows, self._text = named, list[list[int]](), bytearray()
        try:
            self._add(schema)
        except RecursionError:
            raise UnsupportedError from None
        self._steps, self._texts = np.array(self._rows, np.int64).ravel(), np.frombuffer(self._text, np.uint8)

    def run(self, bodies: Sequence[bytes]) -> list[bytes]:
        """Each body's JSON, which is empty if the body does not fit the schema."""
        data = np.frombuffer(bytearray().join(bodies), np.uint8)
        ends = np.fromiter(map(len, bodies), np.int64, len(bodies)).cumsum()
        room = len(bodies) * (len(self._texts) + _MOST_DIGITS * len(self._rows) + 1) + _LONGEST_ESCAPE * len(data)
        out = np.empty(room, np.uint8)
        return out[: _transcode(self._steps, self._texts, data, ends, out)].tobytes().split(b"\n")[:-1]

    def _add(self, schema: Any) -> None:
        kind = schema["type"] if isinstance(schema, dict) else schema
        if len(self._rows) > _MOST_STEPS or (isinstance(schema, dict) and "logicalType" in schema):
            raise UnsupportedError
        if isinstance(kind, list):
            self._branch(kind)
        elif isinstance(kind, bytes) or kind == "null":
            self._write(b"null" if kind == "null" else kind)
        elif kind == "record":
            for at, field in enumerate(schema["fields"]):
                self._write(b"%b%b:" % (b"," if at else b"{", msgspec.json.encode(field["name"])))
                self._add(field["type"])
            self._write(b"}" if schema["fields"] else b"{}")
        elif kind in ("enum", "boolean"):  # false is the byte 0 and true is 1, which as a number is -1
            words = list(map(msgspec.json.encode, schema["symbols"] if kind == "enum" else [True, False]))
            self._branch(words, first=-1 if kind == "boolean" else 0)
        elif kind in ("int", "long", "string"):
            self._rows.append([_STRING if kind == "string" else _NUMBER, 0, 0])
        elif isinstance(kind, str) and kind in self._named:
            self._add(self._named[kind])
        else:
            raise UnsupportedError

    def _write(self, text: bytes) -> None:
        self._rows.append([_WRITE, len(self._text), len(self._text) + len(text)])
        self._text += text

    def _branch(self, choices: list[Any], first: int = 0) -> None:
        """A step that reads a choice, a jump for each, and then each one's own steps."""
        entries, exits = ([[_JUMP, 0, 0] for _ in choices] for _ in range(2))
        self._rows += [[_BRANCH, first, len(choices)], *entries]
        for choice, entry, leaving in zip(choices, entries, exits, strict=True):
            entry[1] = len(self._rows)
            self._add(choice)
            self._rows.append(leaving)
        for leaving in exits:
            leaving[1] = len(self._rows)


@kernel
def _transcode(steps: Array, texts: Array, data: Array, ends: Array, out: Array) -> int:
    """Write a line for each body, and give the size of them all."""
    start = size = 0
    for end in ends:
        size = max(size, _line(steps, texts, data, start, end, out, size))
        out[size] = _NEWLINE
        start, size = end, size + 1
    return size


@compiled
def _line(steps: Array, texts: Array, data: Array, at: int, end: int, out: Array, size: int) -> int:
    """The size of `out` after this body, or -1."""
    step = 0
    while 3 * step < len(steps):
        action, first, second = steps[3 * step], steps[3 * step + 1], steps[3 * step + 2]
        step += 1
        if action == _JUMP:
            step = first
        elif action == _WRITE:
            for place in range(first, second):
                out[size] = texts[place]
                size += 1
        else:
            number, at = _read_number(data, at, end)
            if at < 0:
                return -1
            if action == _NUMBER:
                size = _write_number(number, out, size)
            elif action == _BRANCH and first <= number < first + second:
                step += number - first
            elif action == _STRING and 0 <= number <= end - at:
                size, at = _write_string(data, at, at + number, out, size), at + number
            else:
                return -1
    return size if at == end else -1


@compiled
def _read_number(data: Array, at: int, end: int) -> tuple[Any, int]:
    """A zigzag varint and the place after it, which is -1 if the number is cut short or too long."""
    half = np.int64(0)  # the bits above the sign
    for place in range(at, min(at + 10, end)):
        bits = np.int64(data[place] & 0x7F)
        half |= bits >> 1 if place == at else bits << (7 * (place - at) - 1)
        if data[place] < 0x80:
            return ~half if data[at] & 1 else half, place + 1
    return half, -1


@compiled
def _write_number(number: int, out: Array, size: int) -> int:
    if number < 0:
        out[size] = _MINUS
        size += 1
    rest, ten, start = np.uint64(~number) + np.uint64(1) if number < 0 else np.uint64(number), np.uint64(10), size
    while rest or size == start:
        out[size] = _ZERO + np.uint8(rest % ten)
        rest, size = rest // ten, size + 1
    for place in range((size - start) // 2):
        out[start + place], out[size - 1 - place] = out[size - 1 - place], out[start + place]
    return size


@compiled
def _write_string(data: Array, start: int, end: int, out: Array, size: int) -> int:
    out[size] = _QUOTE
    size += 1
    for place in range(start, end):
        byte = data[place]
        if byte < 0x20 or byte == _QUOTE or byte == _BACKSLASH:  # noqa: SIM109
            out[size], out[size + 1], out[size + 2], out[size + 3] = _BACKSLASH, _U, _ZERO, _ZERO
            out[size + 4], out[size + 5] = _HEX[byte >> 4], _HEX[byte & 15]
            size += _LONGEST_ESCAPE
        else:
            out[size] = byte
            size += 1
    out[size] = _QUOTE
    return size + 1
