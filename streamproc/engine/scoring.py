"""Current scores: each open contest's forecast as it stands, made again after a change and as silence lasts."""

from streamproc.core.ballots import ballots_of
from streamproc.core.containers import USED, extend, reserve
from streamproc.core.state import OPEN, PREDICTED, VOTES, State
from streamproc.engine.contests import begin_row, has_scores, room_for
from streamproc.engine.visibility import why_unlisted
from streamproc.events.times import HOUR
from streamproc.jit import Array, Record, compiled, kernel
from streamproc.likes.predict import score_likes
from streamproc.votes.predict import score_votes


@compiled
def _lately(state: State, signal: int) -> int:
    """How far back `rising` looks."""
    return min(HOUR, int(state.setup[0].horizons[signal]) // 24)


@compiled
def score(state: State, item: Record, contest: Record, signal: int, now: int, made: Record) -> float:
    """Fill in the forecast, and give the expected final net votes or likes. It needs `room_for` the contest."""
    if signal == VOTES:
        score_votes(state, item, contest, now, made)
    else:
        score_likes(state, item, contest, now, made)
    return float(made.net if signal == VOTES else made.score)


@compiled
def time_to_score(state: State, item: Record, contest: Record) -> int:
    """Stream time, or the contest's own latest event, which a live worker's stream time trails."""
    return int(max(state.progress[0].now, contest.latest, item.opened))


@compiled
def _add_score(state: State, number: int) -> None:
    """Add the row of an open contest's score record."""
    item, contest, signal = state.items.rows[number >> 1], state.contests.rows[number], number & 1
    now, lately = time_to_score(state, item, contest), _lately(state, signal)
    made = begin_row(state.scores, item, contest, signal, PREDICTED, now)
    made.unlisted = why_unlisted(state, item)

    # Like the score, `rising` rests only on the ballots that stand: it is what those cast lately have added.
    state.earlier[0] = contest
    earlier, ballots, then = state.earlier[0], ballots_of(state, contest), max(now - lately, item.opened)
    while earlier.ballots and (ballots[earlier.ballots - 1].ts >= then or not ballots[earlier.ballots - 1].value):
        earlier.ballots -= 1
        earlier.up -= ballots[earlier.ballots].value > 0
        earlier.down -= ballots[earlier.ballots].value < 0
    before = score(state, item, earlier, signal, then, made)
    made.rising = score(state, item, contest, signal, now, made) - before

    contest.rescore_at = now + max(lately // 4, (now - max(contest.latest, item.opened)) // 2)
    state.progress[0].lists_stale |= contest.revisions != 0


@compiled
def _is_scored(state: State, number: int) -> bool:
    item = state.items.rows[number >> 1]
    return bool(state.contests.rows[number].stage == OPEN and has_scores(state, item, number & 1))


@kernel
def score_changed(state: State, most: int, done: Array) -> bool:
    """Score the first `most` contests in the queue, from `done[0]` on. False asks for room."""
    queue = state.unscored
    count = min(most, queue.sizes[USED])
    while done[0] < count:
        number = queue.rows[done[0]]
        contest = state.contests.rows[number]
        if state.alarm[0] or not room_for(state, contest):
            return False
        if contest.changed and _is_scored(state, number):
            _add_score(state, number)
        contest.changed = False
        done[0] += 1
    queue.sizes[USED] -= count
    for at in range(queue.sizes[USED]):
        queue.rows[at] = queue.rows[count + at]
    return True


@kernel
def queue_due(state: State, every: bool) -> bool:
    """Queue `every` open contest, or those that have had no score or been silent for long. False asks for room."""
    if not reserve(state.unscored, state.contests.sizes[USED]):
        return False
    for number in range(state.contests.sizes[USED]):
        contest = state.contests.rows[number]
        is_due = every or contest.rescore_at == 0 or contest.rescore_at <= state.progress[0].now
        if is_due and not contest.changed and _is_scored(state, number):
            contest.changed = True
            state.unscored.rows[extend(state.unscored, 1)] = number
    return True
