"""What a replay tells its user at the end."""

from collections.abc import Sequence

from streamproc.engine import Counts
from streamproc.events.records import Ranking
from streamproc.logs.bursts import REMEDY, Bursts
from streamproc.logs.horizon import best_horizon, votes_within
from streamproc.settings import Rules
from streamproc.settings.values import duration_text

_PLACES_SHOWN = 10
_ITEM_WIDTH = 60


def summarise(counts: Counts, rankings: Sequence[Ranking], rules: Rules, bursts: Bursts | None = None) -> list[str]:
    """Lines that give the shares of late votes and predicted items, advice, and the top of the site's lists."""
    cast = counts.votes + counts.likes
    lines = [
        f"{counts.votes:,} votes and {counts.likes:,} likes, {counts.late:,} late ({counts.late / max(cast, 1):.1%})",
        f"{counts.opened:,} items, {counts.predicted:,} predicted ({counts.predicted / max(counts.opened, 1):.1%})",
    ]
    if counts.undated:
        lines.append(f"{counts.undated:,} items were not listed: no post or `posted` says when they were published")
    lines += _causes_of_lateness(counts, rules, bursts)
    if counts.likes and not counts.posts:
        lines.append("Likes are predicted from each item's post, and the input has no posts. Add the table of posts")
    if counts.votes > 2 * counts.late and not counts.predicted:
        lines.append(f"No item reached {rules.early_votes} voters in time. Try a lower --early-votes")
    tops = [ranking for ranking in rankings if ranking.venue is None and ranking.category is None]
    for ranking in tops:
        lines += ["", f"Top of the list by {ranking.signal}, at the last event:", "  rank    score  item"]
        for place in ranking.items[:_PLACES_SHOWN]:
            lines.append(f"  {place.rank:4} {place.score:8.3f}  {place.item[:_ITEM_WIDTH]}")
    if counts.predicted and not tops:
        window = duration_text(rules.rank_window)
        lines.append(f"The list is empty at the last event: an item stays on it for {window} (--rank-window)")
    return lines


def _causes_of_lateness(counts: Counts, rules: Rules, bursts: Bursts | None) -> list[str]:
    """A longer horizon is suggested only for votes that it would count for the right item."""
    horizon, past = duration_text(rules.horizon), sum(counts.late_ages)
    causes = {
        "went to items that had been deleted": counts.late_deleted,
        "were dated long before their item, or the events around them. Check their times": counts.late_stray,
        f"were votes that came after the horizon of {horizon}": past,
        f"were likes that came after the horizon of {duration_text(rules.like_horizon)}": (
            counts.late - counts.late_deleted - counts.late_stray - past
        ),
    }
    lines = [f"  {count:,} {cause}" for cause, count in causes.items() if count]
    within = votes_within(counts, rules.horizon)
    if (longer := best_horizon(within)) > rules.horizon:
        if bursts and bursts.explain_late_votes(rules.horizon):
            lines.append(f"Those votes came in bursts, weeks after the item's last. {REMEDY}")
        else:
            lines.append(f"--horizon {duration_text(longer)} would count {within[longer]:.0%} of all votes")
    return lines
