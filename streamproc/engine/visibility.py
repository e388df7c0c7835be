"""Which items may be shown, and when each one's time on the lists begins."""

from streamproc.core.containers import USED, extend, find, reserve
from streamproc.core.state import DATING_SAMPLE, LIKES, State
from streamproc.engine.bans import is_banned
from streamproc.engine.contests import contest_of, mark_changed, note_contest
from streamproc.events.times import NEVER
from streamproc.jit import Array, Record, compiled, kernel

SHOWN, HIDDEN, AUTHOR_BANNED, UNDATED = range(4)
_FEWEST_DATED = 10


@compiled
def is_hidden(state: State, item: int) -> bool:
    """Whether the item's latest `hide` hides it."""
    return bool(state.restrictions.rows[find(state.restrictions, item)].value)


@compiled
def dates_its_items(dating: Record) -> bool:
    """Whether the site usually says when an item was published. If so, an item of unknown age may be old."""
    return bool(dating.dated >= _FEWEST_DATED and 2 * dating.dated >= min(dating.predicted, DATING_SAMPLE))


@compiled
def why_unlisted(state: State, item: Record) -> int:
    """SHOWN, or why the item must not be."""
    if is_hidden(state, item.key):
        return HIDDEN
    if is_banned(state, item.key, item.author):
        return AUTHOR_BANNED
    return UNDATED if not item.dated and dates_its_items(state.dating[0]) else SHOWN


@compiled
def has_enough(state: State, contest: Record, signal: int) -> bool:
    """Whether the contest has had the prediction, and for votes still has the voters, that a list asks for."""
    return bool(contest.revisions and (signal == LIKES or contest.up + contest.down >= state.setup[0].early_votes))


@compiled
def start_windows(state: State, row: int, ts: int) -> None:
    """After an event at `ts` that may show or hide the item, start the window of a contest that can first be listed."""
    item = state.items.rows[row]
    for signal in range(2):
        contest = contest_of(state, row, signal)
        mark_changed(state, row, signal)
        if not contest.listed_from and has_enough(state, contest, signal) and why_unlisted(state, item) == SHOWN:
            # A live worker's stream time trails its events, by any amount just after it has started.
            contest.listed_from = max(state.progress[0].now, contest.latest, item.opened, ts) or 1
            note_contest(state, row, signal)


@compiled
def _learn_dating(state: State, lesson: Record) -> None:
    dating = state.dating[0]
    dated_before, place = dates_its_items(dating), dating.predicted % DATING_SAMPLE
    if lesson.is_new:
        dating.predicted += 1
        dating.keys[place] = lesson.key
    for at in range(place if lesson.is_new else 0, place + 1 if lesson.is_new else DATING_SAMPLE):
        if dating.keys[at] == lesson.key:
            dating.dated += int(lesson.dated) - int(dating.flags[at])
            dating.flags[at] = lesson.dated
    state.progress[0].dating_changed |= dates_its_items(dating) != dated_before


@compiled
def teach_dating(state: State, item: Record, is_new: bool) -> None:
    """Tell every worker whether an item has a time of publication: at its first prediction, or on getting one."""
    lesson = state.dating_lessons.rows[extend(state.dating_lessons, 1)]
    lesson.key, lesson.dated, lesson.is_new = item.key, item.dated, is_new
    _learn_dating(state, lesson)
    state.dating_lessons.sizes[USED] *= state.setup[0].shared


@compiled
def review_undated(state: State) -> bool:
    """Once the site has begun or ceased to date its items, look again at each undated one. False asks for room."""
    if state.progress[0].dating_changed:
        contests = state.contests.sizes[USED]
        if not (reserve(state.changed_contests, contests) and reserve(state.unscored, contests)):
            return False
        for row in range(1, state.items.sizes[USED]):
            if state.items.rows[row].key and not state.items.rows[row].dated:
                start_windows(state, row, -NEVER)
        state.progress[0].dating_changed = False
    return True


@kernel
def learn_dating(state: State, lessons: Array) -> None:
    """Learn other workers' lessons."""
    for lesson in lessons:
        _learn_dating(state, lesson)
