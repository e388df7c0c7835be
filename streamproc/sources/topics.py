"""A site's existing Kafka topics, read through the same mapping as its files."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import Literal

from streamproc.events.decode import Decoded
from streamproc.sources.messages import MessageReader
from streamproc.sources.source import Findings, Source


@dataclass(frozen=True)
class TopicSource:
    """A topic, where to begin when no offset is stored (a time is in microseconds), and how to read it."""

    topic: str
    start: Literal["earliest", "latest"] | int = "earliest"
    source: Source = field(default_factory=Source)
    findings: Findings = field(default_factory=Findings, compare=False, repr=False)
    _readers: dict[tzinfo | None, MessageReader] = field(default_factory=dict, compare=False, repr=False)

    def decode(self, messages: Sequence[bytes | None], now: int, timezone: tzinfo | None = None) -> Decoded:
        """As `events.decode.decode`, but a tombstone is no error. A message reads the same in any batch."""
        events, places, refusals = self.reader(timezone).decode(messages, now)
        return Decoded(events, places, [bad for bad in refusals if messages[bad.message] not in (None, b"null")])

    def reader(self, timezone: tzinfo | None) -> MessageReader:
        """What decodes the messages when this is the default zone."""
        if timezone not in self._readers:
            zoned = replace(self.source, timezone=self.source.timezone or timezone)
            self._readers[timezone] = MessageReader(zoned, self.findings, learns=False)
        return self._readers[timezone]
