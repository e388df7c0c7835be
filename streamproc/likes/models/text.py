"""What a post's text is like: its size, links, readability and sentiment, from one pass over its UTF-8.

Sentiment uses VADER's word valences and negations (Hutto and Gilbert, 2014). A negation reverses every valence up to
the next punctuation mark. Readability is the automated readability index and Coleman and Liau's, which need no
syllables and so are defined for any alphabet.
"""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np

from streamproc.jit import Array, Record, compiled, kernel

WORD_BUCKETS = 1 << 16
KEPT_WORDS = 32

_COUNTS = ("characters", "words", "urls", "emails", "letters", "capitals", "digits", "sentences", "questions")
_MEASURES = ("lower_start", "positive", "negative", "neutral", "readability", "coleman_liau")
# `buckets` holds hashes of the first distinct words, then zeros. All zeros is a post without text.
CONTENT = np.dtype([(name, "f4") for name in (*_COUNTS, *_MEASURES)] + [("buckets", "u2", (KEPT_WORDS,))], align=True)

_SPACE, _SYMBOL, _PAUSE, _STOP, _QUESTION, _APOSTROPHE, _IDEOGRAPH, _DIGIT, _LETTER, _CAPITAL = range(10)
_MARKS = {_STOP: ".!\u3002\uff01\u0964", _QUESTION: "?\uff1f\u061f", _APOSTROPHE: "'\u2019"}
_PLANE = 1 << 16
_NEGATION = 99.0
_STRONGEST = 4.0  # of VADER's valences
_AT, _DOT, _SLASH, _COLON = b"@./:"
_MULTIPLIER, _HASH_MASK = 1_000_003, (1 << 43) - 1  # their product fits 63 bits


class Language(NamedTuple):
    """The kind and lower case of each character of the basic plane, and valences by sorted word hash."""

    kinds: Array
    lowered: Array
    hashes: Array
    valences: Array


@compiled
def _extend(word: int, character: int) -> int:
    return ((word + character) & _HASH_MASK) * _MULTIPLIER & _HASH_MASK


def _hash(word: str) -> int:
    total = 0
    for character in word.replace("'", ""):
        total = _extend(total, ord(character))
    return total


_WWW = _hash("www")


def _kind(character: str) -> int:
    category = unicodedata.category(character)
    if category[0] in "LM":
        unspaced = category == "Lo" and character < "\uac00" and unicodedata.east_asian_width(character) == "W"
        return _IDEOGRAPH if unspaced else _CAPITAL if category == "Lu" else _LETTER
    if character.isspace():
        return _SPACE
    return _DIGIT if category[0] == "N" else _PAUSE if category[0] == "P" and category != "Pd" else _SYMBOL


@cache
def language() -> Language:
    """Build the tables. This reads the lexicon, so it waits until some text needs it."""
    from vaderSentiment.vaderSentiment import NEGATE, SentimentIntensityAnalyzer

    characters = list(map(chr, range(_PLANE)))
    kinds = np.array(list(map(_kind, characters)), np.uint8)
    for kind, marks in _MARKS.items():
        kinds[list(map(ord, marks))] = kind
    valences = SentimentIntensityAnalyzer().lexicon | dict.fromkeys((*NEGATE, "no"), _NEGATION)
    by_hash = {_hash(word): valence for word, valence in valences.items() if word.replace("'", "").isalpha()}
    hashes = sorted(by_hash)
    lowered = np.array([ord(character.lower()[0]) for character in characters], np.int32)
    return Language(kinds, lowered, np.array(hashes), np.array([by_hash[word] for word in hashes]))


@compiled
def _character(text: Array, at: int) -> tuple[int, int]:
    """The code point at this place, and the place of the next. Past the end there is a space."""
    if at >= len(text):
        return 32, at + 1
    first = np.int64(text[at])
    size = 1 if first < 0xC0 else 2 if first < 0xE0 else 3 if first < 0xF0 else 4
    point = first if size == 1 else first & (0x7F >> size)
    for place in range(at + 1, min(at + size, len(text))):
        point = point << 6 | text[place] & 0x3F
    return point, at + size  # type: ignore[return-value]


