"""Parts of speech, which are too slow for the stream. TextBlob's tagger ships with its English lexicon."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from textblob.en import lexicon, parser

from streamproc.jit import Array

# Each part, by how its Penn Treebank tags begin.
_PARTS = {
    "nouns": "NN",
    "verbs": "VB",
    "adjectives": "JJ",
    "adverbs": "RB",
    "pronouns": "PR",
    "prepositions": "IN",
    "determiners": "DT",
    "numbers": "CD",
}
_WORD = re.compile(r"\w+")
_LONGEST = 2000  # characters read of one text


def parts_of_speech(texts: Sequence[str]) -> dict[str, Array]:
    """Each part's share of the words in each text."""
    shares = np.zeros((len(texts), len(_PARTS)))
    for row, text in enumerate(texts):
        if words := _WORD.findall(text[:_LONGEST]):
            tags = Counter(tag[:2] for _, tag in parser.find_tags(words))
            shares[row] = [tags[tag] / len(words) for tag in _PARTS.values()]
    return dict(zip(_PARTS, shares.T, strict=True))


def is_foreign(text: str) -> bool:
    """Whether most of the words are missing from the English lexicon."""
    words = [word for word in _WORD.findall(text[:_LONGEST]) if word.isalpha()]
    return 2 * sum(word in lexicon or word.lower() in lexicon for word in words) < len(words)
