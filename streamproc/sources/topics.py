"""A site's existing Kafka topics, read through the same mapping as its files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import Literal, TypeAlias

from streamproc.events.decode import Decoded, join_decoded
from streamproc.sources.messages import MessageReader
from streamproc.sources.source import Findings, Source

Messages: TypeAlias = Sequence[bytes | None]
Decoder: TypeAlias = Callable[[Messages, int, tzinfo | None], Decoded]


@dataclass(frozen=True)
class TopicSource:
    """A topic, where to begin when no offset is stored (a time is in microseconds), and how to read it."""

    topic: str
    start: Literal["earliest", "latest"] | int = "earliest"
    source: Source = field(default_factory=Source)
    findings: Findings = field(default_factory=Findings, compare=False, repr=False)
    _readers: dict[tzinfo | None, MessageReader] = field(default_factory=dict, compare=False, repr=False)

    def decode(self, messages: Messages, now: int, timezone: tzinfo | None = None) -> Decoded:
        """As `messages.decode_events`, through the source's mapping. A tombstone is no error."""
        return self.reader(timezone).decode(messages, now)

    def reader(self, timezone: tzinfo | None) -> MessageReader:
        """What decodes the messages when this is the default zone."""
        if timezone not in self._readers:
            zoned = replace(self.source, timezone=self.source.timezone or timezone)
            self._readers[timezone] = MessageReader(zoned, self.findings, learns=False, is_empty=_is_tombstone)
        return self._readers[timezone]


def _is_tombstone(message: bytes | None) -> bool:
    return message is None or message.strip() in (b"", b"null")


def topic_decoder(sources: Sequence[TopicSource]) -> Decoder:
    """What reads a topic through each of its sources. A message that several refuse alike is refused once."""

    def decode(messages: Messages, now: int, timezone: tzinfo | None) -> Decoded:
        parts = [source.decode(messages, now, timezone) for source in sources]
        if len(parts) == 1:
            return parts[0]
        joined = join_decoded(parts)
        return joined._replace(refusals=list(dict.fromkeys(joined.refusals)))

    return decode
