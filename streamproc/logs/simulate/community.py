"""The hidden traits of a simulated site's users, venues and items, and the behaviour that follows from them.

Votes follow Yin, Luo, Wang and Lee: a voter acts as a conformer with probability pi_c and otherwise as a maverick, so
P(up) = (1 + (2 pi_c - 1) * quality) / 2.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamproc.logs.simulate.site import Site

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Items:
    """Items in order of posting: one entry of each array an item."""

    number: Integers
    posted: Integers
    author: Integers
    venue: Integers
    quality: Floats  # from -1 to 1: the popularity it would reach among pure conformers
    slant: Floats  # from -1 to 1: how far voters follow their camp instead, and which camp approves
    audience: Floats  # proportional to its expected votes
    appeal: Floats  # proportional to its expected likes
    style: Floats  # the part of log(appeal) that shows in its text


class Community:
    """Users and venues are numbered from the most active down."""

    def __init__(self, site: Site, random: np.random.Generator) -> None:
        self._site = site
        self._kind = site.behaviour
        self._random = random
        users, venues = site.voter_count, site.venue_count
        self.pi_conformer = self._personalities()
        self.later_pi_conformer = self._personalities() if self._kind.drifts else self.pi_conformer
        self.changes_at = self.moments(users, 0, 1)  # when each user takes on their later personality
        self.camp = random.choice(np.array([1, -1], np.int8), users, p=[0.55, 0.45])
        self._skill, self._later_skill, self._fame = random.standard_normal((3, users), np.float32)
        self._venue_mood, self._venue_draw = random.standard_normal((2, venues))

    def moments(self, count: int, since: float, until: float) -> Integers:
        """Random times within the given fractions of the site's span."""
        return self._site.opening + (self._random.uniform(since, until, count) * self._site.span).astype(np.int64)

    def users(self, count: int) -> Integers:
        """Users, drawn by activity."""
        return self._zipf(count, self._site.voter_count, head=max(self._site.voter_count / 2000, 20))

    def celebrities(self, count: int) -> Integers:
        """Users, drawn by how often they are followed."""
        authors = self._authors(count)
        return authors[self.weighted(count, np.exp(self._fame[authors].astype(np.float64)))]

    def fans(self, authors: Integers) -> Integers:
        """One of each author's regular readers, who both follow them and like their posts."""
        seat = self._random.geometric(0.05, len(authors))
        return (authors * 7919 + seat * 104_729) % self._site.voter_count

    def visited_venues(self, count: int) -> Integers:
        venues = self._venues(count)
        return venues[self.weighted(count, np.exp(self._venue_draw[venues]))]

    def weighted(self, count: int, weights: Floats) -> Integers:
        """Ascending indices into `weights`, drawn in proportion to them."""
        if not count:
            return np.empty(0, np.int64)
        return np.repeat(np.arange(len(weights)), self._random.multinomial(count, weights / weights.sum()))

    def post(self, numbers: Integers, since: float, until: float) -> Items:
        """New items, posted within the given fractions of the site's span."""
        kind, count = self._kind, len(numbers)
        posted = np.sort(self.moments(count, since, until))
        author, venue = self._authors(count), self._venues(count)
        merit, reach, style, luck = self._random.standard_normal((4, count))
        drift = (posted - self._site.opening) / self._site.span * kind.drifts
        skill = np.cos(drift * np.pi / 2) * self._skill[author] + np.sin(drift * np.pi / 2) * self._later_skill[author]
        quality = np.tanh(
            kind.mood * (1 - drift)
            + kind.spread * (0.45 * skill + 0.3 * self._venue_mood[venue] + 0.84 * merit)
            + kind.venue_gap * self._venue_mood[venue]
        )
        slant = (2 * self._random.beta(0.3, 0.3, count) - 1) * (self._random.random(count) < kind.divisive)
        draw = 0.65 * self._fame[author] + 0.35 * self._venue_draw[venue] + 0.25 * style + 0.63 * luck
        audience = np.exp(reach + 0.4 * quality + kind.venue_gap * self._venue_draw[venue])
        appeal = np.exp(kind.appeal_spread * draw)
        return Items(numbers, posted, author, venue, quality, slant, audience, appeal, style)

    def vote(self, users: Integers, quality: Floats, slant: Floats, ts: Integers) -> Integers:
        """Each user's vote, 1 or -1, on an item of the given quality and slant."""
        pi_conformer = np.where(ts < self.changes_at[users], self.pi_conformer[users], self.later_pi_conformer[users])
        expected = (1 - np.abs(slant)) * (2 * pi_conformer - 1) * quality + slant * self.camp[users]
        return np.where(self._random.uniform(-1, 1, len(users)) < expected, 1, -1 if self._kind.down_votes else 1)

    def _personalities(self) -> Floats:
        maverick = self._random.random(self._site.voter_count) < self._kind.mavericks
        return self._random.beta(np.where(maverick, 1.5, 30), np.where(maverick, 4, 1))

    def _authors(self, count: int) -> Integers:
        return self._zipf(count, self._site.voter_count, head=max(self._site.voter_count / 500, 5))

    def _venues(self, count: int) -> Integers:
        return self._zipf(count, self._site.venue_count, head=2)

    def _zipf(self, count: int, size: int, head: float) -> Integers:
        """Ranks below `size`, with probability proportional to 1 / (rank + head)."""
        ranks = head * np.expm1(self._random.random(count) * np.log1p(size / head))
        return np.asarray(ranks.clip(max=size - 1), np.int64)
