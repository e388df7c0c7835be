"""A ridge regression over the tally and the records of an item's voters, author and venue."""

import math

import numpy as np

from streamproc.jit import Array, Record, compiled
from streamproc.models.forecast.layout import BINS, FEATURES, STAGES, UNIT
from streamproc.models.forecast.learning import row_of

_DEFAULT = np.array([0.04, 1.15, 0.5, -0.35, 0.3, 0.1, 0.3, 0.05, 0.05])
_PENALTY = 500 * np.array([0.3, 0.3, 0.17, 0.11, 0.16, 0.11, 0.13, 0.32, 0.23]) ** 2


@compiled
def _refit(site: Record, stage: int) -> None:
    site.stale[stage] = 0
    for _ in range(4):
        for i in range(FEATURES):
            residual = site.xy[stage, i] - _PENALTY[i] * site.shift[stage, i]
            for j in range(FEATURES):
                residual -= site.xx[stage, i, j] * site.shift[stage, j]
            site.shift[stage, i] += residual / (site.xx[stage, i, i] + _PENALTY[i])


@compiled
def _outlook(site: Record, stage: int, fit: float, popular: float, forecast: Record) -> None:
    row, total = row_of(fit), 4.0
    for cell in range(BINS):
        total += site.table[stage, row, cell]
    below = 0.0
    forecast.p_popular, forecast.low, forecast.high = 0.0, -1.0, 1.0
    for cell in range(BINS):
        left, width = 2 * cell / BINS - 1, 2 / BINS
        share = (site.table[stage, row, cell] + 4 / BINS) / total
        if below < 0.1 <= below + share:
            forecast.low = left + width * (0.1 - below) / share
        if below < 0.9 <= below + share:
            forecast.high = left + width * (0.9 - below) / share
        forecast.p_popular += share * min(max((left + width - popular) / width, 0.0), 1.0)
        below += share
    forecast.p_popular = min(forecast.p_popular, 1.0)


@compiled
def predict(
    site: Record,
    voters: Array,
    ballots: Array,
    author: Record,
    venue: Record,
    revision: int,
    age: float,
    text_length: int,
    popular: float,
    case: Record,
    forecast: Record,
) -> None:
    """Fill `case` and `forecast` from an item's ballots, in arrival order. Changes no sums."""
    mean = site.item_total / UNIT / (site.item_count + 5)
    count = up = 0
    company = generosity = trend = 0.0
    for index in range(len(ballots)):
        value = int(ballots[index].value)
        if value:
            voter = voters[ballots[index].voter]
            items, total = (voter.ups, voter.up_company) if value > 0 else (voter.downs, voter.down_company)
            company += (total / UNIT - items * mean) / (items + 3)
            others = (voter.up_company + voter.down_company) / UNIT
            generosity += (voter.ups - voter.downs - others) / (voter.ups + voter.downs + 3)
            trend += value * count
            count += 1
            up += int(value > 0)
    net, stage = 2 * up - count, min(revision, STAGES - 1)
    case.up, case.down, case.stage = up, count - up, stage
    case.length = math.log(text_length + 20) if text_length else 0.0
    x, fade = case.x, min(1.0, math.sqrt(5 / count))
    x[0] = 1
    x[1] = math.atanh(net / (count + 2)) / 1.15
    x[2] = fade * company / count
    x[3] = fade * generosity / count
    x[4] = fade * (venue.item_total / UNIT - venue.item_count * mean) / (venue.item_count + 5)
    x[5] = fade * (author.item_total / UNIT - author.item_count * mean) / (author.item_count + 5)
    x[6] = fade * (author.up_company / UNIT - author.ups * mean) / (author.ups + 3)
    x[7] = fade * (case.length - (site.length[1] + case.length) / (site.length[0] + 1)) if text_length else 0.0
    x[8] = 2.5 * (trend - net * (count - 1) / 2) / count**2
    if site.stale[stage] * 32 > site.taught[stage]:
        _refit(site, stage)
    z = base_z = 0.0
    forecast.base = forecast.tally = forecast.voters = forecast.author = forecast.venue = 0.0
    for i in range(FEATURES):
        base_z += _DEFAULT[i] * x[i]
        z += (_DEFAULT[i] + site.shift[stage, i]) * x[i]
    case.z, case.base_z, case.score = z, base_z, math.tanh(z)
    case.expected_votes = count * max(1.0, (site.growth[stage, 1] + 2) / (site.growth[stage, 0] + 1))
    forecast.score, forecast.net = follow(case, up, count - up)
    forecast.expected_votes = case.expected_votes
    scale = forecast.score / z if z else 1.0
    for i in range(1, FEATURES - 2):
        part = scale * (_DEFAULT[i] + site.shift[stage, i]) * x[i]
        forecast.tally += part * (i == 1)
        forecast.voters += part * (i == 2 or i == 3)
        forecast.venue += part * (i == 4)
        forecast.author += part * (i > 4)
    forecast.base = forecast.score - forecast.tally - forecast.voters - forecast.venue - forecast.author
    _outlook(site, stage, forecast.score, popular, forecast)


@compiled
def follow(case: Record, up: int, down: int) -> tuple[float, float]:
    """The score and expected net votes of an item whose tally has moved since its latest prediction."""
    then = case.up + case.down
    moved = (up - down) / (up + down + 2) - (case.up - case.down) / (then + 2)
    score = min(max(float(case.score) + moved, -1.0), 1.0)
    return score, score * (float(case.expected_votes) * max(1.0, (up + down) / then) + 1)
