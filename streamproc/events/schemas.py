"""JSON Schemas of every event and record. `python -m streamproc.events.schemas schemas` writes them."""

import re
import sys
from pathlib import Path
from typing import Any, get_args

import msgspec

from streamproc.events.records import ItemRecord, Profile, Ranking, Rejection, Score
from streamproc.events.types import EVENT_TYPES, Event

_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def schema_files() -> dict[str, bytes]:
    """Each schema's text, by its path under the folder of schemas."""
    shapes: dict[str, Any] = {"event": Event, "item-record": ItemRecord}
    for folder, types in (
        ("events", EVENT_TYPES),
        ("records", (*get_args(ItemRecord), *get_args(Score), Ranking, Rejection, Profile)),
    ):
        shapes |= {f"{folder}/{re.sub('(?<=.)(?=[A-Z])', '-', shape.__name__).lower()}": shape for shape in types}
    return {f"{name}.json": _text(shape) for name, shape in shapes.items()}


def _text(shape: Any) -> bytes:
    members, definitions = msgspec.json.schema_components(get_args(shape) or [shape])
    for definition in definitions.values():
        # A record is always written with its constants, such as `kind`, though the types give them defaults.
        constants = [name for name, field in definition["properties"].items() if "default" in field and "enum" in field]
        definition["required"] = constants + definition["required"]
    root = {"oneOf": members} if len(members) > 1 else definitions.pop(shape.__name__)
    schema = {"$schema": _DIALECT, **root} | ({"$defs": definitions} if definitions else {})
    return msgspec.json.format(msgspec.json.encode(schema)) + b"\n"


if __name__ == "__main__":
    for name, text in schema_files().items():
        path = Path(sys.argv[1], name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text)
