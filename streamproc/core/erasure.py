"""Erasing a user from a table, in the one way that both signals use.

Their row keeps only its key and the time of the erasure, `forgotten`, so that earlier events cannot fill it again.
"""

from streamproc.core.containers import HashTable, insert
from streamproc.jit import Record, compiled


@compiled
def is_forgotten(user: Record, ts: int) -> bool:
    """Whether something the user did at this time must leave no trace in their row."""
    return bool(user.forgotten and ts <= user.forgotten)


@compiled
def remembered(users: HashTable, key: int, ts: int) -> int:
    """The user's row, or 0 if there is no user or what they did at this time is to leave no trace."""
    row = insert(users, key) if key else 0
    return 0 if is_forgotten(users.rows[row], ts) else row


@compiled
def erase(users: HashTable, row: int, ts: int) -> None:
    """Blank the user in this row."""
    key = users.rows[row].key
    users.rows[row] = users.rows[0]
    users.rows[row].key, users.rows[row].forgotten = key, ts or 1
