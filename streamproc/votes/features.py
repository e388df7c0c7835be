"""The features of the regression for approval, and how each is worked out.

*Approval* is the mean of an item's votes from here on, as tanh(z) with z = w . x. The prior and the tally add up to a
beta-binomial estimate around the site's own mean, so the default weights suit a site where nearly every vote is up as
well as a divided one. The target is the later votes alone, which lets an open item teach without bias towards its
early tally.
"""

import math

from streamproc.core.ridge import Feature, Regression, dot
from streamproc.jit import Array, Record, compiled
from streamproc.votes.evidence import AUTHOR, VENUE
from streamproc.votes.models.packed import UNIT, clip, pack
from streamproc.votes.models.track_records import lift

APPROVAL = Regression(
    Feature("base", "constant", -0.04, 5),
    Feature("base", "prior", 0.96, 20),  # the site's mean early vote
    Feature("base", "early_prior", 0.1, 50),  # the same, counting for more with fewer votes
    Feature("base", "mood", 0.1, 2),  # how far that has been from its usual lately
    Feature("base", "length", 0.1, 30),  # of the text
    Feature("base", "meaning", 1.0, 3),  # how texts like this one have done
    Feature("tally", "lead", 0.8, 3),  # how far the votes so far move the prior
    Feature("voters", "company", 0.5, 2),  # how the others voted when these voters voted this way before
    Feature("voters", "generosity", -0.1, 4),  # how far these voters usually vote above the others
    Feature("voters", "agreement", 0.55, 5),  # each vote times how well its voter usually follows the others
    Feature("voters", "conformity", 0.3, 5),  # each vote times its voter's w_c - w_m, against the site's usual
    Feature("author", "items", 0.2, 5),  # how the author's items did
    Feature("author", "company", 0.35, 5),  # how the items that the author voted up did
    Feature("venue", "items", 0.32, 12),  # how the venue's items did
    revision=2,
)

# Compiled code takes these as constants.
IN_APPROVAL, APPROVAL_WEIGHTS = APPROVAL.places, APPROVAL.weights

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
    """Set the features that come from the item's ballots. The case's tally and stage are already set."""
    mean, usual = _mean_vote(site), _usual_popularity(site)
    count, net, seen = int(case.up + case.down), int(case.up - case.down), max(evidence.seen, 1)
    company = generosity = agreement = conformity = activity = 0.0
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
        conformity += trust * (value - mean) * (vote.conformity - usual**2 * vote.sureness)
    case.activity = pack(2 * math.log(max(activity / seen, 1.0)))

    prior = math.atanh(mean)
    tally = math.atanh((net + _PRIOR_VOTES * mean) / (count + _PRIOR_VOTES)) - prior
    to_z = 1 / (1 - mean * mean)
    each = to_z * _outside_share(count) ** 0.15 / seen
    x = case.approval
    x[IN_APPROVAL.base_prior] = pack(prior)
    x[IN_APPROVAL.tally_lead] = pack(tally)
    x[IN_APPROVAL.base_early_prior] = pack(prior * (_outside_share(count) - 1))
    x[IN_APPROVAL.voters_company] = pack(each * company)
    x[IN_APPROVAL.voters_generosity] = pack(each * generosity)
    x[IN_APPROVAL.voters_agreement] = pack(each * agreement)
    x[IN_APPROVAL.voters_conformity] = pack(each * conformity)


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
    x[IN_APPROVAL.base_meaning] = pack(share * evidence.meaning)
    x[IN_APPROVAL.author_items] = pack(to_z * lift(author.popularity, author.items, usual, _GROUP_PRIOR))
    x[IN_APPROVAL.author_company] = pack(to_z * lift(evidence.author_company, evidence.author_ups, usual, _VOTER_PRIOR))
    x[IN_APPROVAL.venue_items] = pack(to_z * lift(venue.popularity, venue.items, usual, _GROUP_PRIOR))


@compiled
def update_means(site: Record, case: Record) -> None:
    """Move the site's running means towards a prediction, which is already counted."""
    rate = 1 / min(site.predictions[case.stage], _MEMORY)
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
