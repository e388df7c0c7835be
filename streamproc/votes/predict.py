"""Scoring an item's votes: with every model at a revision, and as it stands at any other time."""

import numpy as np

from streamproc.core.ballots import ballots_of
from streamproc.core.containers import USED, extend, insert
from streamproc.core.keys import subkey
from streamproc.core.state import State
from streamproc.jit import Record, compiled
from streamproc.settings.rules import MODELS
from streamproc.votes.evidence import gather
from streamproc.votes.forecast import forecast, refit, stage_of
from streamproc.votes.glimpses import note_revision
from streamproc.votes.hindsight import rewind
from streamproc.votes.learn import expect_voters, freshen_lean, freshen_leans, teach_prediction
from streamproc.votes.models.popularity import popularity
from streamproc.votes.models.posterior import posterior
from streamproc.votes.models.profile import conformer_weight, maverick_weight, solve_lean
from streamproc.votes.state import EARLY

_FORECAST, _NET, _COUNT, _NCM, _QCM, _ACM, _CCMV1 = map(
    MODELS.index, ["forecast", "net", "count", "ncm", "qcm", "acm", "ccmv1"]
)
_SMALL_SITE = 256


@compiled
def _freshen(state: State, contest: Record) -> None:
    """Bring the leans of the contest's voters up to date, and their mean over all voters with evidence.

    On a large site that mean lags by at most one piece for every four voters.
    """
    ballots, progress = ballots_of(state, contest), state.progress[0]
    for at in range(len(ballots)):
        expect_voters(state, ballots, at)
        if ballots[at].value:
            freshen_lean(state, state.voters.rows[ballots[at].voter])
    if progress.profiled <= _SMALL_SITE or 4 * progress.fresh_evidence >= progress.profiled:
        freshen_leans(state)


@compiled
def _score_by_profiles(state: State, contest: Record, scores: Record) -> None:
    """Fill in the Conformer-Maverick models."""
    ballots, pulls = ballots_of(state, contest), state.votes.pulls.rows[: contest.up + contest.down]
    mean_lean = state.progress[0].lean_sum / max(state.progress[0].profiled, 1)
    for naive in (False, True):
        standing, total = 0, 0.0
        for at in range(len(ballots)):
            if ballots[at].value:
                voter = state.voters.rows[ballots[at].voter]
                if naive:
                    weight = conformer_weight(voter) - maverick_weight(voter)
                else:
                    weight = float(np.float32(solve_lean(voter)) if voter.stale else voter.lean)
                pulls[standing] = ballots[at].value * weight
                standing, total = standing + 1, total + pulls[standing]
        chance, mean = posterior(pulls, state.setup[0].popular)
        if naive:
            scores.ncm, scores.ccmv2 = total, chance
        else:
            scores.ccmv1, scores.qcm, scores.acm = total, chance, mean * mean_lean


@compiled
def _keep_score(state: State, contest: Record, scores: Record) -> None:
    model = state.setup[0].model
    if model <= _COUNT:
        contest.score = scores.score if model == _FORECAST else scores.net if model == _NET else scores.count
    elif model <= _ACM:
        contest.score = scores.ncm if model == _NCM else scores.qcm if model == _QCM else scores.acm
    else:
        contest.score = scores.ccmv1 if model == _CCMV1 else scores.ccmv2


@compiled
def _new_case(state: State, item: Record, number: int, evidence: Record, made: Record) -> Record:
    """Forecast from this evidence, and keep the case until the item ends."""
    case = state.votes.cases.rows[insert(state.votes.cases, subkey(item.key, number))]
    case.item = item.key
    forecast(state.votes.site[0], state.setup[0], evidence, case, made)
    if state.setup[0].shared:
        state.votes.changed_cases.rows[extend(state.votes.changed_cases, 1)] = case
    return case


@compiled
def predict_votes(state: State, item: Record, contest: Record, record: Record) -> None:
    """Fill in the record of the contest's newest revision. It needs `room_for` the contest."""
    setup, site = state.setup[0], state.votes.site[0]
    _freshen(state, contest)
    _score_by_profiles(state, contest, record)
    record.count = popularity(contest.up, contest.down)
    refit(site, stage_of(contest.up + contest.down, setup.early_votes))
    evidence = gather(state, item, contest, record.ts)
    case = _new_case(state, item, contest.revision, evidence, record)
    _keep_score(state, contest, record)
    note_revision(state, item, contest, record)
    if contest.revision == 0 and rewind(state, item, contest, evidence):
        _new_case(state, item, EARLY, evidence, state.records.rows[state.records.sizes[USED]])
    teach_prediction(state, case, record.ts)


@compiled
def score_votes(state: State, item: Record, contest: Record, now: int, made: Record) -> None:
    """Fill in the forecast for the item as it stands, and set the score that orders lists. It teaches nothing.

    It needs `room_for` the contest. Its cost is bounded, unless a Conformer-Maverick model orders the lists.
    """
    setup = state.setup[0]
    forecast(state.votes.site[0], setup, gather(state, item, contest, now), state.votes.draft[0], made)
    made.count = popularity(contest.up, contest.down)
    if setup.model > _COUNT:
        _score_by_profiles(state, contest, made)
    _keep_score(state, contest, made)
