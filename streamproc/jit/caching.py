"""Keeping compiled kernels on disk, under NUMBA_CACHE_DIR or else the user's cache folder.

numba's own cache misses a change to a function in another file, ignores flags such as NUMBA_BOUNDSCHECK, fails on a
damaged file, and imports the whole compiler in order to load.
"""

import hashlib
import os
import pickle
import sys
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

# Everything that a kernel can call, or take a constant from, besides its own file.
_SOURCES = ("core", "votes", "likes", "engine", "jit")
_OTHER_SOURCES = ("events/[ftv]*.py", "settings/rules.py")
_FLAGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT", "EXTEND_VARIABLE_LIFETIMES")


@cache
def _folder() -> Path:
    """A folder for this exact source, these flags, and these versions of Python and numba."""
    package, patterns = Path(__file__).parents[1], (*(f"{name}/**/*.py" for name in _SOURCES), *_OTHER_SOURCES)
    sources = b"".join(path.read_bytes() for pattern in patterns for path in sorted(package.glob(pattern)))
    tools = repr((sys.version, numba.__version__, [getattr(numba.config, flag) for flag in _FLAGS]))
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("streamproc")
    return Path(root) / hashlib.sha256(sources + tools.encode()).hexdigest()[:16]


@cache
def _announce_compiling() -> None:
    print("Compiling the engine. This takes about half a minute, and only after installing.", file=sys.stderr)


class _KernelCache(NullCache):  # type: ignore[misc]
    """One file for each signature of a kernel. zlib adds a checksum, as damaged machine code would crash."""

    def __init__(self, function: Any) -> None:
        self._name, self._file = f"{function.__module__}.{function.__qualname__}", Path(function.__code__.co_filename)

    def _path(self, signature: Any, context: Any) -> Path:
        variant = repr((signature, context.codegen().magic_tuple())).encode() + self._file.read_bytes()
        return _folder() / f"{self._name}-{hashlib.sha256(variant).hexdigest()[:16]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            stored = zlib.decompress(self._path(signature, context).read_bytes())
        except (OSError, zlib.error):
            _announce_compiling()
            return None
        return CompileResult._rebuild(context, *pickle.loads(stored))  # noqa: SLF001

    def save_overload(self, signature: Any, result: Any) -> None:
        stored = zlib.compress(serialize.dumps(result._reduce()), 0)  # noqa: SLF001
        with suppress(OSError):  # without a writable folder, every start compiles
            _folder().mkdir(parents=True, exist_ok=True)
            draft = _folder() / f"draft-{os.urandom(8).hex()}"
            draft.write_bytes(stored)
            draft.replace(self._path(signature, result.target_context))


def cache_on_disk(dispatcher: Any) -> None:
    """Make a numba function use the cache."""
    dispatcher._cache = _KernelCache(dispatcher.py_func)  # noqa: SLF001
