"""Tables, buffers and keys."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest

from streamproc.core.containers import (
    MARGIN,
    USED,
    extend,
    find,
    insert,
    new_buffer,
    new_table,
    remove,
    reserve,
)
from streamproc.core.keys import shard_of
from streamproc.engine import Engine
from streamproc.settings import Rules
from tests.engine_logs import vote
from tests.like_logs import table

CLOSURE = np.dtype([("key", "i8"), ("opened", "i8")])
IDS = [*("0123456789abcdef-xyz+XYZ/"[:size] for size in range(1, 26)), "é\0😀", "y" * 255, "y" * 256, "y" * 512]


def new(make, dtype):
    return make(np.dtype((np.record, dtype)) if dtype.names else dtype, np.zeros(1, np.bool_))


@pytest.mark.parametrize("homes", [range(-(2**31), 2**31), range(-20, 20)], ids=["spread", "crowded at the ends"])
@pytest.mark.parametrize("seed", range(2))
def test_a_table_holds_what_a_dict_would(seed, homes):
    pick, held, expected = random.Random(seed), new(new_table, CLOSURE), {}
    keys = [pick.choice(homes) << 32 | pick.randrange(1, 2**32) for _ in range(3000 if len(homes) > 40 else 120)]
    for step in range(2 * len(keys) + 1000):
        key = pick.choice(keys)
        if pick.random() < 0.35:
            remove(held, key)
            expected.pop(key, None)
        else:
            row = held.rows[insert(held, key)]
            assert row.opened == expected.get(key, 0)
            row.opened = expected[key] = step
        if held.alarm[0]:
            held, held.alarm[0] = held.with_room(), False
    assert dict(held.rows[held.present()].tolist()) == expected
    assert {key for key in keys if find(held, key)} == expected.keys()
    assert held.rows[0].tolist() == (0, 0)


def test_a_table_reuses_the_rows_of_removed_keys():
    held = new(new_table, CLOSURE)
    for key in range(1, 3000):
        insert(held, key << 32)
        remove(held, (key - 5) << 32)
    assert held.sizes[USED] == 7


def test_a_cleared_table_is_as_new():
    held = new(new_table, CLOSURE)
    held.rows[insert(held, 1 << 32)].opened = insert(held, 2 << 32)
    remove(held, 2 << 32)
    held.clear()
    assert (find(held, 1 << 32), insert(held, 3 << 32), held.rows[1].opened) == (0, 1, 0)


def test_a_buffer_raises_the_alarm_when_its_margin_is_touched():
    held = new(new_buffer, np.dtype("i8"))
    extend(held, len(held.rows) - MARGIN)
    assert not held.alarm[0]
    assert held.with_room() is held
    extend(held, 1)
    assert held.alarm[0]


def test_a_refused_reservation_fits_after_growing_and_the_rows_are_kept():
    held = new(new_buffer, np.dtype("i8"))
    held.rows[extend(held, 3) :][:3] = 7, 8, 9
    assert (reserve(held, 100_000), held.alarm[0]) == (False, True)
    held = held.with_room()
    assert reserve(held, 100_000)
    assert (held.drain().tolist(), held.filled().tolist()) == ([7, 8, 9], [])


def keys_of(ids, secret):
    return Engine(Rules(), secret).key(table([vote(0, name, 1, name) for name in ids]))


@pytest.mark.skipif(sys.hash_info.algorithm != "siphash13" or sys.hash_info.cutoff, reason="Python hashes otherwise")
@pytest.mark.parametrize("seed", [1, 12345])
def test_keys_are_siphash_1_3_as_python_computes_it(seed):
    secret, state = bytearray(), seed
    for _ in range(16):  # how Python makes its own secret from PYTHONHASHSEED
        state = (state * 214013 + 2531011) % 2**32
        secret.append(state >> 16 & 0xFF)
    command = [sys.executable, "-c", f"print(*(hash(name.encode()) for name in {IDS!a}))"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": str(seed)})
    keyed = keys_of(IDS, bytes(secret))
    assert keyed["item"].tolist() == keyed["user"].tolist() == list(map(int, printed.split()))


def test_consecutive_ids_spread_evenly_over_shards():
    counts = np.bincount(shard_of(keys_of(range(16_000), bytes(16))["item"], 16))
    assert len(counts) == 16
    assert 850 < counts.min() <= counts.max() < 1150
