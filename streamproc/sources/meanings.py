"""What the cells of a vote or type column mean: by --values, or else by their usual words.

A usual word is a guess, which the rest of its column can contradict. That is a doubt, and --values settles it.
"""

from collections import Counter
from collections.abc import Iterable

from streamproc.errors import UsageError, ValueDoubt
from streamproc.events.types import VOTE
from streamproc.sources.source import OTHERS, SKIP, TYPES, Findings, Source, as_number, as_range, fold

SKIPPED = -2
_NUMBERS = {"1": 1, "-1": -1, "0": 0, SKIP: SKIPPED}
_VOTE_WORDS = dict.fromkeys(["up", "upvote", "upvoted", "like", "agree", "yes", "for", "+"], 1)
_VOTE_WORDS |= dict.fromkeys(["down", "downvote", "downvoted", "dislike", "disagree", "no", "against"], -1)
_VOTE_WORDS |= dict.fromkeys(["pass", "abstain", "unvote", "unlike", "retract"], 0)
_BOOLEAN_VOTES = {"true": 1, "t": 1, "false": -1, "f": -1}
SWITCH_WORDS = dict.fromkeys(["1", "true", "t", "yes", "y"], 1) | dict.fromkeys(["0", "false", "f", "no", "n"], 0)
_HIGHEST_RATING = 10


def _opposites_of_pass(words: Iterable[str]) -> list[str]:
    return [word for word in words if word in ("fail", "failed", "failure", "reject", "rejected")]


class Meanings:
    """One source's translations. Each key that matches a cell is noted in `findings`."""

    def __init__(self, source: Source, findings: Findings) -> None:
        self._matched = findings.matched
        self._given = {fold(key): (key, fold(meaning)) for key, meaning in source.values.items()}
        self._ranges = [(span, entry) for word, entry in self._given.items() if (span := as_range(word))]
        meant = {meaning for key, meaning in self._given.values() if key != OTHERS}
        self._names_types, self._names_votes = bool(meant & {*TYPES}), bool(meant & {"1", "-1", "0"})
        # The keys show some of what the column holds, even to a worker that sees one message at a time.
        self._keyed = [word for word, (_, meaning) in self._given.items() if meaning in _NUMBERS]
        self._keyed += [fold(str(end)) for span, _ in self._ranges for end in span]
        self._is_scale = self._shows_scale(self._keyed)

    def kind(self, valued: bool, cell: str) -> int:
        """The kind that a cell of the type column names, or SKIPPED. If not `valued`, the cell may be a vote."""
        word = fold(cell)
        meaning = self._translated(word, others=word not in TYPES)
        if meaning == SKIP:
            return SKIPPED
        if (meaning := meaning or word) in TYPES:
            return TYPES.index(meaning)
        if not valued and meaning != SKIP and (meaning in _NUMBERS or _VOTE_WORDS.get(meaning)):
            return VOTE
        raise ValueError(f"is `{cell[:40]}`, which is no type of event; translate it with --values, or use --set type=")

    def value(self, is_vote: bool, beside_types: bool, booleans: bool, cell: str) -> int:
        """A cell's value, or SKIPPED. `beside_types` says that another column gives the types."""
        word = fold(cell)
        words = _VOTE_WORDS | (SWITCH_WORDS if not is_vote else _BOOLEAN_VOTES if booleans else {})
        guess = None if word == SKIP else words.get(word, _NUMBERS.get(word))
        others = self._given.get(OTHERS, ("", ""))[1]
        for_types = beside_types and others not in ("1", "-1", "0") and (self._names_types or not self._names_votes)
        meaning = self._translated(word, others=not for_types or guess is None or self._is_scale)
        number = guess if meaning is None else _NUMBERS.get(meaning, _VOTE_WORDS.get(meaning))
        if number is None or (number == -1 and not is_vote):
            accepted = "1, -1 or 0" if is_vote else "1 or 0"
            raise ValueError(f"is `{cell[:40]}`, not {accepted}; translate it with --values TEXT=1")
        if (
            is_vote
            and meaning is None
            and (doubt := self._doubt(word, _opposites_of_pass(self._keyed), self._is_scale))
        ):
            raise ValueError(doubt)
        return number

    def require_agreement(self, seen: Counter[str]) -> None:
        """Raise UsageError if a whole column of votes, counted by cell, contradicts the guess at one of its cells."""
        words: Counter[str] = Counter()
        for cell, count in seen.items():
            words[fold(cell)] += count
        guessed = [word for word in words if self._translated(word, others=True, note=False) is None]
        numbers = {word: number for word in words if (number := as_number(word)) is not None}
        unread = [word for word in guessed if word in numbers and word not in _NUMBERS]
        is_scale = (
            3 * sum(map(words.__getitem__, unread)) > words.total()
            or (len(unread) > 1 and 0 <= min(numbers.values()) <= max(numbers.values()) <= _HIGHEST_RATING)
            or self._shows_scale(words.keys() - guessed | words.keys() & {"-1"})
        )
        meant = {
            word: self._translated(word, others=True, note=False) or str(_VOTE_WORDS.get(word, word)) for word in words
        }
        # With down votes and no up votes, `Pass` is likely to be the opposite of the first.
        opposites = [word for word in words if meant[word] == "-1" and "1" not in meant.values()]
        for word in guessed:
            if doubt := self._doubt(word, [*_opposites_of_pass(words), *opposites], is_scale):
                raise UsageError(f"`value` {doubt}")

    def _translated(self, word: str, *, others: bool, note: bool = True) -> str | None:
        found = self._given.get(word)
        if not found and self._ranges and (number := as_number(word)) is not None:
            found = next((entry for (low, high), entry in self._ranges if low <= number <= high), None)
        if not (found := found or (self._given.get(OTHERS) if others else None)):
            return None
        if note:
            self._matched.add(found[0])
        return found[1]

    def _shows_scale(self, words: Iterable[str]) -> bool:
        """Whether these translated cells are ratings that start low. 1 for up beside 2 for down is a code instead."""
        numbers = {number: word for word in words if (number := as_number(word)) is not None}
        high = [self._translated(word, others=True, note=False) for number, word in numbers.items() if number > 1]
        return min(numbers, default=0) >= 0 and ("1" in high or high.count("-1") > 1)

    @staticmethod
    def _doubt(word: str, rivals: list[str], is_scale: bool) -> ValueDoubt | None:
        if is_scale and word in ("1", "0"):
            remedy = f"Say what it means, as in --values {word}=-1, or give ranges, as in --values 4..5=1"
            return ValueDoubt(f"is `{word}` in a column of ratings, where it may be a low one. {remedy}")
        if word == "pass" and rivals:
            remedy = "Say which, with --values Pass=1 or --values Pass=0"
            return ValueDoubt(f"is `Pass` beside `{rivals[0].title()}`, so it may be an up vote or no vote. {remedy}")
        return None


def unmatched_keys(read: Iterable[tuple[Source, Findings]]) -> list[str]:
    """Lines that name the keys of --values that matched no cell. Raises UsageError if only `*` matched."""
    matched: dict[tuple[str, ...], set[str]] = {}
    for source, findings in read:
        matched.setdefault(tuple(source.values), set()).update(findings.matched)
    lines = []
    for keys, found in matched.items():
        if idle := ", ".join(f"`{key}`" for key in keys if key not in found and key != OTHERS):
            if found == {OTHERS}:
                remedy = "Spell the keys as the cells are, or give a range, as in --values 4..5=1"
                raise UsageError(f"of --values only `*` matched: no cell is {idle}. {remedy}")
            lines.append(f"No cell matched these keys of --values: {idle}")
    return lines
