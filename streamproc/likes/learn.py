"""Taking this worker's steps, and learning other workers' lessons."""

import math
from typing import Any

import numpy as np

from streamproc.core.containers import USED, expect_row, expect_slot, extend, find, insert, remove, remove_all
from streamproc.core.erasure import remembered
from streamproc.core.keys import subkey
from streamproc.core.meaning import keep_meaning, learn_meanings, lift_of_meaning, teach_meaning
from streamproc.core.memory import Memory
from streamproc.core.state import CHECKED_IN, FOLLOWED, FORGOTTEN, LIKED, LIKES, POSTED, SETTLED, State
from streamproc.events.table import SIZE_BITS, SIZE_MASK, Events
from streamproc.jit import Array, Record, compiled, kernel
from streamproc.likes.features import FORECAST, PAPER_FEATURES
from streamproc.likes.models.history import add_post, change_likes
from streamproc.likes.models.level import note_likes, note_post, refresh
from streamproc.likes.models.network import check_in, erase_user, follow, give_like
from streamproc.likes.models.site import error_of_meaning, teach
from streamproc.likes.models.tables import CATEGORY, VENUE, history_keys, move_post, pair
from streamproc.likes.models.text import CONTENT, describe
from streamproc.likes.predict import open_case, revise_case
from streamproc.likes.state import LEARNED_TABLES, LESSON_BUFFERS

_OWNED_TABLES = ("likes.histories", "likes.pages", "likes.habits", "likes.links")

_AHEAD = 6


@compiled
def _add_post(state: State, lesson: Record, case: Record) -> None:
    horizon, author = state.setup[0].horizons[LIKES], remembered(state.likes.actors, lesson.author, lesson.posted)
    note_post(state.likes.site[0], case, horizon)
    category = state.likes.histories.rows[insert(state.likes.histories, subkey(lesson.category, CATEGORY))]
    add_post(category, case.posted, case.level, horizon)
    keys = history_keys(state, author, lesson.venue, lesson.category)
    for place in range(len(keys)):
        if keys[place]:
            history = state.likes.histories.rows[insert(state.likes.histories, keys[place])]
            history.owner = keys[0] if place < 2 else 0
            add_post(history, case.posted, case.par, horizon)
    state.likes.actors.rows[author].posts += author != 0


@compiled
def _change_likes(state: State, lesson: Record) -> None:
    """A lesson with no item is about one that has no post, and tells only of its user."""
    setup, histories = state.setup[0], state.likes.histories
    horizon, author = setup.horizons[LIKES], remembered(state.likes.actors, lesson.author, lesson.posted)
    from_network = give_like(state, lesson, author)
    if not lesson.item:
        return
    warmth = math.log((1.0 + lesson.after) / (1.0 + lesson.before))
    note_likes(state.likes.site[0], lesson, warmth, setup.popular_likes, horizon)
    change_likes(histories.rows[insert(histories, subkey(lesson.category, CATEGORY))], lesson, warmth, horizon)
    for key in history_keys(state, author, lesson.venue, lesson.category):
        row = find(histories, key) if key else 0
        if row:
            history = histories.rows[row]
            move_post(state, history, lesson, warmth, horizon)
            network_likes = history.network_likes + from_network * (lesson.after - lesson.before)
            history.network_likes = min(max(network_likes, 0), history.likes)


@compiled
def _has_case(lesson: Record) -> bool:
    return bool(lesson.kind == POSTED or (lesson.kind == SETTLED and lesson.predicted))


@compiled
def _learn(state: State, lesson: Record, case: Record) -> None:
    setup = state.setup[0]
    if lesson.kind == POSTED:
        _add_post(state, lesson, case)
    if lesson.kind == POSTED or lesson.kind == LIKED:
        if lesson.before != lesson.after:
            _change_likes(state, lesson)
    elif _has_case(lesson):
        teach(state.likes.site[0], case, lesson.after, setup.popular_likes, setup.horizons[LIKES])
    elif lesson.kind == FOLLOWED:
        follow(state, lesson)
    elif lesson.kind == CHECKED_IN:
        check_in(state, lesson)
    elif lesson.kind == FORGOTTEN:
        erase_user(state, lesson)


@compiled
def _keep_lesson(state: State, step: Record, case: Record) -> None:
    """Keep what `_learn` reads of a step and its case. The rest becomes zeros, which pack well."""
    at = extend(state.likes.lessons, 1)
    state.likes.lessons.rows[at] = step
    lesson = state.likes.lessons.rows[at]
    lesson.item, lesson.text, lesson.embedding, lesson.record = step.item != 0, 0, 0, 0
    if _has_case(step):
        at = extend(state.likes.lesson_cases, 1)
        state.likes.lesson_cases.rows[at] = case
        kept = state.likes.lesson_cases.rows[at]
        kept.key = kept.item = kept.author = kept.venue = kept.category = 0
        if step.kind == POSTED:
            kept.centred[:], kept.buckets[:] = 0, 0
        else:
            kept.inputs[PAPER_FEATURES + 1 :] = 0


@compiled
def _take(state: State, step: Record) -> Record:
    """Make the step's prediction, and turn it into a lesson about the item as it was posted. Give the item's case."""
    case = state.likes.cases.rows[find(state.likes.cases, step.item) if step.item else 0]
    if case.key:
        step.author, step.venue, step.category = case.author, case.venue, case.category
        step.posted, step.predicted = case.posted, case.predicted
        if step.kind == POSTED or step.record >= 0:
            revise_case(state, step, case)
    elif step.item:
        step.item = step.author = 0
    if state.setup[0].shared:
        _keep_lesson(state, step, case)
    return case


