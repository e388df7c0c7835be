"""Taking a state of any released format to the present one. A new field needs none of this: see `packing.py`.

A migration is a series of small transactions, and any process may go on with one that was interrupted.

1. Raise the format, fence every worker, and move the keys whose values must change to `unmigrated:`.
2. Move their values back, converted, a page at a time.
3. Mark the migration as done.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.resources import files
from typing import Any

import msgspec
import numpy as np
from redis.exceptions import WatchError

from streamproc.errors import StreamprocError
from streamproc.store.claims import position_id
from streamproc.store.connection import Connection
from streamproc.store.layout import FORMAT, MIGRATED_KEYS, Meta, read_meta
from streamproc.store.packing import compressed

_PAGE = 32
# By each array's name in format 1: its name in format 2, and the description that format 1 did not store. A new field
# that starts as a copy of an old one has the same offset.
_FORMAT_1 = msgspec.json.decode(files(__package__).joinpath("format1.json").read_bytes())


def _from_format_1(key: str, value: bytes) -> bytes:
    """Format 2 describes each array, and packs hides and bans like any other."""
    bare = key == "restrictions"
    extra, arrays = (
        (None, {"switches": compressed(np.frombuffer(value, "u1"))}) if bare else msgspec.msgpack.decode(value)
    )
    described = {_FORMAT_1[name][0]: (_FORMAT_1[name][1], data) for name, data in arrays.items()}
    return msgspec.msgpack.encode((extra, described))


# By the format that it leads to: the keys that were renamed, those that go, and what converts one stored value.
_MIGRATIONS = {2: ({"restrictions": "switches"}, ("turns",), _from_format_1)}


async def migrate(connection: Connection) -> Meta:
    """Bring the name's state to the present format, if it is behind, and give its meta."""
    while (meta := await read_meta(connection)) and (meta.format < FORMAT or meta.migrating):
        with connection.asking(), suppress(WatchError):  # another process took this step
            async with connection.redis.pipeline() as step:
                await step.watch(
                    connection.key("meta"), *(connection.key(f"unmigrated:{key}") for key in MIGRATED_KEYS)
                )
                if meta == await read_meta(connection):
                    await (_go_on if meta.migrating else _begin)(connection, step, meta)
                    await step.execute()
    if meta is None:
        raise StreamprocError(f"The state of {connection.name} was removed while it was being opened. Try again")
    return meta


async def _begin(connection: Connection, step: Any, meta: Meta) -> None:
    logging.getLogger("streamproc").info("Migrating the state from format %d", meta.format)
    renamed, dropped, _ = _MIGRATIONS[meta.format + 1]
    step.multi()
    for key in MIGRATED_KEYS:  # a running worker may make one of them at any moment, so only Redis can tell which exist
        keys = connection.key(renamed.get(key, key)), connection.key(f"unmigrated:{key}")
        step.eval("if redis.call('EXISTS', KEYS[1]) == 1 then redis.call('RENAME', unpack(KEYS)) end", 2, *keys)
    step.unlink(*map(connection.key, ("owners", "draft", *dropped)))
    step.hincrby(connection.key("counts"), "erasures")  # the snapshot may be due for one that was not counted
    begun = msgspec.structs.replace(meta, format=meta.format + 1, migrating=True)
    step.set(connection.key("meta"), msgspec.json.encode(begun))


async def _go_on(connection: Connection, step: Any, meta: Meta) -> None:
    for key in MIGRATED_KEYS:
        if (kind := await step.type(connection.key(f"unmigrated:{key}"))) != b"none":
            await _move_page(connection, step, key, kind, partial(_MIGRATIONS[meta.format][2], key))
            return
    step.multi()
    step.set(connection.key("meta"), msgspec.json.encode(msgspec.structs.replace(meta, migrating=False)))


async def _move_page(
    connection: Connection, step: Any, key: str, kind: bytes, convert: Callable[[bytes], bytes]
) -> None:
    old, new = connection.key(f"unmigrated:{key}"), connection.key(key)
    if kind == b"list" and (value := await step.lindex(old, 0)):
        step.multi()
        step.rpush(new, convert(value)).lpop(old)
    elif kind == b"hash" and (flat := await step.hrandfield(old, _PAGE, withvalues=True)):
        step.multi()
        step.hset(new, mapping=dict(zip(flat[::2], map(convert, flat[1::2]), strict=True))).hdel(old, *flat[::2])
    elif kind == b"stream" and (entries := await step.xrange(old, count=_PAGE)):
        step.multi()
        for position, fields in entries:
            step.xadd(new, {"": convert(fields[b""])}, position).xdel(old, position)
    elif kind == b"stream":  # it must remember its last position, even if that entry is gone
        last, exists = position_id(int(await step.hget(connection.key("counts"), key))), await step.exists(new)
        step.multi()
        step.execute_command(*(("XSETID", new, last) if exists else ("XADD", new, "MAXLEN", 0, last, "", "")))
        step.unlink(old)
