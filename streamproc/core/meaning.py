"""What the meaning of a post's text says about how it will do, learned from embeddings in the same way for each signal.

The *lift* of a post is w . (its unit vector - the mean one). Each settled post moves w by one step of gradient descent
on the error that its forecast would now have. At first the steps are those of a ridge regression; later they shrink.
"""

import math

import numpy as np

from streamproc.core.containers import Buffer, HashTable, extend, find, insert
from streamproc.core.state import fields
from streamproc.events.table import SIZE_BITS, SIZE_MASK
from streamproc.events.vectors import ZERO
from streamproc.jit import Array, Record, compiled, kernel

DIMENSIONS = 384  # a longer embedding is folded to this length
_LARGEST = 127
# Of an open post. In a lesson, `step` is its error, and the keys are 0.
MEANING = np.dtype([*fields(i8="key item", f4="scale step"), ("vector", "i1", (DIMENSIONS,))])
READER = np.dtype([("lessons", "i8"), ("mean", "f4", (DIMENSIONS,)), ("weights", "f4", (DIMENSIONS,))])

_PENALTY, _SLOWING, _SLOWEST = 5.0, 200.0, 100.0  # a step is the error / (penalty + lessons / slowing), at least
_MEMORY = 2000  # of the mean, in lessons


@compiled
def _folded(strings: Array, span: int, place: int) -> float:
    """The sum of every DIMENSIONS-th number. Signs that vary by lap keep a common offset from piling up."""
    total, start = 0, span >> SIZE_BITS
    for at in range(place, span & SIZE_MASK, DIMENSIONS):
        total += (int(strings[start + at]) - ZERO) * (1 - 2 * (at // DIMENSIONS * (place * 40_503 >> 7) & 1))
    return float(total)


@compiled
def keep_meaning(meanings: HashTable, changed: Buffer, shared: bool, item: int, strings: Array, span: int) -> None:
    """Keep the embedding at this span for the item, unless there is none or the item has one."""
    if not span & SIZE_MASK or find(meanings, item):
        return
    meaning, largest, squares = meanings.rows[insert(meanings, item)], 1.0, 0.0
    for place in range(DIMENSIONS):
        largest = max(largest, abs(_folded(strings, span, place)))
    for place in range(DIMENSIONS):
        meaning.vector[place] = round(_folded(strings, span, place) * _LARGEST / largest)
        squares += float(meaning.vector[place]) ** 2
    meaning["item"], meaning.scale = item, 1 / math.sqrt(max(squares, 1.0))
    if shared:
        changed.rows[extend(changed, 1)] = meaning


@compiled
def lift_of_meaning(reader: Record, meaning: Record) -> float:
    """What the text adds to a forecast: 0 for the blank row."""
    total = 0.0
    for place in range(DIMENSIONS if meaning.scale else 0):
        total += reader.weights[place] * (meaning.vector[place] * meaning.scale - reader.mean[place])
    return total


@compiled
def _learn(reader: Record, lesson: Record) -> None:
    reader.lessons += 1
    step = lesson.step / min(_PENALTY + reader.lessons / _SLOWING, _SLOWEST)
    for place in range(DIMENSIONS):
        away = lesson.vector[place] * lesson.scale - reader.mean[place]
        reader.mean[place] += away / min(reader.lessons, _MEMORY)
        reader.weights[place] += step * away * (1 - 1 / reader.lessons)


@compiled
def teach_meaning(reader: Record, lessons: Buffer, shared: bool, meaning: Record, error: float) -> None:
    """Learn that a post did this much better than forecast, and keep the lesson if others need it."""
    meaning.step = error
    _learn(reader, meaning)
    if shared:
        at = extend(lessons, 1)
        lessons.rows[at] = meaning
        lessons.rows[at].key = lessons.rows[at]["item"] = 0


@kernel
def learn_meanings(site: Array, lessons: Array) -> None:
    """Learn the lessons that an engine gave about one signal."""
    for lesson in lessons:
        _learn(site[0].reader, lesson)
