"""Predicting a post's likes, at posting and as they come."""

from streamproc.core.containers import extend, find, insert
from streamproc.core.keys import subkey
from streamproc.core.state import LIKES, POSTED, State
from streamproc.jit import Array, Record, compiled
from streamproc.likes.features import par, read_features, transform
from streamproc.likes.models.appeal import appraise, forecast, predict
from streamproc.likes.models.tables import CATEGORY
from streamproc.settings.rules import LIKE_MODELS

_MEDIAN, _OLS = map(LIKE_MODELS.index, ("median", "ols"))


@compiled
def open_case(state: State, step: Record, content: Record, features: Array) -> None:
    """Keep a new post's case. If it is to be predicted, its features are also left in `features`."""
    site, case = state.likes.site[0], state.likes.cases.rows[insert(state.likes.cases, step.item)]
    case.item, case.author, case.venue, case.category = step.item, step.author, step.venue, step.category
    category = state.likes.histories.rows[find(state.likes.histories, subkey(step.category, CATEGORY))]
    case.posted, case.predicted, case.level = step.posted, step.record >= 0, site.level
    case.par = par(site, category, step.ts, state.setup[0].horizons[LIKES])
    if case.predicted:
        case.median = read_features(state, step, category, content, features)
        transform(features, case.inputs)
        for place in range(len(case.buckets)):
            case.buckets[place] = content.buckets[place]
        appraise(site, case)


@compiled
def revise_case(state: State, step: Record, case: Record) -> None:
    """Fill in the step's record if it has one, and keep the case for the store."""
    setup = state.setup[0]
    if step.record >= 0:
        predict(state.likes.site[0], setup, case, step.after, step.ts - case.posted, state.records.rows[step.record])
    if setup.shared and step.kind == POSTED:
        state.likes.changed_cases.rows[extend(state.likes.changed_cases, 1)] = case
    elif setup.shared:
        state.likes.changed_scores.rows[extend(state.likes.changed_scores, 1)] = find(state.likes.cases, case.key)


@compiled
def score_likes(state: State, item: Record, contest: Record, now: int, made: Record) -> None:
    """Fill in the forecast for the item as it stands, and set the score that orders lists. It teaches nothing.

    An item with no case counts as an ordinary post.
    """
    setup, case = state.setup[0], state.likes.cases.rows[find(state.likes.cases, item.key)]
    forecast(state.likes.site[0], setup, case, contest.up, max(now, item.opened) - item.opened, made)
    model = setup.like_model
    contest.score = case.median if model == _MEDIAN else case.ols if model == _OLS else made.score
