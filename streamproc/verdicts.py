"""Whether the forecast beats its plain rival, in one sentence, for the dashboard and for `evaluate`."""

import math

_RIVALS = {"votes": "counting the same votes", "likes": "the author's usual likes"}


def verdict(signal: str, items: int, ours: float, theirs: float, margin: float) -> str:
    """`ours` and `theirs` are shares of pairs in the wrong order. `margin` is that of their difference, at 95%."""
    lead, rival = theirs - ours, _RIVALS[signal]
    clear = abs(lead) > margin
    standing = ("beats" if lead > 0 else "does worse than") if clear else "cannot yet be told apart from"
    give_or_take = "" if math.isnan(margin) else f" ± {100 * margin:.1f}"
    return (
        f"On {signal}, the forecast {standing} {rival}: over {items:,} items it put {ours:.1%} of pairs in the wrong "
        f"order against {theirs:.1%}, which is {100 * abs(lead):.1f}{give_or_take} points "
        f"{'fewer' if lead >= 0 else 'more'}."
    )
