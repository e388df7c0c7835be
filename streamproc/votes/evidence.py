"""What is known of an item at one moment: all that a forecast may rest on.

Only standing ballots are in it. Whatever the item has itself credited to its voters, author and venue is left out of
their records, so that its earlier tallies cannot come back as evidence for it.
"""

import numpy as np

from streamproc.core.ballots import ballots_of, find_ballot
from streamproc.core.containers import find
from streamproc.core.erasure import is_forgotten
from streamproc.core.meaning import lift_of_meaning
from streamproc.core.state import VOTES, State, fields
from streamproc.jit import Array, Record, compiled, prefetch
from streamproc.votes.models.pace import MOST_SEEN, PACE, measure_pace
from streamproc.votes.models.profile import conformer_weight, maverick_weight, sureness
from streamproc.votes.models.track_records import group_record, voter_record

AUTHOR, VENUE = range(2)

# A vote with its voter's track record, and their profile: w_c - w_m, and the share of it that rests on evidence.
_VOTE = np.dtype(fields(f8="on_ups on_downs conformity sureness", i8="value ts ups downs"))
_GROUP = np.dtype(fields(f8="popularity log_size", i8="items"))  # totals over its items
EVIDENCE = np.dtype(
    [
        *fields(i8="up down seen text_length author_ups", f8="author_company meaning"),
        ("pace", PACE),
        ("groups", _GROUP, (2,)),
        ("votes", _VOTE, (MOST_SEEN,)),
    ]
)


@compiled
def credited_value(contest: Record, ballot: Record) -> int:
    """What the ballot said when its contest last gave credit."""
    return int(ballot.before if ballot.credits == contest.credits else ballot.value)


@compiled
def _record_of(voter: Record, contest: Record, ballot: Record, is_credited: bool) -> tuple[int, int, float, float]:
    credited = credited_value(contest, ballot) if is_credited and not is_forgotten(voter, ballot.ts) else 0
    return voter_record(voter, credited, contest.credited_up, contest.credited_down)


@compiled
def _gather_votes(voters: Array, ballots: Array, contest: Record, is_credited: bool, now: int, evidence: Record) -> int:
    """Fill in the votes, and give the time of the forecast: `now`, unless a vote is later."""
    wanted, first, seen = min(contest.up + contest.down, MOST_SEEN), len(ballots), 0
    while first and seen < wanted:
        first -= 1
        if ballots[first].value:
            prefetch(voters, ballots[first].voter)
            seen, now = seen + 1, max(now, ballots[first].ts)
    evidence.seen = 0
    for at in range(first, len(ballots)):
        ballot = ballots[at]
        if ballot.value:
            vote, voter = evidence.votes[evidence.seen], voters[ballot.voter]
            vote.ups, vote.downs, vote.on_ups, vote.on_downs = _record_of(voter, contest, ballot, is_credited)
            vote.value, vote.ts, vote.sureness = ballot.value, ballot.ts, sureness(voter)
            vote.conformity = conformer_weight(voter) - maverick_weight(voter)
            evidence.seen += 1
    return now


@compiled
def gather(state: State, item: Record, contest: Record, now: int) -> Record:
    """The evidence on an item as it stands. It is valid until the next call."""
    evidence, setup = state.votes.evidence[0], state.setup[0]
    up, down = contest.credited_up, contest.credited_down
    is_credited = up + down >= setup.early_votes
    now = _gather_votes(state.voters.rows, ballots_of(state, contest), contest, is_credited, now, evidence)
    evidence.up, evidence.down, evidence.text_length = contest.up, contest.down, item.text_length
    votes = contest.up + contest.down
    measure_pace(ballots_of(state, contest), votes, item.opened, now, setup.horizons[VOTES], evidence.pace)

    author, venue = state.voters.rows[find(state.voters, item.author)], find(state.votes.venues, item.venue)
    of_author = is_credited and contest.credited_author and not is_forgotten(author, item.opened)
    of_venue = is_credited and contest.credited_venue and contest.former_venue in (0, item.venue)
    group = evidence.groups[AUTHOR]
    group.items, group.popularity, group.log_size = group_record(author, of_author, up, down)
    group = evidence.groups[VENUE]
    group.items, group.popularity, group.log_size = group_record(state.votes.venues.rows[venue], of_venue, up, down)
    own = find_ballot(state, contest, item.author)  # cast before they were named as the author
    record = _record_of(author, contest, state.ballots.rows[max(own, 0)], is_credited and own >= 0)
    evidence.author_ups, evidence.author_company = record[0], record[2]
    meaning = state.votes.meanings.rows[find(state.votes.meanings, item.key)]
    evidence.meaning = lift_of_meaning(state.votes.site[0].reader, meaning)
    return evidence
