"""The features of the two regressions behind `forecast`, and how each is worked out.

*Approval* is the mean of an item's votes from here on, as tanh(z) with z = w . x. The prior and the tally add up to a
beta-binomial estimate around the site's own mean, so the default weights suit a site where nearly every vote is up as
well as a divided one. The target is the later votes alone, which lets an open item teach without bias towards its
early tally.

*Growth* is how many more votes it will get: log((later votes + 1) / votes so far) is logistic around w . x.
"""

import math

from streamproc.core.ridge import Feature, Regression, dot
from streamproc.jit import Array, Record, compiled
from streamproc.votes.evidence import AUTHOR, VENUE
from streamproc.votes.models.packed import SIZE_UNIT, UNIT, clip, pack
from streamproc.votes.models.track_records import lift

APPROVAL = Regression(
    Feature("base", "constant", -0.05, 5),
    Feature("base", "prior", 0.95, 20),  # the site's mean early vote
    Feature("base", "mood", 0.15, 2),  # how far that has been from its usual lately
    Feature("base", "length", 0.05, 30),  # of the text
    Feature("tally", "lead", 0.82, 3),  # how far the votes so far move the prior
    Feature("tally", "curve", -0.04, 8),  # the tally squared
    Feature("tally", "trend", 0.07, 15),  # the last votes against the first
    Feature("tally", "pace", 0.04, 50),  # the tally times the pace of voting
    Feature("tally", "activity", 0.13, 8),  # the tally times its voters' experience
    Feature("voters", "company", 0.8, 2),  # how the others voted when these voters voted this way before
    Feature("voters", "generosity", -0.3, 4),  # how far these voters usually vote above the others
    Feature("voters", "agreement", 0.3, 5),  # each vote times how well its voter usually follows the others
    Feature("voters", "sway", 0.0, 3),  # company times the tally
    Feature("author", "items", 0.15, 5),  # how the author's items did
    Feature("author", "company", 0.55, 5),  # how the items that the author voted up did
    Feature("venue", "items", 0.32, 12),  # how the venue's items did
    revision=1,
)
GROWTH = Regression(
    Feature("base", "constant", 0.9, 1.5),
    Feature("tally", "youth", 0.3, 20),  # how early in its horizon the item got these votes
    Feature("tally", "time_left", 0.65, 15),
    Feature("tally", "pace", 0.15, 100),  # of the latest half of its votes
    Feature("author", "reach", 0.5, 15),  # the size of its author's and its venue's items
    Feature("tally", "approval", 0.1, 60),
    revision=1,
)

# Compiled code takes these as constants.
IN_APPROVAL, IN_GROWTH = APPROVAL.places, GROWTH.places
APPROVAL_WEIGHTS, GROWTH_WEIGHTS = APPROVAL.weights, GROWTH.weights

_VOTER_PRIOR, _AGREEMENT_PRIOR, _GROUP_PRIOR = 2.5, 5.0, 3.0  # an average is shrunk to the usual by this many items
_FIRST_MOOD, _FIRST_ITEMS = 0.35, 25  # a new site is taken to have had that many items with this mean vote
_PRIOR_VOTES = 2  # what the site's mean is worth, in votes on the item
_RECENT = 75  # items

_MEMORY = 2000  # running means reach back about this many predictions


@compiled
def fit_of(weights: Array, features: Array) -> float:
    """The fit that these weights give to packed features."""
    return dot(weights, features) / UNIT


@compiled
def describe_voters(site: Record, evidence: Record, case: Record) -> None:
    """Set the features that come from the item's ballots. The case's tally, stage and pace are already set."""
    mean, usual = _mean_vote(site), _usual_popularity(site)
    count, net, seen = int(case.up + case.down), int(case.up - case.down), max(evidence.seen, 1)
    company = generosity = agreement = trend = activity = 0.0
    for index in range(evidence.seen):
        vote = evidence.votes[index]
        value, ups, downs, on_ups, on_downs = vote.value, vote.ups, vote.downs, vote.on_ups, vote.on_downs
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
        trend += value * (evidence.mean_wait - vote.wait) / (evidence.span + 1)
    case.activity = pack(2 * math.log(max(activity / seen, 1.0)))

    prior = math.atanh(mean)
    tally = math.atanh((net + _PRIOR_VOTES * mean) / (count + _PRIOR_VOTES)) - prior
    to_z = 1 / (1 - mean * mean)
    each = to_z * _outside_share(count) ** 0.15 / seen
    x = case.approval
    x[IN_APPROVAL.base_prior] = pack(prior)
    x[IN_APPROVAL.tally_lead] = pack(tally)
    x[IN_APPROVAL.tally_curve] = pack(tally * tally - 0.5)
    x[IN_APPROVAL.tally_trend] = pack(to_z * 2 * trend / seen)
    x[IN_APPROVAL.tally_pace] = pack(tally * case.growth[IN_GROWTH.tally_pace] / UNIT / 3)
    x[IN_APPROVAL.tally_activity] = pack(tally * (case.activity / UNIT - site.usual_activity[case.stage]) / 3)
    x[IN_APPROVAL.voters_company] = pack(each * company)
    x[IN_APPROVAL.voters_generosity] = pack(each * generosity)
    x[IN_APPROVAL.voters_agreement] = pack(each * agreement)
    x[IN_APPROVAL.voters_sway] = pack(each * company * tally)


