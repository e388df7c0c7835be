"""Reading a post's features from the tables, and predicting its likes."""

from streamproc.engine.containers import extend, find, insert
from streamproc.engine.keys import subkey
from streamproc.engine.likes.tables import CATEGORY, history_keys, identity, median, pair, remembered
from streamproc.engine.state import LIKES, POSTED, State
from streamproc.jit import Array, Record, compiled
from streamproc.models.likes import features as feature
from streamproc.models.likes.layout import USER, USER_CAT, USER_CAT_TREND, USER_TREND, VENUE_TREND
from streamproc.models.likes.prediction import appraise, predict


@compiled
def _read_features(state: State, step: Record, category: Record, content: Record, features: Array) -> float:
    """Write the features as they now stand, and give the author's median."""
    site, horizon, histories = state.like_site[0], state.setup[0].horizons[LIKES], state.histories
    author = remembered(state, step.author, step.posted)
    keys, user = history_keys(state, author, step.venue, step.category), state.actors.rows[author]
    own, within = histories.rows[find(histories, keys[0])], histories.rows[find(histories, keys[1])]
    venue, own_median = histories.rows[find(histories, keys[2])], median(state, own)
    given_within = state.habits.rows[find(state.habits, pair(identity(user), step.category))].likes_given
    feature.write_user(features, USER, own, own_median, user.likes_given, user)
    feature.write_user(features, USER_CAT, within, median(state, within), given_within, user)
    feature.write_venue(features, venue, median(state, venue), state.actors.rows[find(state.actors, keys[2])], category)
    feature.write_content(features, site, content)
    for start, history in ((USER_TREND, own), (USER_CAT_TREND, within), (VENUE_TREND, venue)):
        feature.write_trend(features, start, site, history, step.ts, horizon)
    feature.write_context(features, site, category, user, step.ts, horizon)
    return own_median


@compiled
def open_case(state: State, step: Record, content: Record, features: Array) -> None:
    """Keep a new post's case. If it is to be predicted, its features are also left in `features`."""
    site, case = state.like_site[0], state.like_cases.rows[insert(state.like_cases, step.item)]
    case.item, case.author, case.venue, case.category = step.item, step.author, step.venue, step.category
    category = state.histories.rows[find(state.histories, subkey(step.category, CATEGORY))]
    case.posted, case.predicted, case.level = step.posted, step.notice >= 0, site.level
    case.par = feature.par(site, category, step.ts, state.setup[0].horizons[LIKES])
    if case.predicted:
        case.median = _read_features(state, step, category, content, features)
        feature.transform(features, case.inputs)
        for place in range(len(case.buckets)):
            case.buckets[place] = content.buckets[place]
        appraise(site, case)


@compiled
def revise_case(state: State, step: Record, case: Record) -> None:
    """Fill in the step's notice if it has one, and keep the case for the store."""
    setup = state.setup[0]
    if step.notice >= 0:
        notice, age, horizon = state.notices.rows[step.notice], step.ts - case.posted, setup.horizons[LIKES]
        notice.p_popular, notice.is_high = predict(
            state.like_site[0], case, notice.revision, step.after, age, setup.popular_likes, horizon
        )
        notice.score, notice.median, notice.ols = case.score, case.median, case.ols
    if setup.shared and step.kind == POSTED:
        state.changed_like_cases.rows[extend(state.changed_like_cases, 1)] = case
    elif setup.shared:
        state.changed_like_scores.rows[extend(state.changed_like_scores, 1)] = find(state.like_cases, case.key)
