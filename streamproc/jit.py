"""How this package compiles with numba."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import platformdirs
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one row of a structured array; compiled code reads and writes its fields as attributes
Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder() -> str:
    """A folder for this exact source: numba alone would miss a change to a function called from another file."""
    package = Path(__file__).parent
    sources = [path.read_bytes() for part in ("engine", "models") for path in sorted((package / part).rglob("*.py"))]
    digest = hashlib.sha256(b"".join(source for source in sources if b"streamproc.jit" in source)).hexdigest()
    return str(Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("streamproc")) / digest[:16])


_CACHE_FOLDER = _cache_folder()
# Without numba's runtime nothing can be allocated, and no call pays for counting references to its arrays.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk. It may not allocate or return an array."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = usual


def compiled(function: Function) -> Function:
    """Compile a function that kernels call. From Python it runs as written."""
    return cast(Function, numba.extending.register_jitable(**_OPTIONS)(function))
