"""Expected failures, grouped by what the caller does next. Each message gives a cause and a remedy."""

from collections.abc import Iterable


class StreamprocError(Exception):
    """The command cannot go on. It prints this message and exits with status 1."""


class UsageError(StreamprocError):
    """A flag or setting is wrong, and must be changed. The exit status is 2."""


class UnreachableError(StreamprocError):
    """Kafka or Redis did not answer, or is not ready. Trying again later may work."""


class UnreadableSchemaError(StreamprocError):
    """A registry holds a schema that its format's library cannot parse."""


class Doubt(str):
    """A reason for refusing an event that a flag would settle. Its subclass says what is in doubt."""


class ZoneDoubt(Doubt): ...


class DateOrderDoubt(Doubt): ...


class ColumnDoubt(Doubt): ...


class ValueDoubt(Doubt): ...


def about(field: str, reason: str) -> str:
    """The reason with its field's name before it. A doubt stays one."""
    return type(reason)(f"`{field}` {reason}")


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or else lists them."""
    from difflib import get_close_matches

    known = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(word.casefold(), known, 1):
        return f"Did you mean `{known[near[0]]}`?"
    return f"The choices are: {', '.join(choice[:40] for choice in list(known.values())[:60])}"
