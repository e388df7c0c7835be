"""The settings that say where input comes from, and how it is read."""

from dataclasses import dataclass

from streamproc.settings.values import matching, one_of, setting, whole_number


def _encoding(text: str) -> str:
    try:
        "".encode(text)
    except (LookupError, ValueError):
        raise ValueError("must be an encoding's name, such as cp1252, latin-1 or utf-16") from None
    return text


_name = matching(r"[A-Za-z0-9][\w.-]{0,199}", "letters, digits, dots, dashes and underscores")
_brokers = matching(r"[^\s,/@]+:\d+(,[^\s,/@]+:\d+)*", "HOST:PORT, or several with commas between")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM")
_extensions = matching(
    r"[A-Za-z]+=[^,]+(,[A-Za-z]+=[^,]+)*", "pairs such as logicalCluster=lkc-1,identityPoolId=pool-2"
)
_web_url = matching(
    r"https?://([^\s/?#@:]+:[^\s/?#@]*@)?([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?(/[^\s@]*)?",
    "a URL that starts with https:// or http://. Percent-encode any special characters in its password",
)
_redis_url = matching(
    r"(rediss?(\+sentinel)?|unix)://\S+",
    "a URL that starts with redis://, rediss://, unix:// or redis+sentinel://",
)


@dataclass(frozen=True)
class Reading:
    """How the text of a site's own files and topics is read."""

    encoding: str = setting("utf-8", _encoding, "the encoding of text files")
    date_order: str | None = setting(None, one_of("dmy", "mdy"), "dmy or mdy: how to read a date such as 01/02/2024")


@dataclass(frozen=True)
class Services:
    """Where Kafka and Redis are, and the names used in them."""

    name: str = setting("streamproc", _name, "names the topics, the consumer group and the Redis keys")
    kafka: str = setting("localhost:9092", _brokers, "Kafka brokers, as HOST:PORT")
    redis: str = setting("redis://localhost:6379", _redis_url, "the URL of Redis", secret=True)
    kafka_security: str = setting(
        "PLAINTEXT", one_of("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"), "PLAINTEXT, SSL or SASL_ and either"
    )
    kafka_mechanism: str = setting("PLAIN", one_of(*_MECHANISMS), f"one of {', '.join(_MECHANISMS)}")
    kafka_username: str | None = setting(None, str, "the SASL user, or the OAuth client's id")
    kafka_password: str | None = setting(None, str, "its password; best given in the environment", secret=True)
    kafka_token_url: str | None = setting(None, _web_url, "for OAUTHBEARER: the OAuth server's token endpoint")
    kafka_token_file: str | None = setting(None, str, "for OAUTHBEARER: a file that holds the current token")
    kafka_scope: str | None = setting(None, str, "for OAUTHBEARER: the scope to ask for")
    kafka_extensions: str | None = setting(None, _extensions, "for OAUTHBEARER: SASL extensions, as A=1,B=2")
    kafka_ca: str | None = setting(None, str, "a file of certificates to trust, in place of the system's")
    kafka_cert: str | None = setting(None, str, "a file with this client's certificate")
    kafka_key: str | None = setting(None, str, "a file with this client's private key")
    schema_registry: str | None = setting(None, _web_url, "a registry, for Avro or Protobuf topics", secret=True)
    partitions: int = setting(8, whole_number(1, 1024), "partitions of a votes topic that has to be created")
    votes_topic: str | None = setting(None, _name, "in place of NAME.votes")
    likes_topic: str | None = setting(None, _name, "in place of NAME.likes")
    activity_topic: str | None = setting(None, _name, "in place of NAME.activity")
    predictions_topic: str | None = setting(None, _name, "in place of NAME.predictions")
    scores_topic: str | None = setting(None, _name, "in place of NAME.scores")
    rankings_topic: str | None = setting(None, _name, "in place of NAME.rankings")
    rejected_topic: str | None = setting(None, _name, "in place of NAME.rejected")

    def topic(self, role: str) -> str:
        """The topic for votes, likes, activity, predictions, scores, rankings or rejected."""
        return getattr(self, f"{role}_topic") or f"{self.name}.{role}"
