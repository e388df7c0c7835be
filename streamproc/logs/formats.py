"""Reading one log, in whichever format its first bytes and its extension show."""

import codecs
import re
from collections.abc import Callable, Iterator
from itertools import chain

from streamproc.errors import ColumnDoubt, DateOrderDoubt, StreamprocError, UsageError, ValueDoubt, ZoneDoubt
from streamproc.events.decode import Decoded
from streamproc.logs.json_files import is_array, is_wrapped_array, read_array, read_lines
from streamproc.logs.opening import in_utf8, open_blocks
from streamproc.logs.output import extension
from streamproc.sources.meanings import Meanings
from streamproc.sources.messages import MessageReader
from streamproc.sources.source import Findings, Source

_ARRAY, _LINES = "a JSON array", "JSON Lines"
_OTHER_FORMATS = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "a workbook or a zip archive. Save it as CSV, or unpack it",
    (b"7z\xbc\xaf", b"\xfd7zXZ", b"BZh9"): "compressed with neither gzip nor zstd. Unpack it",
    (b"SQLite format", b"PGDMP"): "a database. Export the table as CSV",
}


def read_source(source: Source, findings: Findings, now: int, advance: Callable[[int], None]) -> Iterator[Decoded]:
    """The file's events in file order, placed by line. Raises StreamprocError if it cannot be understood."""
    reader = MessageReader(source, findings)
    accepted = 0
    try:
        with open_blocks(source, advance) as blocks:
            for decoded in _read(blocks, source, reader, findings, now, advance):
                accepted += len(decoded.events.rows)
                if decoded.refusals and not reader.standard:
                    if not accepted:
                        reader.require_mapped_columns()
                    _stop_if_unsettled(decoded, accepted, findings.format in (_ARRAY, _LINES))
                yield decoded
        reader.require_mapped_columns()
        Meanings(source, findings).require_agreement(findings.votes)
    except StreamprocError as error:
        raise type(error)(f"{source.name}: {error}") from None


def _stop_if_unsettled(decoded: Decoded, accepted: int, is_json: bool) -> None:
    """Stop for any doubt about a date or a vote, which comes and goes with the cell, or for one about most events.

    A JSON event with no zone is simply a bad one, as it would be in Kafka.
    """
    causes = (ColumnDoubt,) if is_json else (ColumnDoubt, ZoneDoubt)
    doubts = [bad for bad in decoded.refusals if bad.cause in causes]
    if len(doubts) <= accepted or 2 * len(doubts) < len(decoded.refusals):
        doubts = [bad for bad in decoded.refusals if bad.cause in (DateOrderDoubt, ValueDoubt)]
    if doubts:
        raise UsageError(f"{doubts[0].reason}\n  line {doubts[0].message}: {doubts[0].raw[:300]}")


def _read(
    blocks: Iterator[bytes],
    source: Source,
    reader: MessageReader,
    findings: Findings,
    now: int,
    advance: Callable[[int], None],
) -> Iterator[Decoded]:
    start = next(blocks, b"")
    for magic, what in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise StreamprocError(f"this is {what}")
    if start.startswith(b"PAR1"):
        from streamproc.logs.parquet import read_parquet
        from streamproc.sources.mapping import Mapper

        findings.format = "Parquet"
        return read_parquet(chain([start], blocks), Mapper(source, findings), now, advance)
    if extension(source.path) == ".parquet":
        raise StreamprocError("this is not a Parquet file, or it is damaged. Copy or export it again")
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and source.encoding == "utf-8":
        raise UsageError("the text is not UTF-8. Name its encoding, as in --encoding utf-16")
    text: Iterator[bytes] = filter(None, in_utf8(chain([start], blocks), source))
    head = next(text, b"")
    text, opening, named = chain([head], text), head.lstrip()[:1], extension(source.path)
    if is_array(head) and (
        named not in (".csv", ".tsv", ".jsonl", ".ndjson") or head.lstrip()[1:].lstrip()[:1] == b"{"
    ):
        findings.format = _ARRAY
        return read_array(text, reader, now)
    if named not in (".jsonl", ".ndjson") and is_wrapped_array(head, source):
        findings.format = _ARRAY
        return read_array(text, reader, now, wrapped=True)
    if not opening or named in (".jsonl", ".ndjson") or _holds_json_lines(head, named):
        findings.format = _LINES
        return read_lines(text, reader, now)
    if opening == b"<" and named not in (".csv", ".tsv"):
        from streamproc.logs.xml_rows import read_xml

        findings.format = "XML rows"
        return read_xml(text, reader, now)
    from streamproc.logs.delimited import read_delimited
    from streamproc.sources.mapping import Mapper

    return read_delimited(text, Mapper(source, findings), now)


def _holds_json_lines(head: bytes, named: str) -> bool:
    """A table's cell may hold JSON, so a later line counts only when the extension names no table."""
    if head.lstrip()[:1] == b"{" or named == ".json":
        return True
    return named not in (".csv", ".tsv") and re.search(rb'^\[?\{ ?"\w+" ?:', head, re.MULTILINE) is not None
