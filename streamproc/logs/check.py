"""Showing how a source is understood: its columns, its first events, and what would be rejected."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo
from typing import NamedTuple

import msgspec
import numpy as np

from streamproc.errors import StreamprocError
from streamproc.events.decode import Decoded
from streamproc.events.fields import TIME_FIELDS
from streamproc.events.times import NEVER, iso_text, wall_clock
from streamproc.events.types import VOTE, Event
from streamproc.logs.formats import read_source
from streamproc.logs.progress import progress
from streamproc.logs.reading import ReadCounts, file_size
from streamproc.sources.columns import known_columns
from streamproc.sources.source import TYPES, Findings, Source
from streamproc.sources.topics import Decoder, TopicSource

_EXAMPLES = 3
_WIDTH = 200
_VOTES = {1: "up votes", -1: "down votes", 0: "votes taken back"}


class Report(NamedTuple):
    """The lines to show, and what would stop a real run."""

    lines: list[str]
    fault: StreamprocError | None


def check_file(source: Source) -> Report:
    """Read the whole file, and keep nothing of it."""
    findings = Findings()

    def batches() -> Iterator[Decoded]:
        with progress("reading", file_size(source) or None, "B") as advance:
            yield from read_source(source, findings, wall_clock(), advance)

    return _report(source.name, source, findings, batches(), "line")


def check_topic(
    topic: TopicSource, decode: Decoder, messages: Sequence[bytes | None], timezone: tzinfo | None
) -> Report:
    """Decode a sample of the topic's messages as a worker would."""
    topic.findings.format = f"a topic, {len(messages):,} messages sampled"

    def batches() -> Iterator[Decoded]:
        yield decode(messages, wall_clock(), timezone)
        topic.reader(timezone).require_mapped_columns()

    return _report(topic.topic, topic.source, topic.findings, batches(), "sampled message")


def _report(name: str, source: Source, findings: Findings, batches: Iterable[Decoded], unit: str) -> Report:
    read, fault = ReadCounts(), None
    counts: Counter[str] = Counter()
    examples: list[Event] = []
    first, last = NEVER, -NEVER
    try:
        for events, _, refusals in batches:
            rows = events.rows
            read.count(len(rows), refusals, unit)
            examples += events.take(slice(_EXAMPLES - len(examples))).objects()
            first, last = int(rows["ts"].min(initial=first)), int(rows["ts"].max(initial=last))
            counts.update(
                {f"{TYPES[kind]}s": int(n) for kind, n in enumerate(np.bincount(rows["kind"])) if kind != VOTE}
            )
            votes = rows["value"][rows["kind"] == VOTE]
            counts.update({label: int((votes == value).sum()) for value, label in _VOTES.items()})
        read.conclude([(source, findings)])
        if read.failed:
            raise StreamprocError(f"{name}: too many events would be rejected")
    except StreamprocError as error:
        fault = error
    lines = [f"{name}: {findings.format or 'not understood'}", *_columns(source, findings)]
    lines += [f"  {line}" for line in read.report()] if read.accepted or read.rejected or not fault else []
    if examples:
        lines.append("  " + ", ".join(f"{count:,} {label}" for label, count in counts.most_common() if count))
        lines.append(f"  from {iso_text(first)} to {iso_text(last)}; the first read:")
        lines += [f"    {_shown(event)[:_WIDTH]}" for event in examples]
    return Report(lines, fault)


def _columns(source: Source, findings: Findings) -> list[str]:
    if not any(findings.columns.values()):
        findings.note((), known_columns(list(findings.columns), source))
    meanings = {
        name[:40]: ", ".join(sorted(fields)) or "(not used)" for name, fields in findings.columns.items() if name
    }
    width = max(map(len, meanings), default=0)
    lines = [f"  {name:{width}}  ->  {meaning}" for name, meaning in meanings.items()]
    lines += [f"  {field} is always {value}" for field, value in source.set.items()]
    lines += [f"  only rows with {key}={cell}" for key, cell in source.where.items()]
    if source.prefix:
        lines.append(f"  item ids begin with {source.prefix}")
    if findings.date_order:
        lines.append(f"  dates have the {'day' if findings.date_order == 'dmy' else 'month'} first")
    return lines


def _shown(event: Event) -> str:
    fields = msgspec.to_builtins(event)
    times = {name: iso_text(fields[name]) for name in TIME_FIELDS if name in fields}
    return msgspec.json.encode(fields | times).decode()
