"""Choosing a table's rows by `where`, and finding those that `hide_when` flags."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from streamproc.events.times import NEVER
from streamproc.sources import cells
from streamproc.sources.meanings import SWITCH_WORDS
from streamproc.sources.source import NOT, OTHERS, fold


def matches(column: cells.Cells, key: str, wanted: str) -> NDArray[np.bool_]:
    """The rows with the cell wanted: any for `*`, and an empty one for "". A key that ends in ! gives the rest."""
    return _where(column, partial(_is_wanted, fold(wanted)), empty=not wanted) ^ key.endswith(NOT)


def is_set(column: cells.Cells) -> NDArray[np.bool_]:
    """The rows whose cell is neither empty nor false. A time, as in `deleted_at`, is thus true."""
    return _where(column, lambda cell: SWITCH_WORDS.get(fold(cell), 1), empty=False)


def _where(column: cells.Cells, test: Callable[[str], int], *, empty: bool) -> NDArray[np.bool_]:
    texts, nested = cells.as_texts(column)
    answers = cells.read_distinct(cells.trimmed(texts), test)[0]
    answers[list(nested)] = test("{}")
    return np.where(answers == NEVER, empty, answers == 1)


def _is_wanted(wanted: str, cell: str) -> int:
    word = fold(cell)
    return wanted in (word, OTHERS) or SWITCH_WORDS.get(word, -1) == SWITCH_WORDS.get(wanted)
