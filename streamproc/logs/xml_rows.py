"""XML that holds one element a row, with its cells in attributes, as Stack Exchange's dumps do."""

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
    for block in chain(blocks, [b""]):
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
