"""Arrays as the blobs that Redis holds. Each byte saved is one that Redis need not keep, log, rewrite or replicate."""

from typing import Any

import blosc
import msgspec
import numpy as np

from streamproc.jit import Array

_decode = msgspec.msgpack.Decoder(tuple[Any, dict[str, memoryview]]).decode

blosc.set_nthreads(1)
blosc.set_releasegil(True)


def pack(arrays: dict[str, Array], extra: Any = None) -> bytes:
    """Arrays by name, and anything else that MessagePack can hold."""
    return msgspec.msgpack.encode((extra, {name: _compressed(rows) for name, rows in arrays.items()}))


def _compressed(rows: Array) -> Any:
    """Blosc takes every row's first byte, then every row's second, and so on: high bytes become long runs."""
    width = rows.itemsize if rows.itemsize <= blosc.MAX_TYPESIZE else 1
    return blosc.compress(rows.view(np.uint8), width, clevel=5, cname="lz4")


def unpack(blob: bytes, types: dict[str, Any]) -> tuple[dict[str, Array], Any]:
    """Undo `pack`, given each array's type."""
    extra, held = _decode(blob)
    arrays = {name: np.frombuffer(blosc.decompress(raw, as_bytearray=True), types[name]) for name, raw in held.items()}
    return arrays, extra
