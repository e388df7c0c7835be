"""Lessons: the only way in which votes change what is known of voters, authors, venues and the site.

A contest writes a lesson and this worker learns it at once. Other workers learn the same lesson from the store.
"""

import numpy as np

from streamproc.core.ballots import ballots_of
from streamproc.core.containers import USED, expect_row, expect_slot, extend, find, insert, remove, reserve
from streamproc.core.erasure import erase, is_forgotten, remembered
from streamproc.core.keys import subkey
from streamproc.core.meaning import learn_meanings
from streamproc.core.memory import Memory
from streamproc.core.state import CREDITED, DELETED, EXPIRED, FORGOTTEN, PREDICTED, SETTLED, State
from streamproc.jit import Array, Record, compiled, kernel, prefetch_all
from streamproc.votes.evidence import credited_value
from streamproc.votes.glimpses import note_ending
from streamproc.votes.growth import growth_fit
from streamproc.votes.hindsight import is_watched, look_back, look_in
from streamproc.votes.meaning import end_meaning
from streamproc.votes.models.packed import pack
from streamproc.votes.models.popularity import popularity
from streamproc.votes.models.profile import add_evidence, solve_lean
from streamproc.votes.models.site import conclude, note_prediction, teach, teach_hindsight, watch
from streamproc.votes.models.track_records import credit_item, credit_voter
from streamproc.votes.state import ANY_ITEMS, EARLY, GREW, OPENED, PREDICTED_ITEMS

_AHEAD = 8


@compiled
def expect_voters(state: State, ballots: Array, at: int) -> None:
    """On reaching this ballot of a walk from the first, start loading the voters of the next few."""
    for ahead in range(at + _AHEAD if at else 0, min(at + _AHEAD + 1, len(ballots))):
        prefetch_all(state.voters.rows, ballots[ahead].voter)


@compiled
def freshen_lean(state: State, voter: Record) -> None:
    """Bring the voter's 2 pi_c - 1 up to date with their evidence."""
    if voter.stale:
        state.progress[0].lean_sum -= voter.lean
        voter.lean, voter.stale = solve_lean(voter), False
        state.progress[0].lean_sum += voter.lean


@compiled
def freshen_leans(state: State) -> None:
    """Bring every voter's lean up to date."""
    stale, count = state.votes.stale.rows, state.votes.stale.sizes[USED]
    for at in range(count):
        prefetch_all(state.voters.rows, stale[min(at + _AHEAD, count - 1)])
        freshen_lean(state, state.voters.rows[stale[at]])
    state.votes.stale.sizes[USED] = state.progress[0].fresh_evidence = 0


@compiled
def _erase(state: State, key: int, ts: int) -> None:
    row = remembered(state.voters, key, ts)
    if row:
        voter, progress = state.voters.rows[row], state.progress[0]
        progress.profiled -= voter.evidence > 0
        progress.lean_sum -= voter.lean
        trail = voter.trail
        erase(state.voters, row, ts)
        voter.trail = trail


@compiled
def _era(voter: Record) -> int:
    return int(voter.forgotten % 32_749 + 1 if voter.forgotten else 0)


@compiled
def _credit_voter(state: State, lesson: Record, row: int, before: int, value: int) -> None:
    setup, progress, voter = state.setup[0], state.progress[0], state.voters.rows[row]
    standing = lesson.up + lesson.down
    if before and lesson.was_up + lesson.was_down >= setup.early_votes:
        credit_voter(voter, before, lesson.was_up, lesson.was_down, -1)
    if value and (lesson.kind == CREDITED or lesson.kind == SETTLED) and standing >= setup.early_votes:
        credit_voter(voter, value, lesson.up, lesson.down, 1)
    if value and lesson.kind == SETTLED and standing >= setup.min_votes:
        progress.profiled += voter.evidence == 0
        progress.fresh_evidence += 1
        add_evidence(voter, value * popularity(lesson.up, lesson.down))
        if not voter.stale:
            voter.stale = True
            state.votes.stale.rows[extend(state.votes.stale, 1)] = row


