"""Opening a name's state for a worker."""

import msgspec

from streamproc.errors import UsageError
from streamproc.settings import Rules
from streamproc.settings.values import duration_text
from streamproc.store.connection import Connection
from streamproc.store.layout import Meta, new_meta, read_meta, require_whole
from streamproc.store.migrations import migrate


async def open_state(connection: Connection, rules: Rules) -> Meta:
    """The meta of the name's state, made or migrated now if need be. Refuses state that these rules cannot continue."""
    meta = None
    while meta is None:
        with connection.asking():
            await connection.redis.set(connection.key("meta"), msgspec.json.encode(new_meta(rules)), nx=True)
        meta = await read_meta(connection)
    require_whole(meta, connection.name)
    _require_rules(meta, rules, connection.name)
    return await migrate(connection)


def _require_rules(meta: Meta, rules: Rules, name: str) -> None:
    """Refuse settings other than those that the state was built under."""
    changed = [
        f"--{rule.replace('_', '-')} {duration_text(int(value)) if rule.endswith('horizon') else f'{value:g}'}"
        for rule, value in meta.rules.items()
        if getattr(rules, rule) != value
    ]
    if changed:
        raise UsageError(
            f"The state of {name} was built with {' '.join(changed)}. Use that, or rebuild: replay the history and "
            "run under a new --name, or `streamproc reset` this one (see docs/operations.md)"
        )
