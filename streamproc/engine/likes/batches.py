"""The Python side of the likes models: what is done once for each batch of steps or lessons."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from streamproc.engine.containers import USED, remove_all
from streamproc.engine.likes.studying import study
from streamproc.engine.state import POSTED
from streamproc.events.table import SIZE_BITS, SIZE_MASK, Events
from streamproc.jit import Array
from streamproc.models.likes.layout import FEATURES, SITE
from streamproc.models.likes.text import CONTENT, describe

if TYPE_CHECKING:
    from streamproc.engine.engine import Engine

_OWNED_TABLES = ("histories", "pages", "habits", "links")


class Posted(NamedTuple):
    """The posts that a batch predicted, as they stood at posting."""

    items: list[str]
    authors: list[int]  # keyed hashes; 0 where there is none
    categories: list[str | None]
    texts: list[str]
    features: Array  # one row a post, in the order of `FEATURES`


def take_steps(engine: "Engine", events: Events) -> None:
    """Take the steps that the loop listed for these events, and fill in their notices."""
    steps = engine.state.like_steps.drain()
    if not len(steps):
        return
    posts = steps.compress(steps["kind"] == POSTED)
    starts, features = posts["text"] >> SIZE_BITS, np.zeros((len(posts), len(FEATURES)))
    contents = describe(events.strings, starts, starts + (posts["text"] & SIZE_MASK))
    _study(engine, steps, engine.state.like_lesson_cases.rows[:0], contents, features, own=True)
    if engine.on_posts and (predicted := posts["notice"] >= 0).any():
        posts = posts.compress(predicted)
        items = list(map(bytes.decode, events.texts(engine.state.notices.rows["span"][posts["notice"]])))
        categories = list(map(engine.labels.get, posts["category"].tolist()))
        texts = list(map(bytes.decode, events.texts(posts["text"])))
        engine.on_posts(Posted(items, posts["author"].tolist(), categories, texts, features[predicted]))


def learn_likes(engine: "Engine", lessons: Array, cases: Array) -> None:
    """Learn the lessons that an engine's steps became."""
    _study(engine, lessons, cases, np.zeros(0, CONTENT), np.zeros((0, len(FEATURES))), own=False)


def compile_likes(engine: "Engine") -> None:
    """Compile or load now what the first like would otherwise wait for. It changes nothing."""
    state = engine.state
    learn_likes(engine, state.like_lessons.rows[:0], state.like_lesson_cases.rows[:0])
    for name in ("like_cases", "actors", *_OWNED_TABLES):
        engine.insert(name, np.empty(0, np.int64))
    for name in _OWNED_TABLES:
        remove_all(getattr(engine.state, name), np.empty(0, np.int64))
    describe(np.array([ord("a")], np.uint8), np.array([0]), np.array([1]))


def _study(engine: "Engine", steps: Array, cases: Array, contents: Array, features: Array, *, own: bool) -> None:
    if len(steps) and not len(engine.state.like_site):
        engine.state = engine.state._replace(like_site=np.zeros(1, SITE))
    engine.run(study, steps, cases, contents, features, own, np.zeros(2, np.int64))
    if len(orphans := engine.state.orphans.drain()):
        for name in _OWNED_TABLES:
            table = getattr(engine.state, name)
            rows = table.rows[: table.sizes[USED]]
            swept = np.isin(rows["owner"], orphans)
            if name == "links":
                swept |= np.isin(rows["other"], orphans)
            remove_all(table, rows["key"][swept])
