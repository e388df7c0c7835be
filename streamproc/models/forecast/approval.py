"""Approval: the mean of an item's votes from here on, as tanh(z) with z = w . x.

The prior and the tally add up to a beta-binomial estimate around the site's own mean, so the default weights suit a
site where nearly every vote is up as well as a divided one. The target is the later votes alone, not the final
popularity, which lets an open item teach without bias towards its early tally.
"""

import math

import numpy as np

from streamproc.jit import Array, Record, compiled
from streamproc.models.forecast import growth, ridge
from streamproc.models.forecast.layout import MEMORY, UNIT, clip, pack
from streamproc.models.forecast.records import lift

ONE, PRIOR, MOOD, LENGTH, TALLY, CURVE, TREND, PACE, ACTIVITY = range(9)
COMPANY, GENEROSITY, AGREEMENT, SWAY, AUTHOR_ITEMS, AUTHOR_COMPANY, VENUE = range(9, 16)
_WEIGHTS = {  # feature: its default weight, and the penalty for leaving it
    ONE: (-0.05, 5),
    PRIOR: (0.95, 20),  # the site's mean early vote
    MOOD: (0.15, 2),  # how far that has been from its usual lately
    LENGTH: (0.05, 30),  # of the text
    TALLY: (0.82, 3),  # how far the votes so far move the prior
    CURVE: (-0.04, 8),  # the tally squared
    TREND: (0.07, 15),  # the last votes against the first
    PACE: (0.04, 50),  # the tally times the pace of voting
    ACTIVITY: (0.13, 8),  # the tally times its voters' experience
    COMPANY: (0.8, 2),  # how the others voted when these voters voted this way before
    GENEROSITY: (-0.3, 4),  # how far these voters usually vote above the others
    AGREEMENT: (0.3, 5),  # each vote times how well its voter usually follows the others
    SWAY: (0.0, 3),  # company times the tally
    AUTHOR_ITEMS: (0.15, 5),  # how the author's items did
    AUTHOR_COMPANY: (0.55, 5),  # how the items that the author voted up did
    VENUE: (0.32, 12),  # how the venue's items did
}
DEFAULTS, PENALTIES = np.array([_WEIGHTS[feature] for feature in range(len(_WEIGHTS))]).T.copy()

_VOTER_PRIOR, _AGREEMENT_PRIOR, _GROUP_PRIOR = 2.5, 5.0, 3.0  # an average is shrunk to the usual by this many items
_FIRST_MOOD, _FIRST_ITEMS = 0.35, 25  # a new site is taken to have had that many items with this mean vote
_PRIOR_VOTES = 2  # what the site's mean is worth, in votes on the item
_RECENT = 75  # items
_TELLING = 5  # later votes at which an item has half of its full weight
_WOBBLE, _SETTLED = 0.1, 3000  # in z, and the lessons after which the score follows half of it
_FIRST_WOBBLE, _FIRST_LESSONS = 0.4, 200  # how much larger it may be at first, and the lessons that halve that


@compiled
def describe_voters(site: Record, voters: Array, ballots: Array, case: Record) -> None:
    """Set the case's tally, and the features that come from its ballots. Its stage and pace are already set."""
    mean, usual = _mean_vote(site), _usual_popularity(site)
    count = net = 0
    company = generosity = agreement = trend = activity = 0.0
    for index in range(len(ballots)):
        value = int(ballots[index].value)
        if value == 0:
            continue
        voter = voters[ballots[index].voter]
        ups, downs = int(voter.ups), int(voter.downs)
        on_ups, on_downs = voter.up_company / UNIT, voter.down_company / UNIT
        anyone = usual + (value - mean) / 5  # the company that this vote keeps, whoever casts it
        if value > 0:
            trust = _discernment(ups, downs, mean)
            own = lift(on_ups, ups, anyone, _VOTER_PRIOR)
        else:
            trust = 1.0
            own = lift(on_downs, downs, anyone, _VOTER_PRIOR)
        company += min(own, own * trust)
        follows = lift(on_ups - on_downs - usual * (ups - downs), ups + downs, (1 - usual**2) / 3, _AGREEMENT_PRIOR)
        agreement += trust * (value - mean) * follows
        generosity += (ups - downs - on_ups - on_downs) / (ups + downs + _VOTER_PRIOR)
        activity += math.sqrt(1 + ups + downs)
        trend += value * count
        count += 1
        net += value
    case.up, case.down = (count + net) // 2, (count - net) // 2
    case.activity = pack(2 * math.log(activity / count))

    prior = math.atanh(mean)
    tally = math.atanh((net + _PRIOR_VOTES * mean) / (count + _PRIOR_VOTES)) - prior
    to_z = 1 / (1 - mean * mean)
    each = to_z * _outside_share(count) ** 0.15 / count
    x = case.approval
    x[PRIOR] = pack(prior)
    x[TALLY] = pack(tally)
    x[CURVE] = pack(tally * tally - 0.5)
    x[TREND] = pack(to_z * (trend - net * (count - 1) / 2) * 2.5 / count**2)
    x[PACE] = pack(tally * case.growth[growth.PACE] / UNIT / 3)
    x[ACTIVITY] = pack(tally * (case.activity / UNIT - site.usual_activity[case.stage]) / 3)
    x[COMPANY] = pack(each * company)
    x[GENEROSITY] = pack(each * generosity)
    x[AGREEMENT] = pack(each * agreement)
    x[SWAY] = pack(each * company * tally)


