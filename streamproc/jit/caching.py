"""Keeping compiled kernels on disk, under NUMBA_CACHE_DIR or else the user's cache folder."""

import hashlib
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import FunctionCache

# Everything that a kernel can call, or take a constant from.
_SOURCES = ("engine/**/*.py", "models/**/*.py", "jit/*.py", "events/t*.py", "settings/rules.py", "events/fields.py")


@cache
def _folder() -> str:
    """A folder for this exact source: numba alone would miss a change to a function called from another file."""
    package = Path(__file__).parents[1]
    sources = b"".join(path.read_bytes() for pattern in _SOURCES for path in sorted(package.glob(pattern)))
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("streamproc")
    return str(Path(root) / hashlib.sha256(sources).hexdigest()[:16])


@cache
def _announce_compiling() -> None:
    print("Compiling the engine. This takes about half a minute, and only after installing.", file=sys.stderr)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Loads a kernel without first importing numba's compiler, which would be a third of a short replay's time."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        found = self._load_overload(signature, context)
        if found is None:
            _announce_compiling()
        return found


def cache_on_disk(dispatcher: Any) -> None:
    """Make a numba function use the cache."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _folder()
    try:
        dispatcher._cache = _KernelCache(dispatcher.py_func)
    finally:
        numba.config.CACHE_DIR = usual
