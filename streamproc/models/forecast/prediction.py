"""A forecast from its parts: final q = (net votes so far + later votes * their mean) / (all votes + 1)."""

import math

from streamproc.jit import Array, Record, compiled
from streamproc.models.forecast import approval, growth, outlook, ridge
from streamproc.models.forecast.layout import EPOCHS, STAGES, UNIT, clip, pack

# The weights are fitted again after one lesson for this many cases so far, or after this many lessons if sooner.
_REFIT_CASES, _REFIT_LESSONS = 64, 500
_SUREST = 4.0  # z; beyond it the regression could no longer learn from a surprise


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
    min_votes: int,
    popular: float,
    case: Record,
    forecast: Record,
) -> None:
    """Fill `case` and `forecast` from an item's ballots, in arrival order. At least one of them must stand.

    `age` is the share of the horizon gone. An absent author or venue is a row of zeros. Only the site's caches change.
    The score, chance and interval suppose that the item reaches `min_votes`, since otherwise it has no popularity.
    """
    stage = min(revision, STAGES - 1)
    case.stage, case.epoch = stage, site.epoch % EPOCHS
    if site.stale[stage] > min(site.noticed[stage] // _REFIT_CASES, _REFIT_LESSONS):
        site.stale[stage] = 0
        ridge.solve(site.approval[stage], approval.PENALTIES, site.equations, site.approval_shift[stage])
        ridge.solve(site.growth[stage], growth.PENALTIES, site.equations, site.growth_shift[stage])

    growth.describe(site, ballots, author, venue, age, case)
    approval.describe_voters(site, voters, ballots, case)
    approval.describe_setting(site, author, venue, text_length, case)
    base = approval.part(site, case, approval.ONE, approval.LENGTH)
    by_voters = approval.part(site, case, approval.COMPANY, approval.SWAY)
    by_author = approval.part(site, case, approval.AUTHOR_ITEMS, approval.AUTHOR_COMPANY)
    by_venue = approval.part(site, case, approval.VENUE, approval.VENUE)
    z = base + approval.part(site, case, approval.TALLY, approval.ACTIVITY) + by_voters + by_author + by_venue
    case.z = pack(clip(z, -_SUREST, _SUREST))
    z -= approval.wobble(site, case)
    case.steady_z = pack(z)
    growth.estimate(site, case, min_votes)
    outlook.estimate(site, case, popular, forecast)

    count = int(case.up + case.down)
    forecast.score, forecast.net = follow(case, int(case.up), int(case.down))
    forecast.expected_votes = count + math.exp(case.remaining / UNIT) - 1
    # Each part of z is carried to the score along the chord of tanh. The tally also counts directly, so takes the rest.
    forecast["base"] = usual = math.tanh(base)  # as an attribute, `base` is taken by numpy
    chord = (math.tanh(z) - usual) / (z - base) if abs(z - base) > 1e-6 else 1 - usual**2
    chord *= 1 - (count + 1) / (count + math.exp(case.dilution / UNIT))
    forecast.voters, forecast.author, forecast.venue = chord * by_voters, chord * by_author, chord * by_venue
    forecast.tally = forecast.score - usual - forecast.voters - forecast.author - forecast.venue


@compiled
def follow(case: Record, up: int, down: int) -> tuple[float, float]:
    """An item's score, and its expected final net votes, from its latest case and its tally now."""
    count, net = up + down, up - down
    more, more_net = count - int(case.up + case.down), net - int(case.up - case.down)
    mean_vote = math.tanh(case.steady_z / UNIT)
    mean_vote = clip(mean_vote + (more_net - more * mean_vote) / (outlook.strength(case) + abs(more)), -1.0, 1.0)
    dilution = math.exp(case.dilution / UNIT) - 1
    score = (net + dilution * mean_vote) / (count + dilution + 1)
    return score, score * (count + math.exp(case.remaining / UNIT))
