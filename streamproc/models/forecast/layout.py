"""The records that the forecast keeps. All zeros means that nothing is known."""

from typing import Any

import numpy as np

from streamproc.jit import compiled

UNIT = 2048  # fractions kept as integers are in 1 / UNIT
SIZE_UNIT = 16  # and sums of log(votes) in 1 / SIZE_UNIT
STAGES = 8  # each revision learns on its own; those past the last stage share it
EPOCHS = 256  # a case holds its epoch modulo this
MEMORY = 2000  # running means reach back about this many predictions
APPROVAL_FEATURES, GROWTH_FEATURES = 16, 6
ROWS = 5  # bands of expected approval, each with its own spread
BANDS = 7  # bands of the chance of being popular, each with its own correction
SIZES, STEPS = 5, 20  # an outlook mixes this many final sizes, each with at most this many steps from worst to best

# On the items credited so far. `item_size` sums log(votes).
GROUP_FIELDS: list[tuple[Any, ...]] = [("item_total", "i8"), ("item_count", "i4"), ("item_size", "i4")]
# A voter's company is how the others voted, summed over the items that the voter voted up, or down.
VOTER_FIELDS: list[tuple[Any, ...]] = [
    ("up_company", "i8"),
    ("down_company", "i8"),
    ("ups", "i4"),
    ("downs", "i4"),
    *GROUP_FIELDS,
]

# Each of these is a sum for every stage, and all fade together as the site moves on.
_FADING_FIELDS: list[tuple[Any, ...]] = [
    ("approval", "f8", (STAGES, APPROVAL_FEATURES, APPROVAL_FEATURES + 1)),  # normal equations
    ("growth", "f8", (STAGES, GROWTH_FEATURES, GROWTH_FEATURES + 1)),
    ("spread", "f8", (STAGES, ROWS, 2)),  # variance of the later votes: seen, expected
    ("growth_error", "f8", (STAGES, 2, 2)),  # squared error of concluded items, error of credited ones: sum, count
    ("surprise", "f8", (STAGES, BANDS, 2)),  # popular minus its chance, and the variance of that
    ("misses", "f8", (STAGES, 2, 2)),  # outcomes below and above the interval: seen, expected
]
SITE = np.dtype(
    [
        ("item_total", "i8"),
        ("item_count", "i8"),
        ("item_size", "i8"),
        ("noticed", "i8", (STAGES,)),
        ("taught", "i8", (STAGES,)),
        ("texts", "i8"),
        ("pending", "i8"),  # cases not yet concluded
        ("concluded", "i8"),  # in this epoch
        ("epoch", "i8"),
        # Running means over first predictions: of the early vote, slow and fast.
        ("mood", "f8"),
        ("recent_mood", "f8"),
        ("usual_length", "f8"),
        ("usual_pace", "f8", (STAGES,)),
        ("usual_activity", "f8", (STAGES,)),
        *_FADING_FIELDS,
        # Caches: the fitted weights minus the default ones, and how many lessons they do not reflect yet.
        ("approval_shift", "f8", (STAGES, APPROVAL_FEATURES)),
        ("growth_shift", "f8", (STAGES, GROWTH_FEATURES)),
        ("stale", "i8", (STAGES,)),
        # Scratch space.
        ("equations", "f8", (APPROVAL_FEATURES, APPROVAL_FEATURES + 1)),
        ("sizes", "f8", (SIZES,)),
        ("ladders", "f8", (SIZES, STEPS + 8)),
    ],
    align=True,
)

CASE = np.dtype(
    [
        ("up", "i4"),
        ("down", "i4"),
        # The 16-bit fields are packed.
        ("dilution", "i2"),  # log(1 + the number of later votes that gives the tally its expected share of q)
        ("remaining", "i2"),  # log(1 + expected later votes)
        ("z", "i2"),  # atanh of their expected mean
        ("steady_z", "i2"),  # the same, as the score uses it
        ("likeness", "i2"),  # log of the correlation between two of them
        ("approval", "i2", (APPROVAL_FEATURES,)),
        ("growth", "i2", (GROWTH_FEATURES,)),
        ("pace", "i2"),  # these three are as measured, for the site's running means
        ("activity", "i2"),
        ("length", "i2"),
        ("growth_fit", "i2"),  # the growth expected
        ("chance", "i2"),  # log odds of being popular, before correction
        ("interval", "i2", (2,)),
        ("tails", "u1", (2,)),  # the shares left below and above the interval, in 1 / 512
        ("stage", "u1"),
        ("epoch", "u1"),
    ],
    align=True,
)

_OUTLOOK = ("score", "p_popular", "low", "high", "expected_votes", "net")
_REASONS = ("base", "tally", "voters", "author", "venue")
FORECAST = np.dtype([(name, "f8") for name in _OUTLOOK + _REASONS], align=True)


@compiled
def clip(value: float, low: float, high: float) -> float:
    """The nearest number from `low` to `high`."""
    return low if value < low else high if value > high else value


@compiled
def pack(value: float) -> int:
    """A number as a case holds it: in 1 / UNIT, and cut off at what 16 bits can take."""
    return int(clip(value * UNIT + 32768.5, 1.0, 65535.0)) - 32768
