"""Connecting to Kafka, making topics, finding offsets and publishing."""

import asyncio
import logging
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any
from zlib import crc32

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.conn import collect_hosts
from aiokafka.helpers import create_ssl_context
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.protocol.metadata import MetadataRequest

from streamproc.cancellation import heeding_cancellation
from streamproc.errors import StreamprocError, UnreachableError, UsageError
from streamproc.events.times import MILLISECOND, wall_clock
from streamproc.kafka.tokens import HeedingConnection, tokens_of
from streamproc.settings import Services

PATIENCE_SECONDS = 15
_BATCH_BYTES = 512 << 10
_SET_ON_THE_TOPIC = 1
_DENIALS = (
    *(errors.TopicAuthorizationFailedError, errors.GroupAuthorizationFailedError),
    *(errors.ClusterAuthorizationFailedError, errors.AuthenticationFailedError, errors.SaslAuthenticationFailed),
    *(errors.AuthenticationMethodNotSupported, errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError),
    errors.TransactionalIdAuthorizationFailed,
)
# Asking again would get the same answer, so none of these is an outage.
_REFUSALS = {
    errors.InvalidSessionTimeoutError: "Set --session-timeout within its group.min.session.timeout.ms and the maximum",
    errors.InconsistentGroupProtocolError: "Another program uses the consumer group of this --name. Choose another",
    errors.InvalidGroupIdError: "Choose another --name",
    errors.InvalidTopicError: "Check the topics' names",
    errors.PolicyViolationError: "Ask its operator what it allows",
    errors.InvalidTimestampError: "Check this machine's clock",
    errors.RecordListTooLargeError: "Raise the topic's segment.bytes",
    errors.UnsupportedVersionError: "Use a later version of Kafka",
    errors.IncompatibleBrokerVersion: "Use a later version of Kafka",
}

# Its errors reach callers as exceptions. Its log repeats each of them many times a second.
logging.getLogger("aiokafka").setLevel(logging.CRITICAL + 1)


def client_options(services: Services) -> dict[str, Any]:
    """Where the brokers are and how to sign in, for any aiokafka client."""
    options: dict[str, Any] = {
        "bootstrap_servers": services.kafka,
        "client_id": "streamproc",
        "security_protocol": services.kafka_security,
    }
    if services.kafka_security.endswith("SSL"):
        try:
            options["ssl_context"] = create_ssl_context(
                cafile=services.kafka_ca, certfile=services.kafka_cert, keyfile=services.kafka_key
            )
        except (OSError, ssl.SSLError) as error:
            raise UsageError(f"--kafka-ca, --kafka-cert or --kafka-key cannot be read: {error}") from None
    if services.kafka_mechanism in ("OAUTHBEARER", "AWS_MSK_IAM"):
        if not services.kafka_security.startswith("SASL"):
            raise UsageError(f"{services.kafka_mechanism} needs --kafka-security SASL_SSL")
        options |= {"sasl_mechanism": "OAUTHBEARER", "sasl_oauth_token_provider": tokens_of(services)}
    elif services.kafka_security.startswith("SASL"):
        if services.kafka_username is None or services.kafka_password is None:
            raise UsageError(f"{services.kafka_security} needs --kafka-username and STREAMPROC_KAFKA_PASSWORD")
        options["sasl_mechanism"] = services.kafka_mechanism
        options["sasl_plain_username"] = services.kafka_username
        options["sasl_plain_password"] = services.kafka_password
    return options


@asynccontextmanager
async def asking(services: Services, seconds: float | None = PATIENCE_SECONDS) -> AsyncIterator[None]:
    """Turn the client's failures, and silence for this long, into one of our errors."""
    try:
        with heeding_cancellation():
            async with asyncio.timeout(seconds):
                yield
    except (errors.KafkaError, OSError) as error:
        name = type(error).__name__
        if isinstance(error, _DENIALS):
            remedy = "Check the user, the password and the user's rights (see docs/connecting.md)"
            raise StreamprocError(f"Kafka at {services.kafka} refused access ({_words(error)}). {remedy}") from None
        for kind in (kind for kind in _REFUSALS if isinstance(error, kind) or kind.__name__ in str(error)):
            raise StreamprocError(f"Kafka at {services.kafka} refused ({_words(error)}). {_REFUSALS[kind]}") from None
        remedy = "Check that it is running, and the settings --kafka and --kafka-security"
        if isinstance(error, ssl.SSLCertVerificationError):
            name, remedy = error.verify_message.rstrip("."), "Check its certificate, and the setting --kafka-ca"
        raise UnreachableError(f"Kafka at {services.kafka} cannot be used ({name}). {remedy}") from None