@compiled
def _take_word(word: int, term: int, negated: bool, tables: Language, content: Record) -> bool:
    """Count one word, and keep it as `term`. Return whether the words after it are negated."""
    content.words += 1
    bucket = (term ^ term >> 21) % (WORD_BUCKETS - 1) + 1
    for place in range(KEPT_WORDS):
        if content.buckets[place] == 0 or content.buckets[place] == bucket:
            content.buckets[place] = bucket
            break
    low, size = 0, len(tables.hashes)
    while size > 1:
        half = size >> 1
        low += half * (tables.hashes[low + half] <= word)
        size -= half
    valence = tables.valences[low] if tables.hashes[low] == word else 0.0
    if valence == _NEGATION:
        return True
    valence *= (-1 if negated else 1) / _STRONGEST
    content.positive += max(valence, 0.0)
    content.negative += max(-valence, 0.0)
    return negated


@compiled
def _describe(text: Array, tables: Language, content: Record) -> None:
    at = word = previous = 0  # `previous`: the last character if it is an ideograph, as two say far more than one
    negated = open_sentence = url = mailbox = email = False
    while at <= len(text):
        point, at = _character(text, at)
        kind = tables.kinds[point] if point < _PLANE else _IDEOGRAPH  # so an emoji is a word
        if kind == _APOSTROPHE:
            content.characters += 1
            continue
        ahead = tables.kinds[min(_character(text, at)[0], _PLANE - 1)] if kind < _IDEOGRAPH else _SPACE
        inside = word != 0 and ahead >= _DIGIT
        url |= (point == _DOT and inside and word == _WWW) or (
            point == _COLON and word != 0 and at + 1 < len(text) and text[at] == _SLASH and text[at + 1] == _SLASH
        )
        email |= mailbox and point == _DOT and inside
        mailbox |= point == _AT and inside
        if kind < _DIGIT and word:
            negated, word = _take_word(word, word, negated, tables, content), 0
        if kind >= _IDEOGRAPH:
            content.lower_start += content.characters == 0 and kind == _LETTER
            content.letters += 1
            content.capitals += kind == _CAPITAL
            content.digits += kind == _DIGIT
            open_sentence = True
            if kind == _IDEOGRAPH:
                negated = _take_word(_extend(0, point), _extend(previous, point), negated, tables, content)
            else:
                word = _extend(word, tables.lowered[point])
        elif kind == _SPACE:
            content.urls += url
            content.emails += email and not url
            url = mailbox = email = False
        elif kind >= _PAUSE:
            negated = False
            if kind >= _STOP and not inside:
                content.sentences += open_sentence
                content.questions += open_sentence and kind == _QUESTION
                open_sentence = False
        content.characters += at <= len(text)
        previous = _extend(0, point) if kind == _IDEOGRAPH and point < _PLANE else 0
    content.sentences += open_sentence
    if content.words:
        word_length, sentence_length = content.letters / content.words, content.words / content.sentences
        content.readability = 4.71 * word_length + 0.5 * sentence_length - 21.43
        content.coleman_liau = 5.88 * word_length - 29.6 / sentence_length - 15.8
        content.positive /= content.words
        content.negative /= content.words
        content.neutral = 1 - content.positive - content.negative


@kernel
def _describe_all(strings: Array, starts: Array, ends: Array, tables: Language, contents: Array) -> None:
    for place in range(len(contents)):
        _describe(strings[starts[place] : ends[place]], tables, contents[place])


def describe(strings: Array, starts: Array, ends: Array) -> Array:
    """One `CONTENT` row for each of these stretches of UTF-8."""
    contents = np.zeros(len(starts), CONTENT)
    if (ends > starts).any():
        _describe_all(strings, starts, ends, language(), contents)
    return contents