@compiled
def _end_post(state: State, step: Record, case: Record) -> None:
    """Learn from the meaning of a settled post's text, and drop what was kept of any post that has ended."""
    likes, setup = state.likes, state.setup[0]
    site, meaning = likes.site[0], likes.meanings.rows[find(likes.meanings, step.item)]
    if meaning.key and step.kind == SETTLED and case.centred[0]:
        error = error_of_meaning(site, case, lift_of_meaning(site.reader, meaning), step.after, setup.horizons[LIKES])
        teach_meaning(site.reader, likes.meaning_lessons, setup.shared, meaning, error)
    remove(likes.meanings, step.item)
    remove(likes.cases, step.item)


@compiled
def _expect(state: State, far: Record, near: Record) -> None:
    """Start loading the rows that later steps will probably touch."""
    for step, is_near in ((far, False), (near, True)):
        user, author = subkey(step.user, 0), subkey(step.author, 0)
        for key in (author, pair(author, step.category), subkey(step.venue, VENUE)):
            if is_near:
                expect_row(state.likes.histories, key)
            else:
                expect_slot(state.likes.histories, key)
        if is_near:
            expect_row(state.likes.cases, step.item)
            expect_row(state.likes.actors, step.user)
            expect_row(state.likes.actors, step.author)
            expect_row(state.likes.habits, pair(user, step.category))
            expect_row(state.likes.links, pair(user, author))
        else:
            expect_slot(state.likes.cases, step.item)
            expect_slot(state.likes.actors, step.user)
            expect_slot(state.likes.actors, step.author)
            expect_slot(state.likes.habits, pair(user, step.category))
            expect_slot(state.likes.links, pair(user, author))
            expect_slot(state.likes.links, pair(author, user))


@kernel
def _take_or_learn(
    state: State, steps: Array, cases: Array, strings: Array, contents: Array, features: Array, own: bool, done: Array
) -> bool:
    """Take this worker's `own` steps, or learn lessons with their `cases`. False asks for room.

    `contents` and `features` have a row for each own post. `done` counts the steps behind, then the cases or posts.
    """
    last = len(steps) - 1
    while done[0] <= last:
        if state.alarm[0]:
            return False
        step = steps[done[0]]
        _expect(state, steps[min(done[0] + 2 * _AHEAD, last)], steps[min(done[0] + _AHEAD, last)])
        if step.kind == POSTED:
            refresh(state.likes.site[0], state.setup[0].horizons[LIKES])
            if own:
                likes, shared = state.likes, state.setup[0].shared
                keep_meaning(likes.meanings, likes.changed_meanings, shared, step.item, strings, step.embedding)
                open_case(state, step, contents[done[1]], features[done[1]])
        case = _take(state, step) if own else cases[done[1]] if _has_case(step) else state.likes.cases.rows[0]
        _learn(state, step, case)
        if own and step.item and step.kind != POSTED and step.kind != LIKED:
            _end_post(state, step, case)
        done[0] += 1
        done[1] += step.kind == POSTED if own else _has_case(step)
    return True


def take_steps(memory: Memory, events: Events) -> tuple[Array, Array]:
    """Take the steps that the loop listed for these events, and fill in their records. Give the posts and features."""
    steps = memory.state.likes.steps.drain()
    posts = steps.compress(steps["kind"] == POSTED)
    starts, features = posts["text"] >> SIZE_BITS, np.zeros((len(posts), FORECAST.size))
    contents = describe(events.strings, starts, starts + (posts["text"] & SIZE_MASK))
    _run(memory, steps, memory.state.likes.lesson_cases.rows[:0], events.strings, contents, features, True)
    return posts, features[:, 1:]


def learn(memory: Memory, lessons: Array, cases: Array, meanings: Array) -> None:
    """Learn the lessons that an engine gave."""
    _run(memory, lessons, cases, np.zeros(0, np.uint8), np.zeros(0, CONTENT), np.zeros((0, FORECAST.size)), False)
    learn_meanings(memory.state.likes.site, meanings)


def compile_likes(memory: Memory) -> None:
    """Compile or load now what the first like would otherwise wait for. It changes nothing."""
    learn(memory, *(memory[buffer].rows[:0] for buffer in LESSON_BUFFERS))
    for table in ("likes.cases", "likes.meanings", *LEARNED_TABLES):
        memory.insert(table, np.empty(0, np.int64))
    for table in _OWNED_TABLES:
        remove_all(memory[table], np.empty(0, np.int64))
    describe(np.array([ord("a")], np.uint8), np.array([0]), np.array([1]))


def _run(memory: Memory, *arguments: Any) -> None:
    """Run the kernel, and then sweep away the rows of the users that it erased."""
    memory.run(_take_or_learn, *arguments, np.zeros(2, np.int64))
    if len(orphans := memory.state.likes.orphans.drain()):
        for path in _OWNED_TABLES:
            rows = memory[path].rows[: memory[path].sizes[USED]]
            swept = np.isin(rows["owner"], orphans)
            if path == "likes.links":
                swept |= np.isin(rows["other"], orphans)
            remove_all(memory[path], rows["key"][swept])
