"""Which horizon suits a log, for `replay` and `evaluate` alike."""

from streamproc.engine import Counts

IN_TIME = 0.9  # the share of votes that a horizon should take in


def votes_within(counts: Counts, horizon: int) -> dict[int, float]:
    """From a run under this horizon: the share of votes that it, and each doubling of it, would take in."""
    ages = counts.late_ages
    return {horizon << doublings: 1 - sum(ages[doublings:]) / max(counts.votes, 1) for doublings in range(len(ages))}


def best_horizon(within: dict[int, float]) -> int:
    """The shortest of these horizons that takes in enough votes, or else the longest."""
    return min((horizon for horizon, share in within.items() if share >= IN_TIME), default=max(within))
