"""Avro as JSON."""

from collections.abc import Callable, Mapping, Sequence
from io import BytesIO
from typing import Any

import fastavro
import msgspec

from streamproc.errors import UnreadableSchemaError
from streamproc.sources.flat_avro import Program, UnsupportedError

_encode = msgspec.json.Encoder(decimal_format="number").encode


def avro_reader(text: str, referred: Mapping[str, str]) -> Callable[[Sequence[bytes]], list[bytes | str]]:
    """What gives the JSON of each body that was written by this schema, or else why it cannot."""
    named: dict[str, Any] = {}
    try:
        *_, schema = (fastavro.parse_schema(msgspec.json.decode(each), named) for each in (*referred.values(), text))
    except Exception as error:
        raise UnreadableSchemaError(str(error)[:200]) from None

    def read(body: bytes) -> bytes | str:
        try:
            record = fastavro.schemaless_reader(stream := BytesIO(body), schema)
            return _encode(record) if stream.tell() == len(body) else "the Avro is longer than its schema says"
        except Exception as error:  # damaged bytes can fail in any way
            return f"the Avro does not fit its schema ({type(error).__name__})"

    try:
        program = Program(schema, named)
    except UnsupportedError:
        return lambda bodies: list(map(read, bodies))
    return lambda bodies: [line or read(body) for line, body in zip(program.run(bodies), bodies, strict=True)]
