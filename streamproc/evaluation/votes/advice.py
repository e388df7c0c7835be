"""The settings that suit a site: n, sigma and the horizon."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from msgspec import Struct

from streamproc.engine import Counts
from streamproc.evaluation.history import VoteHistory
from streamproc.evaluation.uncertainty import ENOUGH_ITEMS
from streamproc.evaluation.votes.ballots import pareto_threshold
from streamproc.evaluation.votes.glimpses import net_of, popularity_of, votes_of
from streamproc.evaluation.votes.tallies import Errors, errors, graded_at
from streamproc.events.times import HOUR, SECOND
from streamproc.jit import Array
from streamproc.logs.bursts import REMEDY, Bursts
from streamproc.logs.horizon import IN_TIME, best_horizon, votes_within
from streamproc.settings import Rules
from streamproc.settings.values import duration_text

_EARLY_VOTES = (1, 2, 3, 5, 8, 12)
_GOOD_ENOUGH = 0.2  # misordered pairs
_RELIABILITY = 0.7
_SHORTEST_HORIZON = 3 * HOUR


class Trial(Struct):
    """The current score of every item as it first had n votes."""

    early_votes: int
    reached: float  # the share of items with a vote that got a prediction
    median_wait_seconds: float  # from opening to that prediction
    graded: int
    forecast: Errors
    count: Errors


class Recommendation(Struct):
    """A value for one flag, beside the value in use."""

    flag: str
    current: str
    recommended: str
    reason: str


class Advice(Struct):
    """What to set, and the trials behind it. A setting that the log says too little about is left out."""

    recommendations: list[Recommendation]
    trials: list[Trial]
    votes_within: dict[str, float]  # the share of votes cast within each horizon


def advise(
    run: Callable[[Rules], Counts], rules: Rules, every: VoteHistory, span: int, bursts: Bursts | None = None
) -> Advice:
    """Try other settings. `run` replays the log, which lasts `span`. `every` is the run under `rules`."""
    trials, voted = [], every.glimpsed.at(1).ending
    for n in sorted({*_EARLY_VOTES, rules.early_votes}):
        made, ending = graded_at(every.glimpsed, n, rules)
        if len(made) >= ENOUGH_ITEMS:
            reached, truth = every.glimpsed.at(n), popularity_of(ending)
            wait = float(np.median(np.maximum(reached.made["ts"] - reached.ending["opened"], 0))) / SECOND
            both = errors(made["score"], truth), errors(popularity_of(made), truth)
            trials.append(Trial(n, len(reached.made) / max(len(voted), len(reached.made)), wait, len(made), *both))
    within = votes_within(run(replace(rules, horizon=_SHORTEST_HORIZON)), _SHORTEST_HORIZON)
    within = {horizon: share for horizon, share in within.items() if 2 * horizon <= span}
    within[rules.horizon] = votes_within(every.counts, rules.horizon)[rules.horizon]
    within = dict(sorted(within.items()))
    early_votes = _early_votes(trials, rules)
    min_votes = _min_votes(voted, int(early_votes.recommended) if early_votes else rules.early_votes, rules)
    horizon = _horizon(within, every.counts.votes, rules)
    if horizon and best_horizon(within) > rules.horizon and bursts and bursts.explain_late_votes(rules.horizon):
        horizon.recommended, horizon.reason = horizon.current, f"late votes come in bursts, weeks apart. {REMEDY}"
    chosen = [early_votes, min_votes, horizon]
    return Advice(
        [each for each in chosen if each], trials, {duration_text(horizon): share for horizon, share in within.items()}
    )


def _early_votes(trials: list[Trial], rules: Rules) -> Recommendation | None:
    # From sigma on, some items are graded on the very votes that they were predicted from.
    fair = [trial for trial in trials if trial.early_votes < rules.min_votes or trial.reached >= 0.5]
    if not fair:
        return None
    good = [trial for trial in fair if trial.forecast.misordered <= _GOOD_ENOUGH]
    best = good[0] if good else min(fair, key=lambda trial: trial.forecast.misordered)
    if good:
        reason = "the fewest votes that put four pairs in five in order"
    elif (leader := min(trials, key=lambda trial: trial.forecast.misordered)) is best:
        reason = "the most accurate of those tried"
    else:
        reason = (
            f"the most accurate that can be graded fairly. {leader.early_votes} did better, but on only "
            f"{leader.reached:.0%} of items, some graded on the votes that they were predicted from"
        )
    return Recommendation(
        "--early-votes",
        str(rules.early_votes),
        str(best.early_votes),
        f"{best.forecast.misordered:.1%} misordered, and {best.reached:.0%} of voted items get that many: {reason}",
    )


def _min_votes(endings: Array, early_votes: int, rules: Rules) -> Recommendation | None:
    """The votes at which items differ in popularity mostly because they differ, and not by the luck of who voted."""
    several = endings[votes_of(endings) > 1]
    if len(several) < ENOUGH_ITEMS:
        return None
    votes = votes_of(several)
    mean_vote = net_of(several) / votes
    luck = (1 - mean_vote**2) * votes / (votes - 1)  # the variance of one vote on each item
    real = mean_vote.var() - (luck / votes).mean()
    needed = math.ceil(_RELIABILITY / (1 - _RELIABILITY) * luck.mean() / real) if real > 0 else math.inf
    most = pareto_threshold(votes_of(endings))
    sigma, least = int(min(needed, most)), math.ceil(1.5 * early_votes)
    if sigma < least:
        sigma, reason = least, "half as many again as n, so that an outcome says more than the early votes did"
    elif needed <= most:
        reason = f"from this many votes, luck is under {1 - _RELIABILITY:.0%} of the variance in popularity"
    else:
        reason = "popularity is noisy here, but with more, under a fifth of items would teach the model"
    return Recommendation("--min-votes", str(rules.min_votes), str(sigma), reason)


def _horizon(within: dict[int, float], votes: int, rules: Rules) -> Recommendation | None:
    if votes < ENOUGH_ITEMS:
        return None
    best = best_horizon(within)
    reason = (
        f"the shortest that takes in {IN_TIME:.0%} of votes"
        if within[best] >= IN_TIME
        else "the longest that this log can test"
    )
    return Recommendation(
        "--horizon",
        duration_text(rules.horizon),
        duration_text(best),
        f"{reason}: {within[best]:.0%} come in time, against {within[rules.horizon]:.0%} now",
    )
