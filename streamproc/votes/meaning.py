"""The meaning of an item's text, as evidence of its approval."""

import math

from streamproc.core.containers import find, remove
from streamproc.core.keys import subkey
from streamproc.core.meaning import keep_meaning, lift_of_meaning, teach_meaning
from streamproc.core.state import OPEN, SETTLED, State
from streamproc.jit import Array, Record, compiled
from streamproc.votes.features import APPROVAL_WEIGHTS, IN_APPROVAL
from streamproc.votes.models.packed import UNIT, clip
from streamproc.votes.models.site import TELLING

_GAIN = 2.0  # from an error in the mean vote to one in z, on a usual site


@compiled
def note_meaning(state: State, item: Record, contest: Record, strings: Array, span: int) -> None:
    """Keep a post's embedding, unless the site has only likes."""
    if contest.stage == OPEN and (state.progress[0].votes_seen or not state.progress[0].likes_seen):
        keep_meaning(state.votes.meanings, state.votes.changed_meanings, state.setup[0].shared, item.key, strings, span)


@compiled
def end_meaning(state: State, item: Record, contest: Record, kind: int) -> None:
    """Hold the votes that came after the first prediction against it, with the text as it would now be read."""
    votes, row = state.votes, find(state.votes.meanings, item.key)
    if not row:
        return
    site, case = votes.site[0], votes.cases.rows[find(votes.cases, subkey(item.key, 0))]
    later = contest.up + contest.down - int(case.up + case.down)
    if kind == SETTLED and case.approval[IN_APPROVAL.base_constant] and later > 0:
        place, share = IN_APPROVAL.base_meaning, case.approval[IN_APPROVAL.base_constant] / UNIT
        z = (case.z - (APPROVAL_WEIGHTS[place] + site.approval_shift[0, place]) * case.approval[place]) / UNIT
        z += share * lift_of_meaning(site.reader, votes.meanings.rows[row])
        mean_vote = clip((contest.up - contest.down - int(case.up - case.down)) / later, -1.0, 1.0)
        error = (mean_vote - math.tanh(z)) * later / (later + TELLING) / max(share, 1.0)
        teach_meaning(
            site.reader, votes.meaning_lessons, state.setup[0].shared, votes.meanings.rows[row], _GAIN * error
        )
    remove(votes.meanings, item.key)
