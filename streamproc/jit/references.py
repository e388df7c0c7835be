"""Giving compiled code a named tuple of arrays by reference.

numba would convert every array of the tuple at each call from Python, and copy them all at each call within.
Instead the tuple is laid out once in memory, as numba would hold it, and compiled code gets its address.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate


class _ReferenceType(numba.types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        digest = hashlib.sha256(str(target).encode()).hexdigest()[:16]
        super().__init__(f"Reference({target.instance_class.__name__},{digest})")

    def member(self, name: str) -> tuple[int, Any]:
        place = self.target.fields.index(name)
        member = self.target[place]
        return place, _ReferenceType(member) if isinstance(member, numba.types.BaseNamedTuple) else member


@numba.extending.register_model(_ReferenceType)
class _ReferenceModel(numba.extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, models: Any, reference: _ReferenceType) -> None:
        super().__init__(models, reference, models.lookup(reference.target).get_value_type().as_pointer())


@numba.extending.infer_getattr
class _ReferenceMembers(AttributeTemplate):  # type: ignore[misc]
    key = _ReferenceType

    def generic_resolve(self, reference: _ReferenceType, name: str) -> Any:
        return reference.member(name)[1] if name in reference.target.fields else None


@numba.extending.lower_getattr_generic(_ReferenceType)  # type: ignore[untyped-decorator]
def _load_member(_context: Any, builder: Any, reference: _ReferenceType, pointer: Any, name: str) -> Any:
    place, member = reference.member(name)
    address = cgutils.gep_inbounds(builder, pointer, 0, place)
    return address if isinstance(member, _ReferenceType) else builder.load(address)


@numba.extending.unbox(_ReferenceType)  # type: ignore[untyped-decorator]
def _unbox(reference: _ReferenceType, value: Any, boxing: Any) -> Any:
    number = boxing.pyapi.object_getattr_string(value, "address")
    address = boxing.pyapi.long_as_voidptr(number)
    boxing.pyapi.decref(number)
    return numba.extending.NativeValue(boxing.builder.bitcast(address, boxing.context.get_value_type(reference)))


def _arrays(bundle: Any) -> Iterator[Any]:
    for member in bundle:
        yield from _arrays(member) if isinstance(member, tuple) else (member,)


class _Reference:
    """Keeps a tuple's arrays alive, and their descriptions in place."""

    def __init__(self, bundle: Any) -> None:
        self.bundle, arrays = bundle, list(_arrays(bundle))
        # An array is its owner and parent (none here), its size, item size and address, then its shape and strides.
        self._words = np.array(
            [(0, 0, len(rows), rows.itemsize, rows.ctypes.data, len(rows), rows.itemsize) for rows in arrays], np.intp
        )
        self.address = self._words.ctypes.data
        if not all(rows.ndim == 1 and rows.flags.carray for rows in arrays):
            raise TypeError("only flat, aligned and writable arrays can be passed by reference")
        shape = (type(bundle), *(rows.dtype for rows in arrays))
        if shape not in _types:
            _types[shape] = _ReferenceType(numba.typeof(bundle))
        self._numba_type_ = _types[shape]


_types: dict[tuple[Any, ...], _ReferenceType] = {}
_latest: dict[type, _Reference] = {}  # an engine passes the same state call after call


def by_reference(bundle: Any) -> _Reference:
    """What to give a kernel in place of this tuple."""
    reference = _latest.get(type(bundle))
    if reference is None or reference.bundle is not bundle:
        reference = _latest[type(bundle)] = _Reference(bundle)
    return reference


def release_references() -> None:
    """Let go of the tuples that were last passed."""
    _latest.clear()
