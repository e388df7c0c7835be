"""The flags that several commands share, and the sources that they name."""

import dataclasses
import glob
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Container
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamproc.errors import UsageError
from streamproc.events.times import parse_time
from streamproc.settings import Reading, Rules, Services
from streamproc.settings.file import LIST_KEYS, PAIR_KEYS, SETTINGS_FILE, column_names, pairs, read_file
from streamproc.settings.lookup import read_settings, read_value
from streamproc.settings.values import duration, duration_text
from streamproc.sources.source import Source

if TYPE_CHECKING:
    from streamproc.sources.topics import Decoder, TopicSource


def add_settings(parser: ArgumentParser, *groups: Any, only: Container[str] | None = None) -> None:
    """Give the parser a flag for each setting of these dataclasses, or `only` for some."""
    for group in groups:
        section = parser.add_argument_group(group.__name__.lower())
        for setting in dataclasses.fields(group):
            if only is not None and setting.name not in only:
                continue
            default = duration_text(setting.default) if setting.metadata["read"] is duration else setting.default  # type: ignore[arg-type]
            meaning = setting.metadata["help"] + ("" if default is None else f" (default {default})")
            section.add_argument("--" + setting.name.replace("_", "-"), metavar="X", help=meaning)


def add_logs(parser: ArgumentParser) -> None:
    """Give the parser LOG... and the flags that say how to read logs."""
    meaning = f"a file of events, or - for standard input (default: each [[source]] path in {SETTINGS_FILE})"
    parser.add_argument("logs", nargs="*", metavar="LOG", help=meaning)
    section = parser.add_argument_group("columns", "--map, --set, --values and --where may be repeated")
    section.add_argument("--map", action="append", metavar="FIELD=COLUMN", help="name the column of a field")
    section.add_argument("--set", action="append", metavar="FIELD=VALUE", help="give a field one value in every row")
    section.add_argument("--values", action="append", metavar="TEXT=1", help="translate a vote or a type")
    meaning = "read only these rows; COLUMN= is an empty cell, and != gives the other rows"
    section.add_argument("--where", action="append", metavar="COLUMN=VALUE", help=meaning)
    add_check(section)
    add_settings(parser, Reading)


def add_check(parser: Any) -> None:
    """Give the parser --check, which then runs in place of the command."""
    parser.add_argument("--check", action="store_true", help="show how the input is understood, and change nothing")


def read_sources(arguments: Namespace) -> list[Source]:
    """The logs named, or else the paths of the settings file. A named log keeps the [[source]] that it has there."""
    declared = [(path, table) for table in read_file()["source"] if "path" in table for path in _paths(table["path"])]
    named: list[tuple[str, dict[str, Any]]] = []
    for log in arguments.logs:
        named += [(log, table) for path, table in declared if Path(path).resolve() == Path(log).resolve()] or [
            (log, {})
        ]
    if not named and not declared:
        raise UsageError(f"name a log, or give a [[source]] with a path in {SETTINGS_FILE}")
    if arguments.logs.count("-") > 1:
        raise UsageError("standard input can be read only once. Give - once")
    chosen = named or declared
    return [_source(arguments, path, table, several=len(chosen) > 1) for path, table in chosen]


def read_topics(arguments: Namespace) -> list["TopicSource"]:
    """The site's own topics that the settings file names."""
    from streamproc.sources.topics import TopicSource

    topics: list[TopicSource] = []
    for table in read_file()["source"]:
        if "topic" in table:
            topic = read_value(_reader(Services, "votes_topic"), table["topic"], f"topic in {SETTINGS_FILE}")
            source, start = _source(arguments, topic, table), table.get("start", "earliest")
            if (start := str(start).lower()) not in ("earliest", "latest"):
                try:
                    start = parse_time(start, source.timezone)
                except ValueError as error:
                    raise UsageError(f"the start of {topic} must be earliest, latest or a time. It {error}") from None
            if any(other.topic == topic and (other.start != start or other.source == source) for other in topics):
                remedy = "Give them one `start`, and tell them apart by `where` or by type"
                raise UsageError(f"two sources in {SETTINGS_FILE} name the topic {topic}. {remedy}")
            topics.append(TopicSource(topic, start, source))
    return topics


def read_inputs(arguments: Namespace) -> dict[str, tuple["Decoder", str | int]]:
    """Each topic that a worker reads: its decoder, and where to begin if no offset is stored."""
    from streamproc.kafka.topics import INPUTS
    from streamproc.sources.messages import decode_events
    from streamproc.sources.topics import topic_decoder

    services, sources, framed = read_settings(arguments, Services), read_topics(arguments), with_registry(arguments)
    own = {services.topic(role): (framed(decode_events), "earliest") for role in INPUTS}
    return own | {
        topic: (framed(topic_decoder([source for source in sources if source.topic == topic])), start)
        for topic, start in {source.topic: source.start for source in sources}.items()
    }


def with_registry(arguments: Namespace) -> Callable[["Decoder"], "Decoder"]:
    """What lets a decoder read framed messages too, if --schema-registry is set."""
    if not (url := read_settings(arguments, Services).schema_registry):
        return lambda decode: decode
    from streamproc.sources.registry import Registry

    return Registry(url).before


def _paths(pattern: object) -> list[str]:
    path = Path(str(pattern)).expanduser()
    return ([] if path.exists() else sorted(glob.glob(str(path)))) or [str(path)]  # noqa: PTH207


def _source(arguments: Namespace, path: str, table: dict[str, Any], *, several: bool = False) -> Source:
    """Each choice comes from a flag, or else the source's own table, or else the settings that serve all sources."""
    in_file = read_file()
    chosen: dict[str, Any] = {key: {} for key in PAIR_KEYS}
    for layer in (in_file, table, vars(arguments)):
        given = {key: pairs(layer.get(key) or [], key) for key in PAIR_KEYS}
        for key, rival in (("map", "set"), ("set", "map"), ("values", "values"), ("where", "where")):
            chosen[key] = {name: text for name, text in chosen[key].items() if name not in given[rival]} | given[key]
    for group, name in ((Reading, "encoding"), (Reading, "date_order"), (Rules, "timezone")):
        if name in table and getattr(arguments, name, None) is None:
            chosen[name] = read_value(_reader(group, name), table[name], f"the {name} of {path}")
        else:
            chosen[name] = getattr(read_settings(arguments, group), name)
    delay = read_value(duration, table["delay"], f"the delay of {path}") if "delay" in table else 0
    chosen |= {key: column_names(table[key], key) for key in LIST_KEYS if key in table}
    own = pairs(table.get("map") or [], "map")
    chosen["shared"] = frozenset(name for name, column in chosen["map"].items() if several and own.get(name) != column)
    if several and not table.get("where"):
        chosen["shared"] |= {"where"} if chosen["where"] else set()
    return Source(path, prefix=str(table.get("prefix", "")), delay=delay, **chosen)


def _reader(group: Any, name: str) -> Any:
    return group.__dataclass_fields__[name].metadata["read"]