@compiled
def _credit_voters(state: State, lesson: Record, contest: Record) -> None:
    """Credit the contest's voters, and mark for other workers which they were."""
    ballots = ballots_of(state, contest)
    for at in range(len(ballots)):
        expect_voters(state, ballots, at)
        ballot = ballots[at]
        voter = state.voters.rows[ballot.voter]
        before = credited_value(contest, ballot)
        if (before or ballot.value) and not is_forgotten(voter, ballot.ts):
            _credit_voter(state, lesson, ballot.voter, before, ballot.value)
            if state.setup[0].shared:
                mark = state.votes.lesson_ballots.rows[extend(state.votes.lesson_ballots, 1)]
                mark.key, mark.era, mark.before, mark.value = ballot.key, _era(voter), before, ballot.value
                lesson.ballots += 1


@compiled
def _credit_item(state: State, lesson: Record, cases: Array) -> None:
    setup, site = state.setup[0], state.votes.site[0]
    for sign in (-1, 1):
        up, down = (lesson.was_up, lesson.was_down) if sign < 0 else (lesson.up, lesson.down)
        author_key, venue_key = (lesson.was_author, lesson.was_venue) if sign < 0 else (lesson.author, lesson.venue)
        if up + down >= setup.early_votes and (sign < 0 or lesson.kind != EXPIRED):
            author = state.voters.rows[insert(state.voters, author_key) if author_key else 0]
            venue = state.votes.venues.rows[insert(state.votes.venues, venue_key) if venue_key else 0]
            has_author = author_key != 0 and not is_forgotten(author, lesson.since)
            credit_item(site, author, venue, has_author, venue_key != 0, up, down, sign)
        if up + down >= setup.min_votes and (sign < 0 or (lesson.kind != DELETED and lesson.kind != EXPIRED)):
            for at in range(lesson.credited_cases if sign < 0 else len(cases)):
                teach(site, cases[at], up, down, setup.popular, sign)
    if lesson.kind != CREDITED:
        graded = lesson.kind == SETTLED and lesson.up + lesson.down >= setup.min_votes
        for at in range(len(cases)):
            conclude(site, cases[at], lesson.up, lesson.down, lesson.kind == SETTLED, graded, setup.popular)


@compiled
def _learn(state: State, lesson: Record, cases: Array) -> None:
    """Learn what a lesson says of anything but its voters."""
    if lesson.kind == FORGOTTEN:
        _erase(state, lesson.author, lesson.since)
    elif lesson.kind == PREDICTED:
        note_prediction(state.votes.site[0], cases[0])
    elif lesson.kind == OPENED:
        watch(state.votes.site[0], ANY_ITEMS, cases[0].item)
    elif lesson.kind == GREW:
        teach_hindsight(state.votes.site[0], cases[0])
    else:
        _credit_item(state, lesson, cases)


@compiled
def _new_lesson(state: State, kind: int) -> Record:
    lesson = state.votes.lessons.rows[extend(state.votes.lessons, 1)]
    lesson.kind, lesson.ballots, lesson.cases = kind, 0, 0
    return lesson


@compiled
def _attach_case(state: State, lesson: Record, case: Record) -> None:
    at = extend(state.votes.lesson_cases, 1)
    state.votes.lesson_cases.rows[at] = case
    attached = state.votes.lesson_cases.rows[at]
    attached.key, attached.item = 0, case.item if lesson.kind == PREDICTED else 0  # not needed, and zeros pack well
    if lesson.kind == SETTLED:
        attached.growth_fit = pack(growth_fit(state.votes.site[0], case.growth))
    lesson.cases += 1


@compiled
def _give(state: State, lesson: Record) -> None:
    """Learn the newest lesson, and keep it if others need it."""
    end = state.votes.lesson_cases.sizes[USED]
    _learn(state, lesson, state.votes.lesson_cases.rows[end - lesson.cases : end])
    if not state.setup[0].shared:
        state.votes.lessons.sizes[USED] = state.votes.lesson_cases.sizes[USED] = 0


@compiled
def _teach_draft(state: State) -> None:
    """Give the case that was just made in hindsight. The rest of the draft is whatever was last scored."""
    lesson, draft = _new_lesson(state, GREW), state.votes.draft[0]
    _attach_case(state, lesson, state.votes.cases.rows[0])
    case = state.votes.lesson_cases.rows[state.votes.lesson_cases.sizes[USED] - 1]
    case.growth_fit = pack(growth_fit(state.votes.site[0], draft.growth))
    case.remaining, case.epoch = draft.remaining, draft.epoch
    for place in range(len(case.growth)):
        case.growth[place] = draft.growth[place]
    _give(state, lesson)


