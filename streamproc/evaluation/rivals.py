"""A site's own ranking, from a file of `item`, `ts` and `score`, held against the forecast on the same items."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from datetime import tzinfo
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from streamproc.errors import StreamprocError
from streamproc.evaluation.uncertainty import ENOUGH_ITEMS, Estimate, TooLittle, bootstrap
from streamproc.events.records import LikePrediction, VotePrediction
from streamproc.events.times import MILLISECOND
from streamproc.jit import Array
from streamproc.logs.reading import read_logs
from streamproc.measures import misordered
from streamproc.sources.source import Source, as_number


class Rival(NamedTuple):
    """For each item, the times of its scores in milliseconds and in order, and the scores."""

    items: dict[str, tuple[list[int], list[float]]]

    def score(self, item: str, ts: int) -> float:
        """The item's latest score by this time, or NaN."""
        times, scores = self.items.get(item, ([], []))
        return scores[place - 1] if (place := bisect_right(times, ts)) else math.nan


class RivalGrades(Struct, tag_field="status", tag="graded"):
    """Misordered pairs among the graded items that the rival had scored by their first prediction."""

    graded: int
    unscored: int
    misordered: Estimate
    forecast_misordered: Estimate
    forecast_ratio: Estimate  # the forecast's over the rival's


def read_rival(path: str, timezone: tzinfo | None) -> Rival:
    """Read a file of any format that a log can have. Its rows are read as posts whose text is the score."""
    try:
        log = read_logs([Source(path, map={"text": "score"}, set={"type": "post"})], timezone)
        log.require_sound()
    except StreamprocError as error:
        raise StreamprocError(f"--rival needs a file with `item`, `ts` and `score`: {error}") from None
    rival = Rival({})
    for events in log:
        items, cells = events.texts(events.rows["item"]), events.texts(events.details["text"][events.rows["detail"]])
        for item, ts, cell in zip(items, (events.rows["ts"] // MILLISECOND).tolist(), cells, strict=True):
            if (score := as_number(cell.decode())) is None:
                raise StreamprocError(
                    f"{path}: the score of item {item.decode()} is `{cell.decode():.40}`, not a number"
                )
            times, scores = rival.items.setdefault(item.decode(), ([], []))
            times.append(ts)
            scores.append(score)
    return rival


def grade_rival(
    rival: Rival, made: Sequence[VotePrediction | LikePrediction], ours: Array, truth: Array
) -> RivalGrades | TooLittle:
    """Compare the rival with our scores in these predictions, by its own from no later."""
    theirs = np.array([rival.score(each.item, each.ts) for each in made])
    scored = ~np.isnan(theirs)
    if scored.sum() < ENOUGH_ITEMS:
        return TooLittle(
            f"It had scored {scored.sum():,} of the {len(made):,} graded items by their first prediction, and "
            f"{ENOUGH_ITEMS} are needed. Check that its ids and times are those of the log."
        )
    theirs, ours, truth = theirs[scored], ours[scored], truth[scored]

    def measure(chosen: Array) -> dict[str, float]:
        rivals, forecasts = (misordered(score[chosen], truth[chosen]) for score in (theirs, ours))
        ratio = forecasts / rivals if rivals > 1e-12 else math.nan
        return {"misordered": rivals, "forecast_misordered": forecasts, "forecast_ratio": ratio}

    return RivalGrades(len(truth), len(made) - len(truth), **bootstrap(measure, len(truth)))
