"""From any number of logs to one series of events in time order."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import tzinfo
from os import PathLike, fspath
from pathlib import Path

from streamproc.errors import StreamprocError
from streamproc.events.decode import Refusal
from streamproc.events.records import Rejection
from streamproc.events.table import Events
from streamproc.events.times import wall_clock
from streamproc.logs.bursts import Bursts
from streamproc.logs.formats import read_source
from streamproc.logs.progress import progress
from streamproc.logs.sorting import Sorter
from streamproc.sources.columns import has_column, no_such_column
from streamproc.sources.meanings import unmatched_keys
from streamproc.sources.source import Findings, Source

_MOST_REASONS = 1000


class ReadCounts:
    """How many events were good, how many were rejected, and why."""

    def __init__(self) -> None:
        self.accepted = 0
        self.rejected = 0
        self.notes: list[str] = []
        self._reasons: Counter[str] = Counter()
        self._first_seen: dict[str, str] = {}

    def count(self, accepted: int, refusals: Iterable[Refusal], place: str) -> None:
        """Add a batch. `place` and a refusal's number together say where it was."""
        self.accepted += accepted
        for refusal in refusals:
            self.rejected += 1
            reason = re.sub(r" \(byte \d+\)", "", refusal.reason)
            if reason in self._reasons or len(self._reasons) < _MOST_REASONS:
                self._reasons[reason] += 1
                self._first_seen.setdefault(reason, f"{place} {refusal.message}")

    @property
    def failed(self) -> bool:
        """Whether all events were rejected, or over 1% of at least 100."""
        total = self.accepted + self.rejected
        return self.rejected > 0 and (not self.accepted or 100 <= total < 100 * self.rejected)

    def report(self) -> list[str]:
        """Lines for a summary: the counts, and the commonest reasons."""
        total = self.accepted + self.rejected
        share = f" ({self.rejected / total:.1%})" if self.rejected else ""
        return [
            f"{total:,} events read, {self.rejected:,} rejected{share}" if total else "The input holds no events",
            *(
                f"  {count:,} x {reason} (first at {self._first_seen[reason]})"
                for reason, count in self._reasons.most_common(5)
            ),
            *self.notes,
        ]

    def conclude(self, read: Sequence[tuple[Source, Findings]]) -> None:
        """Note what the sources passed over. Raises UsageError if, of the keys of --values, only `*` matched."""
        if skipped := sum(findings.skipped for _, findings in read):
            self.notes.append(f"{skipped:,} rows gave no event: --values or --where left them out, or they hold none")
        self.notes += unmatched_keys(read)

    def require_sound(self) -> None:
        """Raise StreamprocError if too many events were rejected."""
        if self.failed:
            raise StreamprocError(
                f"{'over 1% of the' if self.accepted else 'all'} events were rejected. "
                "--check shows how the input is understood, and --rejected FILE lists every rejection"
            )


class Log(ReadCounts):
    """Logs that have been read to the end. Iterating, once, gives their good events in batches, in time order."""

    def __init__(self, show_progress: bool) -> None:
        super().__init__()
        self.sorter = Sorter()
        self.bursts = Bursts(0)  # of the events given out so far
        self._show_progress = show_progress

    def __iter__(self) -> Iterator[Events]:
        self.bursts = Bursts(self.accepted)
        try:
            with progress("events", self.accepted, "", shown=self._show_progress) as advance:
                for events in self.sorter.batches():
                    self.bursts.add(events)
                    yield events
                    advance(len(events.rows))
        finally:
            self.sorter.close()


def read_logs(
    logs: Iterable[Source | str | PathLike[str]],
    timezone: tzinfo | None = None,
    reject: Callable[[list[Rejection]], object] | None = None,
    *,
    show_progress: bool = False,
) -> Log:
    """Read logs of any format and size. Events come by time, then file, then line. Bad ones are passed to `reject`.

    A file that cannot be understood raises StreamprocError here, before any event is given out.
    """
    sources = [log if isinstance(log, Source) else Source(fspath(log)) for log in logs]
    sizes = [file_size(source) for source in sources]
    findings = [Findings() for _ in sources]
    log, now = Log(show_progress), wall_clock()
    try:
        with progress("reading", sum(sizes) if all(sizes) else None, "B", shown=show_progress) as advance:
            for source, found in zip(sources, findings, strict=True):
                zoned = replace(source, timezone=source.timezone or timezone)
                for events, _, refusals in read_source(zoned, found, now, advance):
                    log.sorter.add(events)
                    log.count(len(events.rows), refusals, f"{source.name} line")
                    if reject and refusals:
                        reject([bad.rejection(file=source.path, line=bad.message) for bad in refusals])
        _require_shared_columns(sources, [name for found in findings for name in found.columns])
        log.conclude(list(zip(sources, findings, strict=True)))
    except BaseException:
        log.sorter.close()
        raise
    return log


def _require_shared_columns(sources: list[Source], names: list[str]) -> None:
    for source in sources:
        for flag, column, field in source.named_columns():
            if field in source.shared and not has_column(names, column):
                raise no_such_column(flag, column, names)


def file_size(source: Source) -> int:
    """The size in bytes, or 0 for a pipe. Raises StreamprocError if there is no such file."""
    path = Path(source.path)
    if source.path == "-":
        return 0
    if path.is_dir():
        raise StreamprocError(f"{path} is a folder. Name the files in it, as in {path / '*'}")
    if not path.exists():
        raise StreamprocError(f"{path} does not exist. Check the path")
    return path.stat().st_size
