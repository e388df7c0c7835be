"""XML that holds one element a row, with its cells in attributes, as Stack Exchange's dumps do."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from xml.parsers import expat

import msgspec
import numpy as np

from streamproc.errors import StreamprocError
from streamproc.events.decode import Decoded
from streamproc.events.types import MAX_MESSAGE_BYTES
from streamproc.logs.json_files import decode_placed
from streamproc.sources.messages import MessageReader

_REFERENCE = re.compile(rb"&#(?:x([0-9A-Fa-f]{1,8})|(\d{1,10}));")
_LONGEST_REFERENCE = 14


def read_xml(blocks: Iterable[bytes], reader: MessageReader, now: int) -> Iterator[Decoded]:
    """The events of the `row` elements, placed by line."""
    parser = expat.ParserCreate("utf-8")
    rows: list[bytes] = []
    lines: list[int] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        if name == "row":
            rows.append(msgspec.json.encode(attributes))
            lines.append(parser.CurrentLineNumber)

    def refuse_doctype(*_: object) -> None:
        raise StreamprocError("XML with a DOCTYPE is not read")

    parser.StartElementHandler, parser.StartDoctypeDeclHandler = start, refuse_doctype
    since_a_row = 0
    for block in chain(_with_legal_references(blocks), [b""]):
        try:
            parser.Parse(block, not block)
        except expat.ExpatError as error:
            raise StreamprocError(f"the XML is damaged or cut short ({error}). Copy or export it again") from None
        since_a_row = 0 if rows else since_a_row + len(block)
        if since_a_row > 4 * MAX_MESSAGE_BYTES:
            raise StreamprocError(f"no <row> ends within the limit of 1 MiB after line {parser.CurrentLineNumber}")
        yield decode_placed(reader, rows, np.array(lines, np.int64), now)
        rows.clear()
        lines.clear()


def _with_legal_references(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Dumps refer to characters that XML forbids, such as &#x0E;. Each becomes the replacement character."""
    rest = b""
    for block in blocks:
        text, rest = rest + block, b""
        if (last := text.rfind(b"&", -_LONGEST_REFERENCE)) >= 0:  # it may go on in the next block
            text, rest = text[:last], text[last:]
        if text:
            yield _REFERENCE.sub(_legal, text)
    if rest:
        yield rest


def _legal(reference: re.Match[bytes]) -> bytes:
    code = int(reference[1], 16) if reference[1] else int(reference[2])
    is_legal = code in (9, 10, 13) or 0x20 <= code < 0xD800 or 0xE000 <= code < 0xFFFE or 0xFFFF < code < 0x110000
    return reference[0] if is_legal else b"&#xFFFD;"
