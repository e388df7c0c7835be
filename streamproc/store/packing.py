"""Arrays as the blobs that Redis holds. Each byte saved is one that Redis need not keep, log, rewrite or replicate."""

from typing import Any

import cramjam
import msgspec
import numpy as np

from streamproc.jit import Array

# A blob's first byte says how the MessagePack after it is held.
_PLAIN, _ZSTD, _PLANES = b"p", b"z", b"l"
_SMALL_BYTES = 4096
_decode = msgspec.msgpack.Decoder(tuple[Any, dict[str, memoryview]]).decode


def pack(arrays: dict[str, Array], extra: Any = None, *, tight: bool = False) -> bytes:
    """Arrays by name, and anything else that MessagePack can hold. `tight` suits text, and wide rows of zeros."""
    if tight or sum(rows.nbytes for rows in arrays.values()) < _SMALL_BYTES:
        packed = msgspec.msgpack.encode((extra, {name: rows.view(np.uint8).data for name, rows in arrays.items()}))
        is_large = tight and len(packed) >= _SMALL_BYTES
        return _ZSTD + bytes(cramjam.zstd.compress(packed, level=1)) if is_large else _PLAIN + packed
    # Every row's first byte, then every row's second, and so on: the high bytes of numbers become long runs.
    planes = {name: rows.view(np.uint8).reshape(-1, rows.itemsize).T.ravel().data for name, rows in arrays.items()}
    return _PLANES + bytes(cramjam.lz4.compress_block(msgspec.msgpack.encode((extra, planes))))


def unpack(blob: bytes, types: dict[str, Any]) -> tuple[dict[str, Array], Any]:
    """Undo `pack`, given each array's type."""
    form, body = blob[:1], memoryview(blob)[1:]
    undo: Any = {_PLAIN: memoryview, _ZSTD: cramjam.zstd.decompress, _PLANES: cramjam.lz4.decompress_block}[form]
    extra, held = _decode(undo(body))
    arrays = {}
    for name, raw in held.items():
        flat = np.frombuffer(raw, np.uint8)
        arrays[name] = (
            (flat.reshape(types[name].itemsize, -1).T if form == _PLANES else flat).flatten().view(types[name])
        )
    return arrays, extra