@compiled
def teach_tally(state: State, item: Record, contest: Record, kind: int) -> None:
    """Replace what the item's votes last taught with what they teach now. It needs `room_for` the contest."""
    setup = state.setup[0]
    if kind != CREDITED:
        note_ending(state, item, contest, kind)
        end_meaning(state, item, contest, kind)
    if kind == SETTLED and look_back(state, item, contest):
        _teach_draft(state)
    if not contest.revisions and contest.up + contest.down < setup.min_votes:
        return
    lesson = _new_lesson(state, kind)
    lesson.author, lesson.venue, lesson.since = item.author, item.venue, item.opened
    lesson.was_author = item.author if contest.credited_author else 0
    lesson.was_venue = (contest.former_venue or item.venue) if contest.credited_venue else 0
    contest.former_venue = 0
    lesson.was_up, lesson.was_down = contest.credited_up, contest.credited_down
    lesson.up, lesson.down = contest.up, contest.down
    lesson.credited_cases = contest.credited_cases
    early = find(state.votes.cases, subkey(item.key, EARLY))
    if early:
        _attach_case(state, lesson, state.votes.cases.rows[early])
        if kind != CREDITED:
            remove(state.votes.cases, subkey(item.key, EARLY))
    for revision in range(contest.revision + 1 if contest.revisions else 0):
        _attach_case(state, lesson, state.votes.cases.rows[find(state.votes.cases, subkey(item.key, revision))])
    contest.credited_up, contest.credited_down, contest.credited_cases = contest.up, contest.down, lesson.cases
    contest.credited_author, contest.credited_venue = item.author != 0, item.venue != 0
    _credit_voters(state, lesson, contest)
    contest.credits += 1
    _give(state, lesson)


@compiled
def teach_prediction(state: State, case: Record, now: int) -> None:
    """Tell the forecast of a prediction it made, and of how some other open item has grown."""
    lesson = _new_lesson(state, PREDICTED)
    _attach_case(state, lesson, case)
    _give(state, lesson)
    if look_in(state, PREDICTED_ITEMS, now, now + state.votes.site[0].predictions[case.stage]):
        _teach_draft(state)


@compiled
def teach_opening(state: State, item: Record) -> None:
    """Perhaps watch an item that has just opened, and tell the forecast of how some other open item has grown."""
    progress = state.progress[0]
    if progress.votes_seen and look_in(state, ANY_ITEMS, max(progress.now, item.opened), item.opened):
        _teach_draft(state)
    if is_watched(state, item):
        lesson = _new_lesson(state, OPENED)
        _attach_case(state, lesson, state.votes.cases.rows[0])
        state.votes.lesson_cases.rows[state.votes.lesson_cases.sizes[USED] - 1].item = item.key
        _give(state, lesson)


@compiled
def teach_erasure(state: State, user: int, ts: int) -> None:
    """Erase what is known of a user."""
    lesson = _new_lesson(state, FORGOTTEN)
    lesson.author, lesson.since = user, ts
    _give(state, lesson)


@kernel
def _learn_lessons(state: State, lessons: Array, marks: Array, cases: Array, done: Array) -> bool:
    """Learn stored lessons. `done` counts the lessons, marks and cases behind; false asks for room."""
    voters, last = state.voters, len(marks) - 1
    while done[0] < len(lessons):
        lesson = lessons[done[0]]
        if state.alarm[0] or not (reserve(voters, lesson.ballots) and reserve(state.votes.stale, lesson.ballots)):
            return False
        for at in range(done[1], done[1] + lesson.ballots):
            expect_slot(voters, marks[min(at + 2 * _AHEAD, last)].key)
            prefetch_all(voters.rows, expect_row(voters, marks[min(at + _AHEAD, last)].key))
            mark = marks[at]
            row = insert(voters, mark.key)
            if mark.era == _era(voters.rows[row]):  # or else its worker has since erased what this taught it
                _credit_voter(state, lesson, row, mark.before, mark.value)
                voters.rows[row].named |= mark.era == 0  # that worker has stored the id
        _learn(state, lesson, cases[done[2] : done[2] + lesson.cases])
        done[0], done[1], done[2] = done[0] + 1, done[1] + lesson.ballots, done[2] + lesson.cases
    return True


def learn(memory: Memory, lessons: Array, marks: Array, cases: Array, meanings: Array) -> None:
    """Learn the lessons that an engine gave."""
    memory.run(_learn_lessons, lessons, marks, cases, np.zeros(3, np.int64))
    learn_meanings(memory.state.votes.site, meanings)