def _words(error: BaseException) -> str:
    """The error's name, and what the broker said or what it was about."""
    said = [str(part) for part in error.args if isinstance(part, str | set | list) and part]
    return ": ".join([type(error).__name__, *said])[:400].rstrip(".")


async def close_quietly(close: Any) -> None:
    """Close a client whose broker may be gone. That takes a task of its own, as it can raise CancelledError."""
    closing = asyncio.gather(close(), return_exceptions=True)
    await asyncio.wait([closing], timeout=3)
    closing.add_done_callback(lambda done: done.exception())
    closing.cancel()


class Kafka:
    """One connection's worth of clients. After any error, connect again."""

    def __init__(self, services: Services, stack: AsyncExitStack) -> None:
        self.services, self._stack, self._options = services, stack, client_options(services)
        self._admin = AIOKafkaAdminClient(**self._options)
        self._lookup = AIOKafkaConsumer(**self._options, isolation_level="read_committed", enable_auto_commit=False)
        self._producer = AIOKafkaProducer(**self._options, enable_idempotence=True, max_batch_size=_BATCH_BYTES)
        self._raw_lookup: Any = None
        self.message_limits: dict[str, int] = {}  # by topic, where it is known
        self._starting, self._can_publish = asyncio.Lock(), False

    async def start(self) -> None:
        """Connect, or raise UnreachableError."""
        for close in (self._admin.close, self._lookup.stop, self._producer.stop):
            self._stack.push_async_callback(close_quietly, close)
        async with asking(self.services):
            try:
                for client in (self._admin, self._lookup):
                    await client.start()
                if "sasl_oauth_token_provider" in self._options:  # a refused token shows only at the first request
                    await self._admin.describe_cluster()
            except errors.KafkaError:
                await self._raise_cause()
                raise

    async def _raise_cause(self) -> None:
        """Knock on the first broker again. The clients hide whether a password or a certificate was at fault."""
        options = self._options.copy()
        host, port, _ = collect_hosts(options.pop("bootstrap_servers"), randomize=False)[0]
        if tokens := options.get("sasl_oauth_token_provider"):
            await tokens.current()
        connection = HeedingConnection(host, port, **options)
        try:
            await connection.connect()
        finally:
            connection.close()

    async def topics(self) -> set[str]:
        """The topics that exist, of those that this user may know of."""
        async with asking(self.services):
            return set(await self._admin.list_topics())

    async def existing(self, topics: Iterable[str]) -> set[str]:
        """Those of these topics that exist. Raises StreamprocError if this user may not know whether one does."""
        async with asking(self.services):
            # The client's own call would let the broker create them.
            request = MetadataRequest(list(topics), allow_auto_topic_creation=False)
            reply = await self._admin._send_request(request)  # noqa: SLF001
            codes = {topic: errors.for_code(code) for code, topic, *_ in reply.topics}
            if denied := sorted(topic for topic, code in codes.items() if code is errors.TopicAuthorizationFailedError):
                raise errors.TopicAuthorizationFailedError(", ".join(denied))
            return {topic for topic, code in codes.items() if code is not errors.UnknownTopicOrPartitionError}

    async def create_topics(self, wanted: Mapping[str, tuple[int, dict[str, str]]]) -> None:
        """Create these topics, each with its number of partitions and its settings, and wait until they can be used."""
        async with asking(self.services):
            copies = min(3, len((await self._admin.describe_cluster())["brokers"]))
            new = [NewTopic(topic, count, copies, topic_configs=configs) for topic, (count, configs) in wanted.items()]
            for topic, code, *said in (await self._admin.create_topics(new)).topic_errors:
                if errors.for_code(code) not in (errors.NoError, errors.TopicAlreadyExistsError):
                    cause = _words(errors.for_code(code)(*said))
                    remedy = "Create it yourself, or if it exists let this user describe it"
                    raise StreamprocError(f"Kafka would not create the topic {topic} ({cause}). {remedy}")
            while wanted.keys() - await self.topics():  # noqa: ASYNC110
                await asyncio.sleep(0.05)

    async def partitions(self, topics: Iterable[str]) -> list[TopicPartition]:
        """The partitions that these existing topics have now."""
        async with asking(self.services):
            found = []
            for topic in await self._admin.describe_topics(list(topics)):
                if topic["error_code"]:
                    raise errors.for_code(topic["error_code"])(topic["topic"])
                found += [TopicPartition(topic["topic"], part["partition"]) for part in topic["partitions"]]
            return sorted(found)

    async def offsets(self, partitions: Sequence[TopicPartition], at: str | int) -> dict[TopicPartition, int]:
        """Each partition's offset at "earliest", "latest", or a time in microseconds."""
        if not partitions:
            return {}
        async with asking(self.services):
            if at == "earliest":
                return dict(await self._lookup.beginning_offsets(partitions))
            ends = dict(await self._lookup.end_offsets(partitions))
            if isinstance(at, int):
                firsts = await self._lookup.offsets_for_times(dict.fromkeys(partitions, at // MILLISECOND))
                ends |= {partition: first.offset for partition, first in firsts.items() if first}
            return ends

    async def group_offsets(self, group: str) -> dict[TopicPartition, tuple[int, str]]:
        """The offsets that a consumer group has reported to Kafka, each with its note."""
        async with asking(self.services):
            while True:
                try:
                    return dict(await self._admin.list_consumer_group_offsets(group))
                except errors.KafkaError as error:  # a new cluster takes a moment to make its table of offsets
                    if not error.retriable:
                        raise
                    await asyncio.sleep(0.1)

    async def written_ends(self, partitions: Sequence[TopicPartition]) -> dict[TopicPartition, int]:
        """Each partition's end, counting messages that cannot be read until some open transaction has ended."""
        async with asking(self.services):
            if self._raw_lookup is None:
                self._raw_lookup = AIOKafkaConsumer(**self._options, enable_auto_commit=False)
                self._stack.push_async_callback(close_quietly, self._raw_lookup.stop)
                await self._raw_lookup.start()
            return dict(await self._raw_lookup.end_offsets(partitions)) if partitions else {}

    async def settings_of(self, topic: str) -> tuple[dict[str, str], dict[str, str]]:
        """All of a topic's settings, and those that were set on the topic itself. Both are empty without the right."""
        async with asking(self.services):
            (reply,) = await self._admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])
        entries = [entry for *_, found in reply.resources for entry in found]
        own = {name: value for name, value, _, source, *_ in entries if source == _SET_ON_THE_TOPIC}
        return {name: value for name, value, *_ in entries}, own

    async def replace_settings(self, topic: str, settings: dict[str, str]) -> bool:
        """Make these the topic's own settings, and tell whether the broker allowed it."""
        async with asking(self.services):
            (reply,) = await self._admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, settings)])
        return not any(code for code, *_ in reply.resources)

    async def publish(self, topic: str, keys: Sequence[bytes | None], values: Sequence[bytes]) -> None:
        """Write messages, and return once all are acknowledged. Those with the same key keep their order."""
        if not values:
            return
        async with asking(self.services, 2 * PATIENCE_SECONDS):
            async with self._starting:
                if not self._can_publish:  # only now, as starting needs the right to write
                    await self._producer.start()
                    self._can_publish = True
            count = len(await self._producer.partitions_for(topic))
            now, batches = wall_clock() // MILLISECOND, defaultdict(list)
            batch_bytes = min(_BATCH_BYTES, self.message_limits.get(topic, _BATCH_BYTES))
            appends: list[Any] = [None] * count
            for key, value in zip(keys, values, strict=True):
                partition = crc32(key or value) % count
                append = appends[partition]
                if append is None or append(timestamp=now, key=key, value=value) is None:
                    batch = BatchBuilder(batch_bytes, 0, is_transactional=False)
                    batches[partition].append(batch)
                    appends[partition] = batch.append
                    batch.append(timestamp=now, key=key, value=value)
            sends = [self._send(topic, partition, filled) for partition, filled in batches.items()]
            for result in await asyncio.gather(*sends, return_exceptions=True):
                if isinstance(result, errors.MessageSizeTooLargeError):
                    raise StreamprocError(f"The topic {topic} refused a large message. Raise its max.message.bytes")
                if isinstance(result, errors.TopicAuthorizationFailedError):
                    raise errors.TopicAuthorizationFailedError(f"writing to {topic}")
                if isinstance(result, BaseException):
                    raise result

    async def _send(self, topic: str, partition: int, batches: list[Any]) -> None:
        for batch in batches:
            batch.close()
            await (await self._producer.send_batch(batch, topic, partition=partition))


@asynccontextmanager
async def connect(services: Services) -> AsyncIterator[Kafka]:
    """A connection to Kafka, closed on leaving."""
    async with AsyncExitStack() as stack:
        kafka = Kafka(services, stack)
        await kafka.start()
        yield kafka
