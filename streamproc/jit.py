"""How this package compiles with numba."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import platformdirs
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.typing.templates import AttributeTemplate
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one row of a structured array; compiled code reads and writes its fields as attributes
Bundle = TypeVar("Bundle")
Function = TypeVar("Function", bound=Callable[..., Any])


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _cache_folder() -> str:
    """A folder for this exact source: numba alone would miss a change to a function called from another file."""
    package = Path(__file__).parent
    sources = [path.read_bytes() for part in ("engine", "models") for path in sorted((package / part).rglob("*.py"))]
    digest = _digest(b"".join(source for source in sources if b"streamproc.jit" in source))
    return str(Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("streamproc")) / digest)


_CACHE_FOLDER = _cache_folder()
# Without numba's runtime nothing can be allocated, and no call pays for counting references to its arrays.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}


@cache
def _announce_compiling() -> None:
    print("Compiling the engine. This takes up to a minute, and only after installing.", file=sys.stderr)


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Loads a kernel without first importing numba's compiler, which would be a third of a short replay's time."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        found = self._load_overload(signature, context)
        if found is None:
            _announce_compiling()
        return found


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk. It may not allocate or return an array."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        dispatcher._cache = _KernelCache(function)
    finally:
        numba.config.CACHE_DIR = usual
    return cast(Function, dispatcher)


def compiled(function: Function) -> Function:
    """Compile a function that kernels call. From Python it runs as written."""
    return cast(Function, numba.extending.register_jitable(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Like `compiled`, but written out in each caller, and so able to return a slice of an array."""
    return cast(Function, numba.njit(inline="always")(function))


class _Reference(numba.types.Type):  # type: ignore[misc]
    """The compiled type of a pointer to a named tuple."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target.instance_class.__name__},{_digest(str(target).encode())})")

    def member(self, name: str) -> tuple[int, Any]:
        place = self.target.fields.index(name)
        member = self.target[place]
        return place, _Reference(member) if isinstance(member, numba.types.BaseNamedTuple) else member


@numba.extending.register_model(_Reference)
class _ReferenceModel(numba.extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, models: Any, reference: _Reference) -> None:
        super().__init__(models, reference, models.lookup(reference.target).get_value_type().as_pointer())


@numba.extending.infer_getattr
class _ReferenceMembers(AttributeTemplate):  # type: ignore[misc]
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        return reference.member(name)[1] if name in reference.target.fields else None


@numba.extending.lower_getattr_generic(_Reference)  # type: ignore[untyped-decorator]
def _load_member(_context: Any, builder: Any, reference: _Reference, pointer: Any, name: str) -> Any:
    place, member = reference.member(name)
    address = cgutils.gep_inbounds(builder, pointer, 0, place)
    return address if isinstance(member, _Reference) else builder.load(address)


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _refer(_typing: Any, target: Any) -> Any:
    return _Reference(target)(target), lambda _context, builder, _, values: cgutils.alloca_once_value(builder, *values)


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # for reading, into every cache, as data
        arguments = [builder.bitcast(address, cgutils.voidptr_t), *flags]
        signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0"), arguments)

    return numba.types.void(array, numba.types.int64), generate


# In a kernel, `refer(bundle)` stands for a named tuple of arrays. The tuple itself is copied at every call.
refer: Callable[[Bundle], Bundle] = _refer
# `prefetch(array, index)` starts loading a row that will be needed soon.
prefetch: Callable[[Array, int], None] = _prefetch
