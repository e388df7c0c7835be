"""Voter profiles of Yin, Luo, Wang and Lee, "A Straw Shows Which Way the Wind Blows", kept as additive integers.

A voter's evidence from one settled item is s = vote * q. The naive model (NCM) needs the sums of its positive and
negative parts. The conformer-maverick model (CM) needs the lean, 2 pi_c - 1, that maximises the sum of
log(1 + lean * s). That is the fixed point of the paper's EM, and a histogram of s is enough to find it.
"""

from typing import Any

import numpy as np

from streamproc.jit import Record, compiled

_NODE_COUNT = 33
PROFILE_FIELDS: list[tuple[Any, ...]] = [
    ("agreement", "i8"),  # the sum of s where s > 0, in 1 / _SUM_UNIT
    ("dissent", "i8"),  # the sum of -s where s < 0
    ("evidence", "u4"),  # pieces
    ("histogram", "u4", (_NODE_COUNT,)),  # each s, split between the two nodes around it, in 1 / _PIECE
]

_NCM_PRIOR = 2
_SUM_UNIT = 2.0**30
_PIECE = 1024
_FULL = 2**32 - 1
# Chebyshev spacing is densest near -1 and 1, where log(1 + lean * s) bends most.
_NODES = np.sin(np.linspace(-np.pi / 2, np.pi / 2, _NODE_COUNT))
_PIECE_PER_GAP = _PIECE / np.diff(_NODES)
_CELLS = 256  # to a unit of s; a cell is narrower than any gap, so it holds at most one node
_NODE_BELOW = np.searchsorted(_NODES[1:-1], np.arange(2 * _CELLS + 1) / _CELLS - 1, side="right").astype(np.uint8)
_SLOPE_AT_ONE = _NODES / np.maximum(1 + _NODES, 1e-9)


@compiled
def add_evidence(voter: Record, s: float) -> None:
    """Add one piece of evidence, -1 < s < 1. The order of pieces does not matter."""
    amount = int(s * _SUM_UNIT)
    voter.agreement += max(amount, 0)
    voter.dissent += max(-amount, 0)
    voter.evidence += 1
    node = int(_NODE_BELOW[int((s + 1) * _CELLS)])
    node += int(s > _NODES[node + 1])
    upper = int((s - _NODES[node]) * _PIECE_PER_GAP[node] + 0.5)
    voter.histogram[node] = min(np.int64(voter.histogram[node]) + _PIECE - upper, _FULL)
    voter.histogram[node + 1] = min(np.int64(voter.histogram[node + 1]) + upper, _FULL)


@compiled
def conformer_weight(voter: Record) -> float:
    """NCM's w_c."""
    return float((_NCM_PRIOR + voter.agreement / _SUM_UNIT) / (2 * _NCM_PRIOR + voter.evidence))


@compiled
def maverick_weight(voter: Record) -> float:
    """NCM's w_m."""
    return float((_NCM_PRIOR + voter.dissent / _SUM_UNIT) / (2 * _NCM_PRIOR + voter.evidence))


@compiled
def sureness(voter: Record) -> float:
    """The share of NCM's weights that rests on evidence, and not on the prior."""
    return float(voter.evidence / (2 * _NCM_PRIOR + voter.evidence))


@compiled
def solve_lean(voter: Record) -> float:
    """CM's 2 pi_c - 1: 1 for a pure conformer, -1 for a pure maverick, 0 without evidence."""
    if voter.agreement == voter.dissent:
        return 0.0
    side = 1.0 if voter.agreement > voter.dissent else -1.0
    if voter.agreement == 0 or voter.dissent == 0:
        return side
    # The likelihood is concave, so its peak is at the end of that side unless it is falling there.
    slope = 0.0
    for node in range(_NODE_COUNT):
        slope += voter.histogram[node] * _SLOPE_AT_ONE[node if side > 0 else _NODE_COUNT - 1 - node]
    if slope >= 0:
        return side
    low, high = -1.0, 1.0
    lean = float((voter.agreement - voter.dissent) / (voter.agreement + voter.dissent))
    for _ in range(60):
        slope = bend = 0.0
        for node in range(_NODE_COUNT):
            term = _NODES[node] / (1 + lean * _NODES[node])
            slope += voter.histogram[node] * term
            bend += voter.histogram[node] * term * term
        step = slope / bend
        if abs(step) < 0.01 * (1 - abs(lean)):  # Newton's next error is about the square of this
            return lean + step
        low, high = (lean, high) if slope > 0 else (low, lean)
        lean = lean + step if low < lean + step < high else (low + high) / 2
    return lean
