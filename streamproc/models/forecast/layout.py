"""The records that the forecast keeps. All zeros means that nothing is known."""

from typing import Any

import numpy as np

UNIT = 4096  # sums of popularities are integers, in 1 / UNIT
STAGES = 4  # revisions past the last stage share its sums
FEATURES = 9
ROWS, BINS = 24, 40

VOTER_FIELDS: list[tuple[Any, ...]] = [
    ("up_company", "i8"),
    ("down_company", "i8"),
    ("item_total", "i8"),
    ("ups", "i4"),
    ("downs", "i4"),
    ("item_count", "i4"),
]
GROUP_FIELDS: list[tuple[Any, ...]] = [("item_total", "i8"), ("item_count", "i8")]
SITE = np.dtype(
    [
        *GROUP_FIELDS,
        ("length", "f8", (2,)),
        ("growth", "f8", (STAGES, 2)),
        ("taught", "i8", (STAGES,)),
        ("stale", "i8", (STAGES,)),
        ("xx", "f8", (STAGES, FEATURES, FEATURES)),
        ("xy", "f8", (STAGES, FEATURES)),
        ("shift", "f8", (STAGES, FEATURES)),
        ("table", "i4", (STAGES, ROWS, BINS)),
    ],
    align=True,
)
CASE = np.dtype(
    [("up", "i4"), ("down", "i4"), ("stage", "i4"), ("x", "f4", (FEATURES,))]
    + [(name, "f4") for name in ("z", "base_z", "score", "length", "expected_votes")],
    align=True,
)
_OUTLOOK = ("score", "p_popular", "low", "high", "expected_votes", "net")
FORECAST = np.dtype([(name, "f8") for name in (*_OUTLOOK, "base", "tally", "voters", "author", "venue")], align=True)
