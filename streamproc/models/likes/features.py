"""A post's features, written in the order of `layout.FEATURES`. The paper's are written raw: see `transform`."""

import math

import numpy as np

from streamproc.jit import Array, Record, compiled
from streamproc.models.likes.history import deviation, fading, lift, mean
from streamproc.models.likes.layout import (
    CONTENT_START,
    CONTEXT,
    FEATURES,
    FRESH,
    LONG,
    PAPER_FEATURES,
    RECENT,
    SHORT,
    STYLE,
    VENUE,
)

_DAY = 86_400_000_000
_LIFT_DOUBT, _SURE_DOUBT, _BROAD_DOUBT, _WORD_DOUBT = 2.0, 12.0, 20.0, 20.0
_SCALE = 1 / 3  # brings the logarithm of a count near the size of a lift
_STRETCH = np.array([30.0 if name in ("positive", "negative") else 1.0 for _, name in FEATURES])  # means of few words


@compiled
def _put(features: Array, start: int, values: tuple[float, ...]) -> None:
    for place in range(len(values)):
        features[start + place] = values[place]


@compiled
def _write_likes(features: Array, start: int, history: Record, median: float) -> None:
    _put(features, start, (float(history.posts), float(history.likes), mean(history), median, deviation(history)))


@compiled
def write_user(features: Array, start: int, history: Record, median: float, likes_given: int, user: Record) -> None:
    """The user group, or with the history and likes given of one category, the user/cat group."""
    _write_likes(features, start, history, median)
    _put(features, start + 5, (float(likes_given), float(user.followers), float(user.followees)))
    _put(features, start + 8, (float(history.network_likes), history.network_likes / max(history.likes, 1)))
    _put(features, start + 10, (float(user.network_posts), float(user.network_likes_given)))


@compiled
def write_venue(features: Array, history: Record, median: float, venue: Record, category: Record) -> None:
    """The venue group. A category is given by its likes per post."""
    _write_likes(features, VENUE, history, median)
    _put(features, VENUE + 5, (float(venue.checkins), float(venue.visitors), mean(category)))


@compiled
def write_content(features: Array, site: Record, content: Record) -> None:
    """The content and style groups."""
    _put(features, CONTENT_START, (content.characters, content.words, content.urls, content.emails))
    _put(features, CONTENT_START + 4, (content.readability, content.coleman_liau))
    _put(features, CONTENT_START + 6, (content.positive, content.negative, content.neutral))
    word_lift, words = 0.0, 0
    for bucket in content.buckets:
        if bucket:
            word_lift += site.words[bucket, 0] / (site.words[bucket, 1] + _WORD_DOUBT)
            words += 1
    _put(features, STYLE, (1.0 * (content.characters > 0), 1.0 * (content.questions > 0), 1.0 * content.lower_start))
    capitals = math.sqrt(content.capitals / max(content.letters, 1.0))
    _put(features, STYLE + 3, (capitals, _SCALE * math.log1p(content.digits), 3 * word_lift / math.sqrt(words + 4)))


@compiled
def _site_lift(site: Record, ts: int, span: int, horizon: int) -> float:
    return lift(site.history, fading(ts - site.history.latest, horizon), span, 1.0, _BROAD_DOUBT)


@compiled
def _fresh_posts(history: Record, ts: int, horizon: int) -> float:
    return _SCALE * math.log1p(history.faded_posts[FRESH] * fading(ts - history.latest, horizon)[FRESH])


@compiled
def write_trend(features: Array, start: int, site: Record, history: Record, ts: int, horizon: int) -> None:
    """How a history has done against par, lately and in the long run, and how busy it is."""
    kept = fading(ts - history.latest, horizon)
    recent, long = math.exp(_site_lift(site, ts, RECENT, horizon)), math.exp(_site_lift(site, ts, LONG, horizon))
    features[start] = lift(history, kept, RECENT, recent, _LIFT_DOUBT)
    features[start + 1] = lift(history, kept, LONG, long, _LIFT_DOUBT)
    features[start + 2] = lift(history, kept, LONG, long, _SURE_DOUBT)
    features[start + 3] = _fresh_posts(history, ts, horizon)
    features[start + 4] = _SCALE * math.log1p(history.faded_posts[RECENT] * kept[RECENT])
    features[start + 5] = _SCALE * math.log1p(720 * min(max(ts - history.latest, 0) / horizon, 4.0))


@compiled
def write_context(features: Array, site: Record, category: Record, user: Record, ts: int, horizon: int) -> None:
    """The state of the site and the category, the author's check-ins, and the time of day."""
    features[CONTEXT] = _site_lift(site, ts, SHORT, horizon)
    _put(features, CONTEXT + 1, (_fresh_posts(site.history, ts, horizon), _fresh_posts(category, ts, horizon)))
    features[CONTEXT + 3] = _SCALE * math.log1p(user.checkins)
    angle = 2 * math.pi * (ts % _DAY) / _DAY
    _put(features, CONTEXT + 4, (_SCALE * math.sin(angle), _SCALE * math.cos(angle)))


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
    for place in range(len(features)):
        value = features[place] * _STRETCH[place]
        inputs[place + 1] = math.copysign(_SCALE * math.log1p(abs(value)), value) if place < PAPER_FEATURES else value
