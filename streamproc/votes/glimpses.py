"""Forecasts that no record shows, kept for an evaluation: at small tallies, and of all open items at one moment."""

from streamproc.core.containers import USED, extend, find, reserve
from streamproc.core.state import OPEN, SETTLED, VOTES, State
from streamproc.jit import Record, compiled, kernel
from streamproc.votes.evidence import gather
from streamproc.votes.forecast import expect, forecast
from streamproc.votes.state import AT_REVISION, AT_SETTLING, AT_TALLY, AT_WITHDRAWAL, ON_PAGE

TALLIES = (0, 1, 2, 3, 5, 8, 10, 12, 20, 40)  # and `early_votes`


@compiled
def _new_glimpse(state: State, item: Record, contest: Record, kind: int, ts: int) -> Record:
    glimpse = state.votes.glimpses.rows[extend(state.votes.glimpses, 1)]
    glimpse.key, glimpse.opened, glimpse.ts, glimpse.kind = item.key, item.opened, ts, kind
    glimpse.up, glimpse.down = contest.up, contest.down
    return glimpse


@compiled
def note_ending(state: State, item: Record, contest: Record, kind: int) -> None:
    """Keep how a contest of votes ended, whether it was predicted or not."""
    if state.setup[0].keeps_ballots:
        _new_glimpse(state, item, contest, AT_SETTLING if kind == SETTLED else AT_WITHDRAWAL, state.progress[0].now)


@compiled
def note_revision(state: State, item: Record, contest: Record, record: Record) -> None:
    """Keep the expected net, which a prediction's record lacks."""
    if state.setup[0].keeps_ballots:
        _new_glimpse(state, item, contest, AT_REVISION, record.ts).net = record.net


@compiled
def glimpse_tally(state: State, key: int, ts: int) -> None:
    """After an event on this item, keep its forecast if its tally is one that is graded."""
    setup, row = state.setup[0], find(state.items, key)
    item, contest = state.items.rows[row], state.contests.rows[2 * row + VOTES]
    votes = contest.up + contest.down
    if contest.stage == OPEN and state.progress[0].votes_seen and (votes in TALLIES or votes == setup.early_votes):
        made = state.records.rows[state.records.sizes[USED]]
        forecast(state.votes.site[0], setup, gather(state, item, contest, ts), state.votes.draft[0], made)
        glimpse = _new_glimpse(state, item, contest, AT_TALLY, ts)
        glimpse.score, glimpse.p_popular, glimpse.low, glimpse.high = made.score, made.p_popular, made.low, made.high
        glimpse.expected_votes, glimpse.net = made.expected_votes, made.net


@kernel
def glimpse_page(state: State) -> bool:
    """Keep the expected net of every open item that has a vote. False asks for room."""
    if not reserve(state.votes.glimpses, state.items.sizes[USED]):
        return False
    setup, now = state.setup[0], state.progress[0].now
    for row in range(state.items.sizes[USED]):
        item, contest = state.items.rows[row], state.contests.rows[2 * row + VOTES]
        if contest.stage == OPEN and contest.up + contest.down:
            glimpse = _new_glimpse(state, item, contest, ON_PAGE, now)
            expect(state.votes.site[0], setup, gather(state, item, contest, now), state.votes.draft[0], glimpse)
    return True
