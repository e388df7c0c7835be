"""Blobs that describe themselves, and the versions of models."""

import numpy as np
import pytest

from streamproc.core.ridge import Feature, Regression
from streamproc.engine import STORED_TYPES, Engine
from streamproc.store.packing import ENGINE_ARRAYS, Packer
from tests.engine_logs import RULES
from tests.like_logs import random_log, table

INNER = [("low", "i2"), ("high", "f4")]


def repacked(rows, dtype):
    return Packer({"rows": np.dtype(dtype, align=True)}).unpack(Packer({"rows": rows.dtype}).pack({"rows": rows}))[0][
        "rows"
    ]


def test_fields_are_found_by_name_and_an_added_one_has_its_default():
    rows = np.array([(1, 2, [(3, 4)] * 2), (5, 6, [(7, 8)] * 2)], [("a", "i4"), ("gone", "i8"), ("pairs", INNER, 2)])
    since = np.dtype("i8", metadata={"default": -9})
    found = repacked(rows, [("new", "f8"), ("pairs", [("mid", "i1"), *INNER], 2), ("a", "i8"), ("since", since)])
    assert found[["new", "a", "since"]].tolist() == [(0, 1, -9), (0, 5, -9)]
    assert found["pairs"].tolist() == [[(0, 3, 4)] * 2, [(0, 7, 8)] * 2]


@pytest.mark.parametrize(
    ("features", "revision", "kept"),
    [
        ([Feature("base", "one", 0.5, penalty=99)], 1, True),
        ([Feature("base", "one", 0.6)], 1, False),
        ([Feature("base", "other", 0.5)], 1, False),
        ([Feature("base", "one", 0.5), Feature("tally", "two")], 1, False),
        ([Feature("base", "one", 0.5)], 2, False),
    ],
)
def test_only_a_changed_regression_starts_again(features, revision, kept):
    def site(model):
        return [("items", "i8"), model.field("sums", "f8", model.size), unchanged.field("other_sums", "f8", 1)]

    unchanged = before = Regression(Feature("base", "one", 0.5), revision=1)
    found = repacked(np.ones(1, site(before)), site(Regression(*features, revision=revision)))[0]
    assert (found["items"], found["other_sums"].tolist()) == (1, [1])
    assert found["sums"].tolist() == [int(kept)] * len(features)


def test_a_snapshot_from_before_any_field_was_added_still_opens():
    engine = Engine(RULES)
    engine.apply(table(random_log(0)))
    for piece in engine.snapshot():
        wider = Packer({name: np.dtype([("added", "i4"), *_fields(STORED_TYPES[name])]) for name in piece})
        for name, rows in wider.unpack(ENGINE_ARRAYS.pack(piece))[0].items():
            assert not rows["added"].any()
            assert all(np.array_equal(rows[field], piece[name][field]) for field in piece[name].dtype.names)


def _fields(dtype):
    return [(name, dtype[name]) for name in dtype.names]
