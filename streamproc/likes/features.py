"""A post's features, and how each is worked out. The paper's are written raw, and `transform` scales them."""

import math

import numpy as np

from streamproc.core.containers import find
from streamproc.core.erasure import remembered
from streamproc.core.meaning import lift_of_meaning
from streamproc.core.ridge import Feature, Regression
from streamproc.core.state import LIKES, State
from streamproc.events.times import DAY
from streamproc.jit import Array, Record, compiled
from streamproc.likes.models.history import FRESH, LONG, RECENT, SHORT, deviation, fading, lift, mean
from streamproc.likes.models.tables import history_keys, identity, median, pair

_LIKES = "posts likes_total likes_mean likes_median likes_deviation"
_USER = f"{_LIKES} likes_given followers followees network_likes network_share network_posts network_likes_given"
_CONTENT = "characters words urls emails readability coleman_liau positive negative neutral"
_TRENDS = "recent_lift lift sure_lift fresh_posts recent_posts pause"


def _group(reason: str, names: str, **weights: float) -> list[Feature]:
    """Features that one function writes side by side. Those given no default weight have 0."""
    return [Feature(reason, name, weights.get(name, 0.0)) for name in names.split()]


_PAPER = (
    Feature("base", "constant"),
    *_group("user", _USER, followers=0.3),
    *_group("user/cat", _USER),
    *_group("venue", f"{_LIKES} checkins visitors category"),
    *_group("content", _CONTENT, characters=0.1, words=0.2),
)
FORECAST = Regression(
    *_PAPER,
    *_group("user trend", _TRENDS, recent_lift=0.05, lift=0.25, sure_lift=0.3),
    *_group("user/cat trend", _TRENDS, lift=0.15),
    *_group("venue trend", _TRENDS, lift=0.25, sure_lift=0.3, fresh_posts=0.15, recent_posts=-0.15, pause=-0.2),
    Feature("style", "has_text"),
    Feature("style", "question", 0.1),
    Feature("style", "lower_start"),
    Feature("style", "capitals"),
    Feature("style", "digits"),
    Feature("style", "word_lift", 0.5),
    Feature("style", "meaning", 1.0, 5.0),
    Feature("context", "site_lift"),
    Feature("context", "site_fresh_posts"),
    Feature("context", "category_fresh_posts", -0.1),
    Feature("context", "user_checkins"),
    Feature("context", "day_sine"),
    Feature("context", "day_cosine"),
    revision=2,
)
# Features that never vary would make least squares singular, hence a small penalty on all but the constant.
OLS = Regression(*(Feature(*each[:2], 0.0, 1e-2 if place else 1e-9) for place, each in enumerate(_PAPER)), revision=1)
FEATURES = tuple(feature[:2] for feature in FORECAST.features[1:])  # as `evaluate` sees them, without the constant
PAPER_FEATURES = OLS.size - 1

# Compiled code takes these as constants.
AT, DEFAULT_WEIGHTS = FORECAST.places, FORECAST.weights
_LIFT_DOUBT, _SURE_DOUBT, _BROAD_DOUBT, _WORD_DOUBT = 2.0, 12.0, 20.0, 20.0
_WARM = 2.0  # a lift compares logarithms of likes, so above this level the same lift stands for many more likes
_SCALE = 1 / 3  # brings the logarithm of a count near the size of a lift
# Sentiments are means over words, most of which have none.
_STRETCH = np.array([30.0 if name in ("positive", "negative") else 1.0 for _, name, *_ in FORECAST.features])


@compiled
def _put(features: Array, start: int, values: tuple[float, ...]) -> None:
    for place in range(len(values)):
        features[start + place] = values[place]


@compiled
def _write_likes(features: Array, start: int, history: Record, median: float) -> None:
    _put(features, start, (float(history.posts), float(history.likes), mean(history), median, deviation(history)))


@compiled
def _write_user(features: Array, start: int, history: Record, median: float, likes_given: int, user: Record) -> None:
    """The user group, or with the history and likes given of one category, the user/cat group."""
    _write_likes(features, start, history, median)
    _put(features, start + 5, (float(likes_given), float(user.followers), float(user.followees)))
    _put(features, start + 8, (float(history.network_likes), history.network_likes / max(history.likes, 1)))
    _put(features, start + 10, (float(user.network_posts), float(user.network_likes_given)))


@compiled
def _write_venue(features: Array, history: Record, median: float, venue: Record, category: Record) -> None:
    """The venue group. A category is given by its likes per post."""
    _write_likes(features, AT.venue_posts, history, median)
    _put(features, AT.venue_checkins, (float(venue.checkins), float(venue.visitors), mean(category)))


