"""The kinds of site that can be simulated, and the options of one simulation."""

from dataclasses import dataclass

from streamproc.errors import UsageError

DAY = 86_400_000  # milliseconds, as are all times in the simulator
LOG_END = 1_735_689_600_000  # 2025-01-01: a fixed date keeps a seed's log the same on any day
MOST_DAYS = 10_000
MOST_MEMBERS = 100_000_000


@dataclass(frozen=True)
class Kind:
    """How a site behaves. The four shares divide the events that are neither posts nor moderation."""

    events_per_item: float = 40
    days: float = 60
    votes: float = 1
    likes: float = 0
    follows: float = 0
    checkins: float = 0
    mavericks: float = 0.08  # share of voters
    mood: float = 0.7  # the mean of artanh(quality)
    spread: float = 1.0  # and its deviation
    divisive: float = 0  # share of items on which voters follow their camp
    drifts: bool = False  # personalities, authors and the mood change over the log
    down_votes: bool = True
    venue_gap: float = 0  # how much further venues differ, in artanh(quality) and in the logarithm of audience
    chinese: bool = False  # the language of posts
    appeal_spread: float = 1.2  # deviation of the logarithm of an item's expected likes


KINDS = {
    "ordinary": Kind(),
    "unanimous": Kind(mavericks=0.005, mood=2.2, spread=0.6),
    "polarised": Kind(divisive=0.6),
    "drifting": Kind(mavericks=0.12, mood=1.5, drifts=True),
    "approving": Kind(mavericks=0.01, mood=1.8),
    "young-up-only": Kind(days=4, down_votes=False),
    "pooled": Kind(venue_gap=1),
    "likes": Kind(events_per_item=6, days=360, votes=0, likes=0.7, follows=0.1, checkins=0.2),
    "rare-likes": Kind(events_per_item=2, days=360, votes=0, likes=0.37, follows=0.2, checkins=0.43, appeal_spread=1.1),
    "many-likes": Kind(events_per_item=200, days=360, votes=0, likes=0.98, follows=0.02, chinese=True),
    "mixed": Kind(days=180, votes=0.82, likes=0.1, follows=0.03, checkins=0.05),
}


@dataclass(frozen=True)
class Site:
    """What to simulate. A size left as None grows with `events`."""

    events: int
    seed: int = 0
    kind: str = "ordinary"
    voters: int | None = None  # each of them votes, if there are votes enough
    items: int | None = None
    venues: int | None = None
    days: float | None = None  # the length of the log, which ends while the site is still busy
    changed: float = 0.02  # share of votes, likes and follows that change an earlier one
    moderation: float = 0  # share of events, posts aside, that delete, hide, ban or forget
    attention: float = 3 * 3600  # median seconds from a post to a vote on it
    start: int | None = None  # epoch milliseconds; by default, the log ends as 2025 begins

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise UsageError(f"There is no kind of site called {self.kind!r}. Choose from {', '.join(KINDS)}.")
        limits = {
            "events": (1, 10**12),
            "seed": (0, 2**64),
            "voters": (1, MOST_MEMBERS),
            "items": (1, self.events),
            "venues": (1, MOST_MEMBERS),
            "days": (0.0001, MOST_DAYS),
            "changed": (0, 0.5),
            "moderation": (0, 1),
        }
        for option, (least, most) in limits.items():
            value = getattr(self, option)
            if value is not None and not least <= value <= most:
                raise UsageError(f"--{option} must be from {least:,} to {most:,}, not {value}.")

    @property
    def behaviour(self) -> Kind:
        return KINDS[self.kind]

    @property
    def voter_count(self) -> int:
        return self.voters or min(max(self.events // 25, 50), 10_000_000)

    @property
    def item_count(self) -> int:
        return self.items or max(int(self.events / self.behaviour.events_per_item), 1)

    @property
    def venue_count(self) -> int:
        return self.venues or max(int(self.item_count**0.5 / 3), 3)

    @property
    def span(self) -> int:
        return int((self.days or self.behaviour.days) * DAY)

    @property
    def opening(self) -> int:
        return LOG_END - self.span if self.start is None else self.start
