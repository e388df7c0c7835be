"""What a replay tells its user at the end."""

from collections.abc import Sequence

from streamproc.engine import Counts
from streamproc.events.records import Ranking
from streamproc.logs.horizon import best_horizon, votes_within
from streamproc.settings import Rules
from streamproc.settings.values import duration_text

_PLACES_SHOWN = 10
_ITEM_WIDTH = 60


def summarise(counts: Counts, rankings: Sequence[Ranking], rules: Rules) -> list[str]:
    """Lines that give the shares of late votes and predicted items, advice, and the top of the site's lists."""
    cast = counts.votes + counts.likes
    lines = [
        f"{counts.votes:,} votes and {counts.likes:,} likes, {counts.late:,} late ({counts.late / max(cast, 1):.1%})",
        f"{counts.opened:,} items, {counts.predicted:,} predicted ({counts.predicted / max(counts.opened, 1):.1%})",
    ]
    if counts.undated:
        lines.append(f"{counts.undated:,} items were not listed: no post or `posted` says when they were published")
    within = votes_within(counts, rules.horizon)
    if (horizon := best_horizon(within)) > rules.horizon:
        lines.append(
            f"Many votes came after the horizon of {duration_text(rules.horizon)}. "
            f"--horizon {duration_text(horizon)} would count {within[horizon]:.0%} of all votes"
        )
    if counts.votes and not counts.predicted:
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