@compiled
def describe_setting(site: Record, author: Record, venue: Record, text_length: int, case: Record) -> None:
    """Set the features that were known before any vote. The case's tally is already set."""
    mean, usual = _mean_vote(site), _usual_popularity(site)
    share = _outside_share(int(case.up + case.down))
    to_z = share / (1 - mean * mean)
    case.length = pack(math.log(text_length + 20)) if text_length else 0
    x = case.approval
    x[ONE] = pack(share)
    x[MOOD] = pack(to_z * (site.recent_mood - site.mood))
    x[LENGTH] = pack(share * (case.length / UNIT - site.usual_length)) if text_length and site.texts else 0
    x[AUTHOR_ITEMS] = pack(to_z * lift(author.item_total / UNIT, author.item_count, usual, _GROUP_PRIOR))
    x[AUTHOR_COMPANY] = pack(to_z * lift(author.up_company / UNIT, author.ups, usual, _VOTER_PRIOR))
    x[VENUE] = pack(to_z * lift(venue.item_total / UNIT, venue.item_count, usual, _GROUP_PRIOR))


@compiled
def part(site: Record, case: Record, first: int, last: int) -> float:
    """What the features from `first` to `last` add to z."""
    total = 0.0
    for i in range(first, last + 1):
        total += (DEFAULTS[i] + site.approval_shift[case.stage, i]) * case.approval[i]
    return total / UNIT


@compiled
def wobble(site: Record, case: Record) -> float:
    """The part of z that the score leaves out.

    The weights of the prior and the tally are learned fast, which calibration needs. But while they are unsettled,
    their small moves misorder items predicted at different times, so the score follows only their large ones.
    """
    shift, x = site.approval_shift[case.stage], case.approval
    moved = shift[ONE] * x[ONE] + shift[PRIOR] * x[PRIOR] + shift[TALLY] * x[TALLY] + shift[CURVE] * x[CURVE]
    lessons = site.taught[case.stage]
    small = _WOBBLE + _FIRST_WOBBLE * _FIRST_LESSONS / (_FIRST_LESSONS + lessons)
    return float(clip(moved / UNIT, -small, small) * _SETTLED / (_SETTLED + lessons))


@compiled
def notice(site: Record, case: Record) -> None:
    """Move the site's running means towards a prediction, which is already counted."""
    rate = 1 / min(site.noticed[case.stage], MEMORY)
    site.usual_activity[case.stage] += rate * (case.activity / UNIT - site.usual_activity[case.stage])
    if case.stage == 0:
        mean_vote = (case.up - case.down) / (case.up + case.down)
        site.mood += rate * (mean_vote - site.mood)
        site.recent_mood += max(rate, 1 / _RECENT) * (mean_vote - site.recent_mood)
        if case.length:
            site.texts += 1
            site.usual_length += (case.length / UNIT - site.usual_length) / min(site.texts, MEMORY)


@compiled
def teach(site: Record, case: Record, later: int, mean_vote: float, weight: float) -> None:
    """Add one Newton step of the regression, taken where the prediction was made."""
    fit = math.tanh(case.z / UNIT)
    weight *= later / (later + _TELLING)
    slope = 1 - fit * fit
    target = slope * (case.z / UNIT - ridge.dot(DEFAULTS, case.approval)) + mean_vote - fit
    ridge.observe(site.approval[case.stage], case.approval, weight * slope, weight * target)


@compiled
def _mean_vote(site: Record) -> float:
    items = site.noticed[0]
    return clip(_FIRST_MOOD + (site.mood - _FIRST_MOOD) * items / (items + _FIRST_ITEMS), -0.99, 0.99)


@compiled
def _usual_popularity(site: Record) -> float:
    return float(site.item_total / UNIT / (site.item_count + 1))


@compiled
def _outside_share(count: int) -> float:
    """How much anything but the tally counts at this many votes, as a multiple of what it does at five."""
    return (5 + _PRIOR_VOTES) / (count + _PRIOR_VOTES)


@compiled
def _discernment(ups: int, downs: int, mean: float) -> float:
    """1, or less for someone with under half the usual share of down votes.

    It limits what their good company is worth: a ring that only votes its own items up keeps the best company of all.
    """
    return (downs + 1) / max(downs + 1.0, ups * (1 - mean) / 4)