@compiled
def _write_content(features: Array, site: Record, content: Record) -> None:
    """The content and style groups."""
    _put(features, AT.content_characters, (content.characters, content.words, content.urls, content.emails))
    _put(features, AT.content_readability, (content.readability, content.coleman_liau))
    _put(features, AT.content_positive, (content.positive, content.negative, content.neutral))
    word_lift, words = 0.0, 0
    for bucket in content.buckets:
        if bucket:
            word_lift += site.words[bucket, 0] / (site.words[bucket, 1] + _WORD_DOUBT)
            words += 1
    features[AT.style_has_text], features[AT.style_question] = content.characters > 0, content.questions > 0
    features[AT.style_lower_start] = content.lower_start
    features[AT.style_capitals] = math.sqrt(content.capitals / max(content.letters, 1.0))
    features[AT.style_digits] = _SCALE * math.log1p(content.digits)
    features[AT.style_word_lift] = 3 * word_lift / math.sqrt(words + 4)


@compiled
def _site_lift(site: Record, ts: int, span: int, horizon: int) -> float:
    return lift(site.history, fading(ts - site.history.latest, horizon), span, 1.0, _BROAD_DOUBT)


@compiled
def _fresh_posts(history: Record, ts: int, horizon: int) -> float:
    return _SCALE * math.log1p(history.faded_posts[FRESH] * fading(ts - history.latest, horizon)[FRESH])


@compiled
def _write_trend(features: Array, start: int, site: Record, history: Record, ts: int, horizon: int) -> None:
    """How a history has done against par, lately and in the long run, and how busy it is."""
    kept = fading(ts - history.latest, horizon)
    recent, long = math.exp(_site_lift(site, ts, RECENT, horizon)), math.exp(_site_lift(site, ts, LONG, horizon))
    gain = max(site.level / _WARM, 1.0)
    features[start] = gain * lift(history, kept, RECENT, recent, _LIFT_DOUBT)
    features[start + 1] = gain * lift(history, kept, LONG, long, _LIFT_DOUBT)
    features[start + 2] = gain * lift(history, kept, LONG, long, _SURE_DOUBT)
    features[start + 3] = _fresh_posts(history, ts, horizon)
    features[start + 4] = _SCALE * math.log1p(history.faded_posts[RECENT] * kept[RECENT])
    features[start + 5] = _SCALE * math.log1p(720 * min(max(ts - history.latest, 0) / horizon, 4.0))


@compiled
def _write_context(features: Array, site: Record, category: Record, user: Record, ts: int, horizon: int) -> None:
    """The state of the site and the category, the author's check-ins, and the time of day."""
    features[AT.context_site_lift] = _site_lift(site, ts, SHORT, horizon)
    _put(
        features,
        AT.context_site_fresh_posts,
        (_fresh_posts(site.history, ts, horizon), _fresh_posts(category, ts, horizon)),
    )
    features[AT.context_user_checkins] = _SCALE * math.log1p(user.checkins)
    angle = 2 * math.pi * (ts % DAY) / DAY
    _put(features, AT.context_day_sine, (_SCALE * math.sin(angle), _SCALE * math.cos(angle)))


@compiled
def par(site: Record, category: Record, ts: int, horizon: int) -> float:
    """The warmth to expect of an ordinary post in this category."""
    usual = math.exp(_site_lift(site, ts, LONG, horizon))
    category_lift = lift(category, fading(ts - category.latest, horizon), LONG, usual, _BROAD_DOUBT)
    return float(site.level * math.exp(category_lift))


@compiled
def transform(features: Array, inputs: Array) -> None:
    """Make a regression's inputs: a constant, the paper's features as scaled logarithms, and the rest as they are."""
    inputs[0] = 1
    for place in range(1, len(features)):
        value = features[place] * _STRETCH[place]
        inputs[place] = math.copysign(_SCALE * math.log1p(abs(value)), value) if place <= PAPER_FEATURES else value


@compiled
def read_features(state: State, step: Record, category: Record, content: Record, features: Array) -> float:
    """Write the features as they now stand, and give the author's median."""
    site, horizon, histories = state.likes.site[0], state.setup[0].horizons[LIKES], state.likes.histories
    author = remembered(state.likes.actors, step.author, step.posted)
    keys, user = history_keys(state, author, step.venue, step.category), state.likes.actors.rows[author]
    own, within = histories.rows[find(histories, keys[0])], histories.rows[find(histories, keys[1])]
    venue, own_median = histories.rows[find(histories, keys[2])], median(state, own)
    given_within = state.likes.habits.rows[find(state.likes.habits, pair(identity(user), step.category))].likes_given
    _write_user(features, AT.user_posts, own, own_median, user.likes_given, user)
    _write_user(features, AT.user_cat_posts, within, median(state, within), given_within, user)
    _write_venue(
        features, venue, median(state, venue), state.likes.actors.rows[find(state.likes.actors, keys[2])], category
    )
    _write_content(features, site, content)
    meaning = state.likes.meanings.rows[find(state.likes.meanings, step.item)]
    features[AT.style_meaning] = lift_of_meaning(site.reader, meaning)
    _write_trend(features, AT.user_trend_recent_lift, site, own, step.ts, horizon)
    _write_trend(features, AT.user_cat_trend_recent_lift, site, within, step.ts, horizon)
    _write_trend(features, AT.venue_trend_recent_lift, site, venue, step.ts, horizon)
    _write_context(features, site, category, user, step.ts, horizon)
    return own_median
