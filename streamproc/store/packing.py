"""Arrays as the blobs that Redis holds. Each byte saved is one that Redis need not keep, log, rewrite or replicate.

A blob describes its arrays' fields, and is read by their names. A field that the blob lacks gets its default: zero, or
`default` in its dtype's metadata. A `version` in that metadata is part of the name.
"""

from collections.abc import Mapping
from typing import Any

import blosc
import msgspec
import numpy as np

from streamproc.engine import STORED_TYPES
from streamproc.jit import Array

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[Any, dict[str, tuple[msgspec.Raw, memoryview]]]).decode

blosc.set_nthreads(1)
blosc.set_releasegil(True)


class Packer:
    """Packs and unpacks arrays that have these types, by name."""

    def __init__(self, types: Mapping[str, np.dtype[Any]]) -> None:
        self.types = types
        self._descriptions = {name: msgspec.Raw(_encode(describe(dtype))) for name, dtype in types.items()}

    def pack(self, arrays: Mapping[str, Array], extra: Any = None) -> bytes:
        """Arrays by name, and anything else that MessagePack can hold."""
        return _encode((extra, {name: (self._descriptions[name], compressed(rows)) for name, rows in arrays.items()}))

    def unpack(self, blob: bytes) -> tuple[dict[str, Array], Any]:
        """Undo `pack`. Arrays that were packed with other fields come out with today's."""
        extra, held = _decode(blob)
        arrays = {}
        for name, (description, data) in held.items():
            raw, dtype = blosc.decompress(data, as_bytearray=True), self.types[name]
            if description == self._descriptions[name]:
                arrays[name] = np.frombuffer(raw, dtype)
            else:
                stored = np.frombuffer(raw, _described(msgspec.msgpack.decode(description)))
                arrays[name] = np.zeros(len(stored), dtype)
                _fill(arrays[name], stored)
        return arrays, extra


def compressed(rows: Array) -> Any:
    """Blosc takes every row's first byte, then every row's second, and so on: high bytes become long runs."""
    width = rows.itemsize if rows.itemsize <= blosc.MAX_TYPESIZE else 1
    return blosc.compress(rows.view(np.uint8), width, clevel=5, cname="lz4")


def describe(dtype: np.dtype[Any]) -> Any:
    """A plain type's code; or the size of a row, and each field's offset, type and shape."""
    if not dtype.fields:
        return dtype.str
    fields = dtype.fields.items()
    return dtype.itemsize, {
        _label(name, kind): (at, describe(kind.base), *kind.shape) for name, (kind, at, *_) in fields
    }


def _metadata(kind: np.dtype[Any]) -> dict[str, Any]:
    return dict(kind.base.metadata or {})


def _label(name: str, kind: np.dtype[Any]) -> str:
    version = _metadata(kind).get("version")
    return f"{name}@{version}" if version else name


def _described(description: Any) -> Any:
    if isinstance(description, str):
        return np.dtype(description)
    size, fields = description
    formats = [(_described(kind), tuple(shape)) for _, kind, *shape in fields.values()]
    offsets = [offset for offset, *_ in fields.values()]
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size})


def _fill(rows: Array, stored: Array) -> None:
    for name in rows.dtype.names or ():
        kind = rows.dtype[name]
        if (label := _label(name, kind)) not in (stored.dtype.names or ()):
            rows[name] = _metadata(kind).get("default", 0)
        elif kind.base.names:
            _fill(rows[name], stored[label])
        else:
            rows[name] = stored[label]


ENGINE_ARRAYS = Packer(STORED_TYPES)
