"""Popularity: the approval that every vote model estimates."""

from streamproc.jit import compiled

TIE = 0.01  # a tie counts as slightly positive, so that it still has a sign


@compiled
def popularity(up: int, down: int) -> float:
    """q = (up - down) / (up + down + 1), strictly between -1 and 1."""
    return (float(up) - float(down) if up != down else TIE) / (up + down + 1)
