"""Runs events through the engine with no servers, and keeps all that comes out."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from os import PathLike
from typing import Any, Literal

import msgspec

from streamproc.api.arguments import AnyEvent, encode_event, read_keywords
from streamproc.engine import Engine
from streamproc.errors import StreamprocError
from streamproc.events.records import (
    LikeOutcome,
    LikePrediction,
    Profile,
    Ranking,
    Rejection,
    VoteOutcome,
    VotePrediction,
    Withdrawal,
)
from streamproc.events.text_model import embedder
from streamproc.events.times import wall_clock
from streamproc.logs.reading import Log, read_logs
from streamproc.logs.sorting import BATCH_ROWS
from streamproc.settings import Rules
from streamproc.sources.messages import decode_events

Part = Literal["predictions", "outcomes", "withdrawals", "rankings", "profiles", "rejected"]


@dataclass(repr=False)
class Replay:
    """What a replay gave. `rankings` are the lists at the last event. A rejection's `line` counts events from 1."""

    predictions: list[VotePrediction | LikePrediction] = field(default_factory=list)
    outcomes: list[VoteOutcome | LikeOutcome] = field(default_factory=list)
    withdrawals: list[Withdrawal] = field(default_factory=list)
    rankings: list[Ranking] = field(default_factory=list)
    profiles: list[Profile] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)

    def rows(self, part: Part) -> list[dict[str, Any]]:
        """One of the lists as dictionaries, ready for a data frame."""
        rows: list[dict[str, Any]] = msgspec.to_builtins(getattr(self, part))
        return rows

    def __repr__(self) -> str:
        return f"<Replay: {', '.join(f'{len(held):,} {part}' for part, held in vars(self).items())}>"


def replay(events: Iterable[AnyEvent] | str | PathLike[str], *, finish: bool = False, **settings: object) -> Replay:
    """Replay events in any order, or a log file, as `streamproc replay` would. `finish` then settles what is open.

    Other keywords are the command's settings, such as `horizon="2d"` and `early_votes=3`. Raises StreamprocError if
    every event is bad, or over 1% of at least 100.
    """
    rules, result = read_keywords(Rules, settings), Replay()
    if isinstance(events, str | PathLike):
        log = read_logs([events], rules.timezone, result.rejected.extend)
    else:
        log = _gather(events, rules, result.rejected.extend)
    if log.failed:
        log.sorter.close()
        raise StreamprocError("\n".join(log.report()))
    engine, embed = Engine(rules), embedder(rules.text_model)
    records = [record for batch in log for record in engine.apply(embed(batch))]
    result.rankings = engine.rankings()
    for record in records + (engine.finish() if finish else []):
        getattr(result, f"{record.kind}s").append(record)
    result.profiles = list(engine.profiles())
    return result


def _gather(events: Iterable[AnyEvent], rules: Rules, reject: Callable[[list[Rejection]], None]) -> Log:
    log, messages, first = Log(show_progress=False), map(encode_event, events), 1
    while batch := list(islice(messages, BATCH_ROWS)):
        table, _, refusals = decode_events(batch, wall_clock(), rules.timezone)
        refusals = [refusal._replace(message=first + refusal.message) for refusal in refusals]
        log.sorter.add(table)
        log.count(len(table.rows), refusals, "event")
        reject([bad.rejection(line=bad.message) for bad in refusals])
        first += len(batch)
    return log
