"""Runs a site cohort by cohort, so that memory holds only the community and the events still to come."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import IO

import numpy as np
import orjson
from numpy.typing import NDArray

from streamproc.logs.simulate.activity import Activity, Batch
from streamproc.logs.simulate.community import Community, Items
from streamproc.logs.simulate.site import Site

COHORT_EVENTS = 100_000


class Simulation:
    """One run of a site. The truth about users is in `community`; the truth about items is given as they are posted."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self._random = np.random.default_rng(site.seed)
        self.community = Community(site, self._random)

    def batches(self, on_post: Callable[[Items], object] = lambda _: None) -> Iterator[Batch]:
        """Exactly `site.events` events, by time. `on_post` is given each cohort of items before its events."""
        site = self.site
        cohorts = min(-(-site.events // COHORT_EVENTS), site.item_count)
        others = site.events - site.item_count
        newcomers = self._random.permutation(site.voter_count)
        waiting: list[Batch] = []
        for first, end in pairwise(site.item_count * cohort // cohorts for cohort in range(cohorts + 1)):
            period = first / site.item_count, end / site.item_count
            items = self.community.post(np.arange(first, end), *period)
            on_post(items)
            count = others * end // site.item_count - others * first // site.item_count
            arrivals = newcomers[int(period[0] * len(newcomers)) : int(period[1] * len(newcomers))]
            merged = _merge(
                [*waiting, *Activity(site, self.community, self._random, items, period).events(count, arrivals)]
            )
            last = end == site.item_count
            due = len(merged) if last else int(np.searchsorted(merged.ts, site.opening + int(period[1] * site.span)))
            waiting = [merged[due:]]
            for start in range(0, due, COHORT_EVENTS):
                yield merged[start : min(start + COHORT_EVENTS, due)]

    def write(
        self, log: IO[bytes], truth: IO[bytes] | None = None, progress: Callable[[int], object] = lambda _: None
    ) -> None:
        """Writes the log, and a line of truth for each item and then each voter, as JSON Lines."""
        for batch in self.batches(lambda items: truth and truth.writelines(_item_truth(items))):
            log.write(b"\n".join(batch.lines.tolist()) + b"\n")
            progress(len(batch))
        if truth:
            truth.writelines(self._voter_truth())

    def _voter_truth(self) -> Iterator[bytes]:
        community, kind = self.community, self.site.behaviour
        columns: dict[str, NDArray[np.generic]] = {"pi_conformer": community.pi_conformer.round(6)}
        if kind.drifts:
            columns |= {"later_pi_conformer": community.later_pi_conformer.round(6), "changes_at": community.changes_at}
        if kind.divisive:
            columns["camp"] = community.camp
        for user, row in enumerate(zip(*columns.values(), strict=True)):
            yield _line({"user": f"u{user}", **dict(zip(columns, row, strict=True))})


def _item_truth(items: Items) -> Iterator[bytes]:
    columns = {name: getattr(items, name).round(6) for name in ("quality", "slant", "audience", "appeal")}
    for item, *row in zip(items.number, *columns.values(), strict=True):
        yield _line({"item": f"i{item}", **dict(zip(columns, row, strict=True))})


def _line(fields: dict[str, object]) -> bytes:
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


def _merge(batches: list[Batch]) -> Batch:
    whole = Batch(*(np.concatenate([getattr(batch, name) for batch in batches]) for name in ("ts", "item", "lines")))
    return whole[np.argsort(whole.ts, kind="stable")]
