"""Expected failures, grouped by what the caller does next. Each message gives a cause and a remedy."""


class StreamprocError(Exception):
    """The command cannot go on. It prints this message and exits with status 1."""


class UsageError(StreamprocError):
    """A flag or setting is wrong, and must be changed. The exit status is 2."""


class UnreachableError(StreamprocError):
    """Kafka or Redis did not answer, or is not ready. Trying again later may work."""
