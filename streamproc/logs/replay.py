"""Running logs through the engine and writing what comes out."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from streamproc.engine import Engine
from streamproc.events.records import ItemRecord, Profile, Ranking, Rejection, Score
from streamproc.events.text_model import embedder
from streamproc.logs.output import open_records, require_distinct
from streamproc.logs.reading import Log, read_logs
from streamproc.logs.summary import summarise
from streamproc.settings import Rules
from streamproc.sources.source import Source


class Outputs(NamedTuple):
    """Where each kind of record goes: a path, "-" for standard output, or None for nowhere."""

    records: str | None = None
    profiles: str | None = None
    rankings: str | None = None
    rejected: str | None = None
    scores: str | None = None


class _AllRejectedError(Exception):
    """Discards the outputs that are open."""


def replay(
    sources: Sequence[Source], engine: Engine, rules: Rules, outputs: Outputs, *, finish: bool = False
) -> tuple[Log, list[str]]:
    """Replay the sources, and give their counts and the lines of a summary.

    No file appears unless the replay reaches its end. If every event is rejected, only the rejections are written.
    """
    require_distinct([source.path for source in sources], outputs)
    embed = embedder(rules.text_model)
    with (
        open_records(outputs.rejected, Rejection) as reject,
        suppress(_AllRejectedError),
        open_records(outputs.records, ItemRecord) as write,
        open_records(outputs.rankings, Ranking) as write_rankings,
        open_records(outputs.scores, Score) as write_scores,
        open_records(outputs.profiles, Profile) as write_profiles,
    ):
        log = read_logs(sources, rules.timezone, reject if outputs.rejected else None, show_progress=True)
        if log.failed and not log.accepted:
            raise _AllRejectedError
        for events in log:
            write(engine.apply(embed(events)))
        rankings = engine.rankings()
        write_rankings(rankings)
        engine.version = engine.now  # so that a later replay's are higher, and a live worker's higher still
        write_scores(engine.scores())
        if finish:
            write(engine.finish())
        if outputs.profiles:
            write_profiles(engine.profiles())
    return log, log.report() + (summarise(engine.counts(), rankings, rules, log.bursts) if log.accepted else [])
