"""Scoring an item's votes with every model."""

from streamproc.engine.ballots import ballots_of
from streamproc.engine.containers import extend, find, insert
from streamproc.engine.keys import subkey
from streamproc.engine.learning import expect_voters, freshen_lean, freshen_leans, teach_prediction
from streamproc.engine.state import LIKES, State
from streamproc.jit import Record, compiled
from streamproc.models import forecast
from streamproc.models.likes.prediction import follow
from streamproc.models.popularity import popularity
from streamproc.models.posterior import posterior
from streamproc.models.profile import conformer_weight, maverick_weight
from streamproc.settings.rules import LIKE_MODELS, MODELS

_FORECAST, _NET, _COUNT, _NCM, _QCM, _ACM, _CCMV1 = map(
    MODELS.index, ["forecast", "net", "count", "ncm", "qcm", "acm", "ccmv1"]
)
_MEDIAN, _OLS = map(LIKE_MODELS.index, ("median", "ols"))
_SMALL_SITE = 256


@compiled
def _mean_lean(state: State) -> float:
    """Over all voters with evidence. On a large site it lags by at most one piece for every four voters."""
    progress = state.progress[0]
    if progress.profiled <= _SMALL_SITE or 4 * progress.fresh_evidence >= progress.profiled:
        freshen_leans(state)
    mean: float = progress.lean_sum / max(progress.profiled, 1)
    return mean


@compiled
def _score_plainly(state: State, contest: Record, scores: Record) -> None:
    """Fill in `count` and the Conformer-Maverick models, and leave each voter's lean fresh."""
    ballots, pulls = ballots_of(state, contest), state.pulls.rows[: contest.up + contest.down]
    scores.count = popularity(contest.up, contest.down)
    for naive in (False, True):
        standing, total = 0, 0.0
        for at in range(len(ballots)):
            ballot = ballots[at]
            if not naive:
                expect_voters(state, ballots, at)
            if ballot.value:
                voter = state.voters.rows[ballot.voter]
                freshen_lean(state, voter)
                pull = ballot.value * (conformer_weight(voter) - maverick_weight(voter) if naive else voter.lean)
                pulls[standing], standing, total = pull, standing + 1, total + pull
        chance, mean = posterior(pulls, state.setup[0].popular)
        if naive:
            scores.ncm, scores.ccmv2 = total, chance
        else:
            scores.ccmv1, scores.qcm, scores.acm = total, chance, mean * _mean_lean(state)


@compiled
def _keep_score(state: State, contest: Record, scores: Record) -> None:
    model = state.setup[0].model
    contest.scored_up, contest.scored_down = contest.up, contest.down
    if model <= _COUNT:
        contest.score = scores.score if model == _FORECAST else scores.net if model == _NET else scores.count
    elif model <= _ACM:
        contest.score = scores.ncm if model == _NCM else scores.qcm if model == _QCM else scores.acm
    else:
        contest.score = scores.ccmv1 if model == _CCMV1 else scores.ccmv2


@compiled
def predict_votes(state: State, item: Record, contest: Record, notice: Record) -> None:
    """Fill in the notice of the contest's newest revision. It needs `room_for` the contest."""
    setup = state.setup[0]
    _score_plainly(state, contest, notice)
    case = state.cases.rows[insert(state.cases, subkey(item.key, contest.revision))]
    case.item = item.key
    forecast.predict(
        state.site[0],
        state.voters.rows,
        ballots_of(state, contest),
        state.voters.rows[find(state.voters, item.author)],
        state.venues.rows[find(state.venues, item.venue)],
        contest.revision,
        min(max((notice.ts - item.opened) / setup.horizons[0], 0.0), 1.0),
        item.text_length,
        setup.min_votes,
        setup.popular,
        case,
        notice,
    )
    _keep_score(state, contest, notice)
    if setup.shared:
        state.changed_cases.rows[extend(state.changed_cases, 1)] = case
    teach_prediction(state, case)


@compiled
def rescore_votes(state: State, item: Record, contest: Record, scratch: Record) -> None:
    """Make the score that orders lists follow the current tally. It needs `room_for` the contest."""
    if state.setup[0].model > _COUNT:
        _score_plainly(state, contest, scratch)
    else:
        case = state.cases.rows[find(state.cases, subkey(item.key, contest.revision))]
        scratch.score, scratch.net = forecast.follow(case, contest.up, contest.down)
        scratch.count = popularity(contest.up, contest.down)
    _keep_score(state, contest, scratch)


@compiled
def rescore_likes(state: State, item: Record, contest: Record) -> None:
    """Make the score that orders lists follow the current likes."""
    setup, case = state.setup[0], state.like_cases.rows[find(state.like_cases, item.key)]
    if setup.like_model == _MEDIAN or setup.like_model == _OLS:
        contest.score = case.median if setup.like_model == _MEDIAN else case.ols
    elif contest.up == case.scored_likes:
        contest.score = case.score
    elif contest.up != contest.scored_up:
        age = max(contest.latest, contest.first_predicted) - case.posted
        contest.score = follow(state.like_site[0], case, contest.up, age, setup.horizons[LIKES])
    contest.scored_up = contest.up
