"""Reading one log."""

from collections.abc import Callable, Iterator

from streamproc.events.decode import Decoded, decode
from streamproc.logs.opening import in_utf8, open_blocks, whole_lines
from streamproc.sources.source import Source


def read_source(source: Source, now: int, advance: Callable[[int], None]) -> Iterator[Decoded]:
    """The file's events in file order. A message's place is its line."""
    with open_blocks(source, advance) as blocks:
        first = 1
        for block in whole_lines(in_utf8(blocks, source)):
            lines = block.split(b"\n")[:-1]
            events, places, refusals = decode(lines, now, source.timezone)
            kept = [bad._replace(message=bad.message + first) for bad in refusals if lines[bad.message].strip()]
            yield Decoded(events, places + first, kept)
            first += len(lines)
