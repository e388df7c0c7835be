"""Messages in a schema registry's framing: a zero byte, a schema's id, and then Avro, Protobuf or JSON.

Each is turned into the JSON that says the same, and then read as any other message is.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import tzinfo
from typing import Any, TypeAlias
from urllib.parse import unquote, urlsplit

from streamproc.errors import StreamprocError, UnreachableError, UnreadableSchemaError, UsageError
from streamproc.events.decode import TOO_LONG, Decoded, Refusal, refusal
from streamproc.events.types import MAX_MESSAGE_BYTES
from streamproc.sources.topics import Decoder, Messages

try:
    from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError

    from streamproc.sources.avro import avro_reader
    from streamproc.sources.protobuf import protobuf_reader
except ImportError:
    raise UsageError("--schema-registry needs more libraries. Install streamproc with its extra `registry`") from None

Reader: TypeAlias = Callable[[Sequence[bytes]], Sequence[bytes | str]]  # each body's JSON, or why it has none

_HEADER = 5
_NO_SUCH_SCHEMA = 40403
_SECONDS = 3  # a worker does nothing else meanwhile


class Registry:
    """A registry with Confluent's API. It is asked once for each schema."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        login, _, host = parts.netloc.rpartition("@")
        self._shown = parts._replace(netloc=host).geturl()
        config = {"url": self._shown, "timeout": _SECONDS, "max.retries": 0}
        self._client: Any = SchemaRegistryClient(config | ({"basic.auth.user.info": unquote(login)} if login else {}))
        self._readers: dict[bytes, Reader] = {}
        avro_reader('"null"', {})([])  # compiles now, when no consumer group waits for this worker

    def before(self, decode: Decoder) -> Decoder:
        """A decoder that also takes framed messages."""

        def decode_framed(messages: Messages, now: int, timezone: tzinfo | None) -> Decoded:
            plain, refusals = self.to_json(messages)
            decoded = decode(plain, now, timezone)
            return decoded._replace(refusals=sorted(decoded.refusals + refusals, key=lambda bad: bad.message))

        return decode_framed

    def to_json(self, messages: Messages) -> tuple[list[bytes | None], list[Refusal]]:
        """The messages as JSON, with an empty array for each that is refused. Raises if the registry fails."""
        plain: list[Any] = list(messages)
        framed, refusals = defaultdict(list), []
        for at, message in enumerate(messages):
            if message and not message[0] and len(message) >= _HEADER:
                framed[message[:_HEADER] if len(message) <= MAX_MESSAGE_BYTES else b""].append(at)
        for header, places in framed.items():
            read = self._readers.get(header) or (self._reader(header) if header else _refusing(TOO_LONG))
            for at, text in zip(places, read([plain[at][_HEADER:] for at in places]), strict=True):
                if type(text) is str:
                    refusals.append(refusal(at, text, plain[at]))
                    text = b"[]"
                plain[at] = text
        return plain, refusals

    def _reader(self, header: bytes) -> Reader:
        number = int.from_bytes(header)
        try:
            schema = self._client.get_schema(number)
            if schema.schema_type == "JSON":
                reader: Reader = list
            elif schema.schema_type == "PROTOBUF":
                self._client.clear_caches()  # which keep a schema in the first form that was asked for
                schema = self._client.get_schema(number, fmt="serialized")
                reader = protobuf_reader(schema.schema_str, self._referred(schema, "serialized"))
            else:
                reader = avro_reader(schema.schema_str, self._referred(schema, None))
        except SchemaRegistryError as error:
            if error.error_code == _NO_SUCH_SCHEMA:
                return _refusing(f"the schema registry has no schema {number}")
            kind = (
                UnreachableError if error.http_status_code >= 500 or error.http_status_code == 429 else StreamprocError
            )
            raise kind(self._complaint(f"status {error.http_status_code}: {error.error_message[:200]}")) from None
        except UnreadableSchemaError as error:
            raise StreamprocError(self._complaint(f"its schema {number} cannot be read: {error}")) from None
        except Exception as error:  # which errors a failed request raises depends on the client's version
            raise UnreachableError(self._complaint(type(error).__name__)) from None
        self._readers[header] = reader
        return reader

    def _referred(self, schema: Any, form: str | None) -> dict[str, str]:
        """By name, the schemas that this one rests on, each after those that it rests on."""
        found: dict[str, str] = {}
        for reference in schema.references or ():
            other = self._client.get_version(reference.subject, reference.version, True, form).schema
            found |= self._referred(other, form) | {reference.name: other.schema_str}
        return found

    def _complaint(self, cause: str) -> str:
        return f"The schema registry at {self._shown} cannot be used ({cause}). Check the setting --schema-registry"


def _refusing(reason: str) -> Reader:
    return lambda bodies: [reason] * len(bodies)
