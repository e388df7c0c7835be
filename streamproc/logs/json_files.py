"""JSON Lines, and JSON arrays of any size."""

import re
from collections.abc import Iterable, Iterator, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamproc.errors import StreamprocError
from streamproc.events.decode import Decoded
from streamproc.events.types import MAX_MESSAGE_BYTES
from streamproc.logs.opening import whole_lines
from streamproc.sources.columns import count_known
from streamproc.sources.messages import MessageReader
from streamproc.sources.source import Source

_DEEPEST = 1000
_DEPTH_CHANGE = np.zeros(256, np.int8)
_DEPTH_CHANGE[list(b"[{")], _DEPTH_CHANGE[list(b"]}")] = 1, -1
_IS_MARK = bytes(byte in b'[]{}",' for byte in range(256))
_OBJECTS = re.compile(rb'"\s*:\s*\[\s*\{')


def is_array(head: bytes) -> bool:
    """Whether text that starts so is one array, rather than lines of which the first holds an array."""
    return head.lstrip()[:1] == b"[" and not re.search(rb"[^,:\[\s][ \t\r]*\n[{\[]", head)


def is_wrapped_array(head: bytes, source: Source) -> bool:
    """Whether text that starts so is one object with its events in an array, as in {"votes": [...]}."""
    if head.lstrip()[:1] != b"{" or re.search(rb"\}[ \t\r]*\n\s*[{\[]", head) or not (found := _OBJECTS.search(head)):
        return False
    try:
        keys = list(msgspec.json.decode(head, type=dict[str, msgspec.Raw]))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):  # it goes on beyond `head`
        keys = _keys(head[: found.end()])
    if {"payload", "op"} & {*keys} or {"type", "ts"} <= {*keys}:  # it is one event
        return False
    return count_known(keys, source) < 3 or count_known(_keys(head[found.end() :].partition(b"}")[0]), source) >= 3


def _keys(text: bytes) -> list[str]:
    return [key.decode() for key in re.findall(rb'"(\w+)"\s*:', text)]


def read_lines(blocks: Iterable[bytes], reader: MessageReader, now: int) -> Iterator[Decoded]:
    """The events of JSON Lines, placed by line."""
    first = 1
    for block in whole_lines(blocks):
        lines = block.split(b"\n")
        lines.pop()
        yield decode_placed(reader, lines, np.arange(first, first + len(lines)), now)
        first += len(lines)


def read_array(blocks: Iterable[bytes], reader: MessageReader, now: int, *, wrapped: bool = False) -> Iterator[Decoded]:
    """The events of an array, each placed by the line on which it starts. Only one block is held at a time.

    If it is `wrapped` in an object, they are the objects in each of that one's arrays.
    """
    text, depth, line = b"", 0, 1  # what is not yet read, with the depth and the line at its start
    for block in blocks:
        text += block
        cuts, depths = _outer_marks(text, depth, wrapped)
        starts, ends = np.append(0, cuts + 1)[:-1], cuts
        elements = [text[start:end].lstrip() for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
        if wrapped:
            elements = [element if element[:1] == b"{" else b"" for element in elements]
        breaks = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        lines = line + breaks.searchsorted(ends - np.fromiter(map(len, elements), np.int64))
        yield decode_placed(reader, elements, lines, now)
        if len(cuts):
            text, depth, line = text[cuts[-1] + 1 :], int(depths[-1]), line + int(breaks.searchsorted(cuts[-1]))
        if len(text.lstrip()) > MAX_MESSAGE_BYTES or len(text) > 4 * MAX_MESSAGE_BYTES:
            raise StreamprocError(f"the element after line {line} is over the limit of 1 MiB, or is never closed")
    if depth or text.strip():
        raise StreamprocError(f"the JSON array is cut short or broken after line {line}. Copy or export it again")


def _outer_marks(text: bytes, depth: int, wrapped: bool) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where the array's own brackets and commas are, and the depth after each."""
    if b"\\" in text:
        text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    places = np.flatnonzero(np.frombuffer(text.translate(_IS_MARK), bool))
    marks = np.frombuffer(text, np.uint8).take(places)
    quotes = marks == ord('"')
    outside = np.flatnonzero(~(np.logical_xor.accumulate(quotes) | quotes))
    places, marks = places.take(outside), marks.take(outside)
    changes = _DEPTH_CHANGE.take(marks)
    if wrapped:  # the objects around the arrays add no depth
        brackets = np.isin(marks, list(b"[]"))
        changes *= brackets | (depth + (changes * brackets).cumsum(dtype=np.int64) > 0)
    depths = depth + changes.cumsum(dtype=np.int64)
    if depths.max(initial=0) > _DEEPEST:
        raise StreamprocError(f"the JSON is nested too deeply: over {_DEEPEST} levels")
    outer = np.maximum(depths, depths - changes) <= 1
    return places[outer], depths[outer]


def decode_placed(reader: MessageReader, messages: Sequence[bytes], lines: NDArray[np.int64], now: int) -> Decoded:
    """Decode messages, and place them by these lines."""
    events, places, refusals = reader.decode(messages, now)
    return Decoded(events, lines[places], [bad._replace(message=int(lines[bad.message])) for bad in refusals])
