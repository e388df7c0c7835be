"""The kernel that takes this worker's steps, and learns other workers' lessons."""

import math

from streamproc.engine.containers import expect_row, expect_slot, extend, find, insert, remove
from streamproc.engine.keys import subkey
from streamproc.engine.likes.network import check_in, erase, follow, give_like
from streamproc.engine.likes.posting import open_case, revise_case
from streamproc.engine.likes.tables import CATEGORY, VENUE, history_keys, move_post, pair, remembered
from streamproc.engine.state import CHECKED_IN, FOLLOWED, FORGOTTEN, LIKED, LIKES, POSTED, SETTLED, State
from streamproc.jit import Array, Record, compiled, kernel
from streamproc.models.likes.history import add_post, change_likes
from streamproc.models.likes.layout import PAPER_INPUTS
from streamproc.models.likes.learning import teach
from streamproc.models.likes.site import note_likes, note_post, refresh

_AHEAD = 6


@compiled
def _add_post(state: State, lesson: Record, case: Record) -> None:
    horizon, author = state.setup[0].horizons[LIKES], remembered(state, lesson.author, lesson.posted)
    note_post(state.like_site[0], case, horizon)
    category = state.histories.rows[insert(state.histories, subkey(lesson.category, CATEGORY))]
    add_post(category, case.posted, case.level, horizon)
    keys = history_keys(state, author, lesson.venue, lesson.category)
    for place in range(len(keys)):
        if keys[place]:
            history = state.histories.rows[insert(state.histories, keys[place])]
            history.owner = keys[0] if place < 2 else 0
            add_post(history, case.posted, case.par, horizon)
    state.actors.rows[author].posts += author != 0


@compiled
def _change_likes(state: State, lesson: Record) -> None:
    """A lesson with no item is about one that has no post, and tells only of its user."""
    setup, histories = state.setup[0], state.histories
    horizon, author = setup.horizons[LIKES], remembered(state, lesson.author, lesson.posted)
    from_network = give_like(state, lesson, author)
    if not lesson.item:
        return
    warmth = math.log((1.0 + lesson.after) / (1.0 + lesson.before))
    note_likes(state.like_site[0], lesson, warmth, setup.popular_likes, horizon)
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
        teach(state.like_site[0], case, lesson.after, setup.popular_likes, setup.horizons[LIKES])
    elif lesson.kind == FOLLOWED:
        follow(state, lesson)
    elif lesson.kind == CHECKED_IN:
        check_in(state, lesson)
    elif lesson.kind == FORGOTTEN:
        erase(state, lesson)


@compiled
def _keep_lesson(state: State, step: Record, case: Record) -> None:
    """Keep what `_learn` reads of a step and its case. The rest becomes zeros, which pack well."""
    at = extend(state.like_lessons, 1)
    state.like_lessons.rows[at] = step
    lesson = state.like_lessons.rows[at]
    lesson.item, lesson.text, lesson.notice = step.item != 0, 0, 0
    if _has_case(step):
        at = extend(state.like_lesson_cases, 1)
        state.like_lesson_cases.rows[at] = case
        kept = state.like_lesson_cases.rows[at]
        kept.key = kept.item = kept.author = kept.venue = kept.category = 0
        if step.kind == POSTED:
            kept.centred[:], kept.buckets[:] = 0, 0
        else:
            kept.inputs[PAPER_INPUTS:] = 0


@compiled
def _take(state: State, step: Record) -> Record:
    """Make the step's prediction, and turn it into a lesson about the item as it was posted. Give the item's case."""
    case = state.like_cases.rows[find(state.like_cases, step.item) if step.item else 0]
    if case.key:
        step.author, step.venue, step.category = case.author, case.venue, case.category
        step.posted, step.predicted = case.posted, case.predicted
        if step.kind == POSTED or step.notice >= 0:
            revise_case(state, step, case)
    elif step.item:
        step.item = step.author = 0
    if state.setup[0].shared:
        _keep_lesson(state, step, case)
    return case


@compiled
def _expect(state: State, far: Record, near: Record) -> None:
    """Start loading the rows that later steps will probably touch."""
    for step, is_near in ((far, False), (near, True)):
        user, author = subkey(step.user, 0), subkey(step.author, 0)
        for key in (author, pair(author, step.category), subkey(step.venue, VENUE)):
            if is_near:
                expect_row(state.histories, key)
            else:
                expect_slot(state.histories, key)
        if is_near:
            expect_row(state.like_cases, step.item)
            expect_row(state.actors, step.user)
            expect_row(state.actors, step.author)
            expect_row(state.habits, pair(user, step.category))
            expect_row(state.links, pair(user, author))
        else:
            expect_slot(state.like_cases, step.item)
            expect_slot(state.actors, step.user)
            expect_slot(state.actors, step.author)
            expect_slot(state.habits, pair(user, step.category))
            expect_slot(state.links, pair(user, author))
            expect_slot(state.links, pair(author, user))


@kernel
def study(state: State, steps: Array, cases: Array, contents: Array, features: Array, own: bool, done: Array) -> bool:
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
            refresh(state.like_site[0], state.setup[0].horizons[LIKES])
            if own:
                open_case(state, step, contents[done[1]], features[done[1]])
        case = _take(state, step) if own else cases[done[1]] if _has_case(step) else state.like_cases.rows[0]
        _learn(state, step, case)
        if own and step.item and step.kind != POSTED and step.kind != LIKED:
            remove(state.like_cases, step.item)
        done[0] += 1
        done[1] += step.kind == POSTED if own else _has_case(step)
    return True
