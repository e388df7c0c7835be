"""How this package compiles with numba. It leans on numba's internals, so pyproject.toml pins one minor version."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from streamproc.jit.caching import cache_on_disk
from streamproc.jit.interpreting import interpreted
from streamproc.jit.linking import LinkOnlyCompiler
from streamproc.jit.references import by_reference

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one row of a structured array; compiled code reads and writes its fields as attributes
Function = TypeVar("Function", bound=Callable[..., Any])

# Without numba's runtime nothing can be allocated, and no call pays for counting references to its arrays.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
_CACHE_LINE = 64


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk. It may not allocate or return an array.

    An argument that is a named tuple of flat arrays, or of such tuples, is passed by reference.
    """
    if numba.config.DISABLE_JIT:
        return cast(Function, interpreted(function))
    dispatcher = numba.njit(**_OPTIONS)(function)
    cache_on_disk(dispatcher)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return dispatcher(*(by_reference(value) if hasattr(value, "_fields") else value for value in arguments))

    return cast(Function, call)


def compiled(function: Function) -> Function:
    """Compile a function that kernels call. From Python it runs as written."""
    return cast(Function, numba.extending.register_jitable(pipeline_class=LinkOnlyCompiler, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Like `compiled`, but written out in each caller, and so able to return a slice of an array."""
    return cast(Function, numba.njit(inline="always")(function))


def wrapped(number: int) -> int:
    """A number cut to 64 bits, as compiled arithmetic leaves it anyway."""
    return (number + 2**63) % 2**64 - 2**63


numba.extending.overload(wrapped, jit_options=_OPTIONS)(lambda number: lambda number: number)


def _prefetcher(most_bytes: int) -> Callable[[Array, int], None]:
    def declare(_typing: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
            row = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
            flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # for reading, into every cache, as data
            signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *(flag.type for flag in flags)])
            load = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
            last = min(context.get_abi_sizeof(context.get_data_type(array.dtype)), most_bytes) - 1
            for offset in (*range(0, last, _CACHE_LINE), last):
                builder.call(load, [cgutils.pointer_add(builder, row, offset, cgutils.voidptr_t), *flags])

        return numba.types.void(array, numba.types.int64), generate

    return (lambda _array, _index: None) if numba.config.DISABLE_JIT else numba.extending.intrinsic(declare)


# `prefetch(array, index)` starts loading the first fields of a row that will be needed soon; `prefetch_all`, all.
prefetch, prefetch_all = _prefetcher(32), _prefetcher(1024)
