"""Debezium's change records, with or without the `payload` wrapper, seen as the rows that they changed."""

from typing import Any, TypeAlias

Record: TypeAlias = dict[str, Any]


def open_change(message: Record) -> tuple[Record, Record] | None:
    """The changed row, and a record in which paths may start at the row, at the change or at `payload`.

    A deletion's `after` is the row that was deleted. The result is None if the message is no change record.
    """
    change = message.get("payload", message)
    if not isinstance(change, dict) or "op" not in change or not ("after" in change or "before" in change):
        return None
    row = change.get("after") or change.get("before")
    row = row if isinstance(row, dict) else {}
    change = change | {"after": row}
    return row, change | row | {"payload": change}


def earlier_state(record: Record) -> Record | None:
    """An update's record as it would be for the row before the update, if the database gives that."""
    change = record["payload"]
    opened = open_change(change | {"after": change["before"]}) if isinstance(change.get("before"), dict) else None
    return opened[1] if opened else None


def change_time(record: Record) -> Any:
    """When the database made the change, or else when the connector saw it."""
    change = record["payload"]
    origin = change.get("source")
    return (origin.get("ts_ms") if isinstance(origin, dict) else None) or change.get("ts_ms")
