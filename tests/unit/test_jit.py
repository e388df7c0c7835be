"""Each piece of `streamproc/jit`, and the engine under numba's debugging flags."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import msgspec
import numba
import numpy as np
import pytest

from streamproc.jit import prefetch, prefetch_all, wrapped
from streamproc.jit.linking import LinkOnlyCompiler
from streamproc.jit.references import by_reference
from tests.engine_logs import Replay, alike, random_case

ROOT = Path(__file__).parents[2]
PEEK = """
import numpy as np
from streamproc.core.containers import insert_all, new_table
rows = np.zeros(8, np.int64)
insert_all(new_table([("key", "i8")], np.zeros(1, bool)), np.array([5, 6, 5]), rows[:ROOM])
print(rows[:3].tolist())
"""


class Inner(NamedTuple):
    values: np.ndarray


class Outer(NamedTuple):
    total: np.ndarray
    inner: Inner


def python(code, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")} | variables
    return subprocess.run([sys.executable, "-c", code], env=environment, cwd=ROOT, capture_output=True, text=True)


def peek(cache, room=3, **variables):
    """Run a small kernel. Give what it printed, and whether it was compiled."""
    done = python(PEEK.replace("ROOM", str(room)), NUMBA_CACHE_DIR=str(cache), **variables)
    return done.stdout.strip() or done.stderr.splitlines()[-1], "Compiling" in done.stderr


def test_a_tuple_passed_by_reference_is_read_and_written_in_place():
    @numba.njit
    def add_up(outer):
        outer.total[0] = outer.inner.values.sum()

    outer = Outer(np.zeros(1), Inner(np.arange(5)))
    add_up(by_reference(outer))
    assert outer.total[0] == 10
    with pytest.raises(TypeError, match="only flat"):
        by_reference(Inner(np.arange(6)[::2]))


def test_a_function_that_is_only_linked_gets_no_machine_code_of_its_own():
    inner = numba.njit(pipeline_class=LinkOnlyCompiler, no_cpython_wrapper=True, no_cfunc_wrapper=True)(lambda x: x + 1)
    assert numba.njit(lambda x: 2 * inner(x))(4) == 10
    (result,) = inner.overloads.values()
    assert result.library.get_pointer_to_function(result.fndesc.llvm_func_name) == 0


def test_prefetching_emits_the_instruction_and_is_harmless_past_the_end():
    @numba.njit
    def touch(rows):
        prefetch(rows, 10**12)
        prefetch_all(rows, 0)
        return rows[0]

    assert touch(np.arange(3, 5)) == 3
    assert "llvm.prefetch" in touch.inspect_llvm(touch.signatures[0])


def test_numbers_wrap_in_python_as_they_do_when_compiled():
    def product(number):
        return wrapped(number * 0x2545_F491_4F6C_DD1D)

    assert product(12345) == numba.njit(product)(12345) != 12345 * 0x2545_F491_4F6C_DD1D


def test_a_kernel_is_compiled_once_and_again_if_its_file_is_damaged(tmp_path):
    assert [peek(tmp_path), peek(tmp_path)] == [("[1, 2, 1]", True), ("[1, 2, 1]", False)]
    (file,) = tmp_path.glob("*/*")
    sound = file.read_bytes()
    middle = len(sound) // 2
    for damaged in (sound[:middle], sound[:middle] + bytes([sound[middle] ^ 1]) + sound[middle + 1 :]):
        file.write_bytes(damaged)
        assert peek(tmp_path) == ("[1, 2, 1]", True)
    assert peek(tmp_path) == ("[1, 2, 1]", False)


def test_a_kernel_runs_with_no_writable_cache_folder(tmp_path):
    (tmp_path / "file").touch()
    assert peek(tmp_path / "file" / "cache") == ("[1, 2, 1]", True)


def test_bounds_checks_never_reuse_unchecked_code(tmp_path):
    assert peek(tmp_path, room=2) == ("[1, 2, 1]", True)
    assert peek(tmp_path, room=2, NUMBA_BOUNDSCHECK="1") == ("IndexError: index is out of bounds", True)


@pytest.mark.parametrize("seed", range(2))
def test_the_engine_runs_as_plain_python_to_the_same_records(seed):
    code = f"""
import msgspec
from tests.engine_logs import Replay, random_case
rules, log = random_case({seed}, disorder=10, size=400)
replay = Replay(*log, rules=rules)
lists = [ranking.items for ranking in replay.engine.rankings()]
print(msgspec.json.encode([lists, replay.finish().records, replay.profiles()]).decode())
"""
    done = python(code, NUMBA_DISABLE_JIT="1")
    assert done.stderr == ""
    rules, log = random_case(seed, disorder=10, size=400)
    replay = Replay(*log, rules=rules)
    compiled_output = msgspec.json.encode(
        [[ranking.items for ranking in replay.engine.rankings()], replay.finish().records, replay.profiles()]
    )
    assert json.loads(done.stdout) == alike(json.loads(compiled_output))
