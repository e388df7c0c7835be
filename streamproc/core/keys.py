"""Ids as keyed 64-bit hashes. The engine and the stored state know users by nothing else.

The hash is SipHash-1-3, compiled into the loop: a library call for each id would cost more than the rest of a vote.
"""

import numpy as np

from streamproc.events.table import SIZE_BITS, SIZE_MASK
from streamproc.jit import Array, compiled, wrapped

SECRET_BYTES = 16
_STEP = 0x1E37_79B9_7F4A_7C15  # odd, with bits in both halves
_U = np.uint64


@compiled
def _rotate(word: np.uint64, bits: int) -> np.uint64:
    return word << _U(bits) | word >> _U(64 - bits)


@compiled
def key_of(secret: Array, strings: Array, span: int) -> int:
    """The key of the string at this span: 0 for an absent string, and for no other."""
    start, size = span >> SIZE_BITS, span & SIZE_MASK
    if size == 0:
        return 0
    a, b = secret[0] ^ _U(0x736F6D6570736575), secret[1] ^ _U(0x646F72616E646F6D)
    c, d = secret[0] ^ _U(0x6C7967656E657261), secret[1] ^ _U(0x7465646279746573)
    words = size // 8 + 1
    for step in range(words + 3):  # one round for each word, then three with none
        word = _U(size) << _U(56) if step == words - 1 else _U(0)
        for at in range(min(8, size - 8 * step)):
            word |= _U(strings[_U(start + 8 * step + at)]) << _U(8 * at)
        d ^= word
        if step == words:
            c ^= _U(0xFF)
        a, c = a + b, c + d
        a, b, d = _rotate(a, 32), _rotate(b, 13) ^ a, _rotate(d, 16) ^ c
        a, c = a + d, c + b
        b, c, d = _rotate(b, 17) ^ c, _rotate(c, 32), _rotate(d, 21) ^ a
        a ^= word
    return int(np.int64(a ^ b ^ c ^ d)) or 1


@compiled
def subkey(key: int, number: int) -> int:
    """A key for the numbered part of something, such as an item's revision."""
    return wrapped(key + (number + 1) * _STEP)


@compiled
def shard_of(key: int, shards: int) -> int:
    """The shard that a key belongs to. It also takes an array of keys."""
    return ((key & 0xFFFF_FFFF) * shards) >> 32


@compiled
def twin(key: int) -> int:
    """A second key for an item: that of its headline, or of its being closed only until its post. It takes arrays."""
    return key ^ _STEP
