"""Getting at a log's bytes: standard input, compression, encoding, and whole lines."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from streamproc.errors import StreamprocError, UsageError
from streamproc.events.types import MAX_MESSAGE_BYTES
from streamproc.sources.source import Source

BLOCK_BYTES = 1 << 19
_GZIP, _ZSTD = (b"\x1f\x8b",), (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")


class _Counted(io.RawIOBase):
    """Reports each read. It fills every buffer, so that a peek at a slow pipe sees enough."""

    def __init__(self, file: Any, advance: Callable[[int], None]) -> None:
        self._file, self._advance = file, advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._file.readinto(buffer)
        self._advance(size)
        return size


@contextmanager
def open_blocks(source: Source, advance: Callable[[int], None]) -> Iterator[Iterator[bytes]]:
    """Give the file's bytes in blocks, decompressed. `advance` is told of each amount read from the file."""
    with nullcontext(sys.stdin.buffer) if source.path == "-" else Path(source.path).open("rb") as file:
        buffered = io.BufferedReader(_Counted(file, advance))
        stream: Any = buffered
        if buffered.peek(4).startswith(_GZIP):
            stream = gzip.GzipFile(fileobj=buffered)
        elif buffered.peek(4).startswith(_ZSTD):
            import pyarrow as pa

            stream = pa.CompressedInputStream(buffered, "zstd")
        yield _blocks(stream)


def _blocks(stream: Any) -> Iterator[bytes]:
    try:
        yield from iter(partial(stream.read, BLOCK_BYTES), b"")
    except (OSError, EOFError, zlib.error) as error:
        raise StreamprocError(f"the file is damaged or cut short ({error}). Copy or export it again") from None


def in_utf8(blocks: Iterable[bytes], source: Source) -> Iterator[bytes]:
    """The same text in UTF-8, with no byte-order mark. UTF-8 itself is checked later, an event at a time."""
    if not codecs.lookup(source.encoding).name.startswith("utf-8"):
        blocks = map(str.encode, codecs.iterdecode(blocks, source.encoding))
    try:
        for place, block in enumerate(blocks):
            yield block if place else block.removeprefix(codecs.BOM_UTF8)
    except UnicodeError as error:
        raise UsageError(f"the text is not in {source.encoding} ({error}). Change --encoding") from None


def whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Blocks that end with a line feed. A line far over the limit is cut short, though still over it."""
    rest, line_end = b"", b""
    for block in blocks:
        line_end = line_end or (b"\r" if b"\r" in block[:-1] and b"\n" not in block else b"\n")
        if line_end == b"\r":
            block = block.replace(b"\r", b"\n")
        if end := block.rfind(b"\n") + 1:
            yield rest + memoryview(block)[:end]
            rest = block[end:]
        elif len(rest) <= MAX_MESSAGE_BYTES:
            rest += block
    if rest:
        yield rest + b"\n"