@compiled
def describe_setting(site: Record, evidence: Record, case: Record) -> None:
    """Set the features that were known before any vote. The case's tally is already set."""
    mean, usual = _mean_vote(site), _usual_popularity(site)
    share, text_length = _outside_share(int(case.up + case.down)), evidence.text_length
    author, venue = evidence.groups[AUTHOR], evidence.groups[VENUE]
    to_z = share / (1 - mean * mean)
    case.length = pack(math.log(text_length + 20)) if text_length else 0
    x = case.approval
    x[IN_APPROVAL.base_constant] = pack(share)
    x[IN_APPROVAL.base_mood] = pack(to_z * (site.recent_mood - site.mood))
    x[IN_APPROVAL.base_length] = (
        pack(share * (case.length / UNIT - site.usual_length)) if text_length and site.texts else 0
    )
    x[IN_APPROVAL.author_items] = pack(to_z * lift(author.popularity, author.items, usual, _GROUP_PRIOR))
    x[IN_APPROVAL.author_company] = pack(to_z * lift(evidence.author_company, evidence.author_ups, usual, _VOTER_PRIOR))
    x[IN_APPROVAL.venue_items] = pack(to_z * lift(venue.popularity, venue.items, usual, _GROUP_PRIOR))


@compiled
def describe_pace(site: Record, evidence: Record, case: Record) -> None:
    """Set the case's pace, and its features but for approval."""
    author, venue = evidence.groups[AUTHOR], evidence.groups[VENUE]
    seconds_apart = 2 * evidence.mean_wait / 1e6 / max(evidence.seen - 1, 1)
    case.pace = pack(-math.log(seconds_apart + 0.1))
    usual = site.item_size / SIZE_UNIT / max(site.item_count, 1)
    reach = lift(venue.log_size, venue.items, usual, _GROUP_PRIOR)
    reach += lift(author.log_size, author.items, usual, _GROUP_PRIOR)
    age = evidence.age
    x = case.growth
    x[IN_GROWTH.base_constant] = UNIT
    x[IN_GROWTH.tally_youth] = pack(math.log(0.05 / (age + 0.001)))
    x[IN_GROWTH.tally_time_left] = pack(math.log(1.001 - age))
    has_pace = site.predictions[case.stage] and evidence.seen > 1
    x[IN_GROWTH.tally_pace] = pack(case.pace / UNIT - site.usual_pace[case.stage]) if has_pace else 0
    x[IN_GROWTH.author_reach] = pack(reach)


@compiled
def doubt_strangers(site: Record, case: Record) -> None:
    """Where voters usually have a record, take no rush of voters without one for a sign of reach: it may be a ring."""
    trust = clip(1 - site.usual_activity[case.stage] / 2 + 2 * case.activity / UNIT, 0.0, 1.0)
    for feature in (IN_GROWTH.tally_youth, IN_GROWTH.tally_pace):
        case.growth[feature] = min(case.growth[feature], int(trust * case.growth[feature]))


@compiled
def update_means(site: Record, case: Record) -> None:
    """Move the site's running means towards a prediction, which is already counted."""
    rate = 1 / min(site.predictions[case.stage], _MEMORY)
    site.usual_pace[case.stage] += rate * (case.pace / UNIT - site.usual_pace[case.stage])
    site.usual_activity[case.stage] += rate * (case.activity / UNIT - site.usual_activity[case.stage])
    if case.stage == 0:
        mean_vote = (case.up - case.down) / (case.up + case.down)
        site.mood += rate * (mean_vote - site.mood)
        site.recent_mood += max(rate, 1 / _RECENT) * (mean_vote - site.recent_mood)
        if case.length:
            site.texts += 1
            site.usual_length += (case.length / UNIT - site.usual_length) / min(site.texts, _MEMORY)


@compiled
def _mean_vote(site: Record) -> float:
    items = site.predictions[0]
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
