"""The forms that Kafka Connect and Debezium give to times and decimals, read as the column itself would be."""

import re
from base64 import b64decode
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from streamproc.events.times import DAY, EPOCH_UNITS, MILLISECOND
from streamproc.sources.cells import Cells, Unreadable

_TOASTED = "__debezium_unavailable_value"  # stands for a long value that an update left alone
_SHORT_BASE64 = re.compile(r"([A-Za-z0-9+/]{4}){0,2}[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=")
_MAY_BE_DECIMAL = Unreadable(
    "looks like a decimal in base64: give the connector decimal.handling.mode=string, or the source `decimals`"
)
# By a type's name: what to multiply and divide its number by, for microseconds.
_UNITS = {"Date": (DAY, 1), "Timestamp": (MILLISECOND, 1), "MicroTimestamp": (1, 1), "NanoTimestamp": (1, 1000)}
# With no schema, the size of a number shows its type. Seconds are no type of Debezium's, but a site's own epoch.
_SIZES = ((1_000, 100_000, "Date"), (10**11, 10**14, "Timestamp"), (10**14, 10**17, "MicroTimestamp"))


class Field(msgspec.Struct):
    """A schema in Connect's JSON, or one field of it."""

    field: str = ""
    name: str | None = None
    parameters: dict[str, str] | None = None
    fields: list["Field"] = []


class RowTypes(NamedTuple):
    """What a schema says of a row. Without one, `columns` is None."""

    columns: dict[str, Field] | None = None
    is_captured: bool = False  # Debezium names a table's rows so


@lru_cache(maxsize=64)
def row_types(schema: bytes) -> RowTypes:
    """The types of the row that a schema describes, alone or in a change's envelope."""
    try:
        whole = msgspec.json.decode(schema, type=Field)
    except (msgspec.DecodeError, RecursionError):
        return RowTypes()
    row = next((field for field in whole.fields if field.field == "after" and field.fields), whole)
    return RowTypes({field.field: field for field in row.fields} or None, (row.name or "").endswith(".Value"))


def as_times(cells: list[Any], field: Field | None, *, local: bool) -> Cells:
    """A column of times. Debezium writes one that has no zone as a number, which is in UTC unless it is `local`."""
    if set(map(type, cells)) - {type(None)} != {int}:
        return cells
    try:
        numbers = np.array([cell or 0 for cell in cells], np.int64)  # 0 is the placeholder for a time
    except OverflowError:
        return cells
    if field is None:
        most = numbers.max()
        name = "NanoTimestamp" if most >= 10**17 else next((n for low, high, n in _SIZES if low <= most < high), "")
    else:
        name = (field.name or "").rpartition(".")[2]
    if name not in _UNITS:
        return [cell or None for cell in cells]
    times, by = _UNITS[name]
    moments = numbers.clip(0, (1 << 62) // times) * times // by
    return pa.array(moments, pa.timestamp("us", None if local else "UTC"), mask=moments < EPOCH_UNITS[-1][0])


def as_plain(cells: list[Any], field: Field | None, *, is_decimal: bool, is_id: bool) -> list[Any]:
    """Any other column, with its decimals as numbers."""
    kinds = set(map(type, cells))
    if is_decimal or dict in kinds or (field and (field.name or "").endswith(".Decimal")):
        scale = (field.parameters or {}).get("scale", 0) if field else 0
        return [_decimal(cell, scale) for cell in cells]
    if str in kinds and _TOASTED in cells:
        return [None if cell == _TOASTED else cell for cell in cells]
    if str in kinds and is_id and field is None:
        doubted = {cell for cell in cells if type(cell) is str and cell[-1:] == "=" and _SHORT_BASE64.fullmatch(cell)}
        return [_MAY_BE_DECIMAL if type(cell) is str and cell in doubted else cell for cell in cells]
    return cells


def _decimal(cell: Any, scale: Any) -> Any:
    """The number in a Decimal's base64, or in a VariableScaleDecimal's object. Any other cell stays as it is."""
    digits = cell
    if isinstance(cell, dict) and cell.keys() == {"scale", "value"}:
        digits, scale = cell["value"], cell["scale"]
    try:
        number = int.from_bytes(b64decode(digits, validate=True), signed=True)
        return Decimal(f"{number}e{-int(scale)}") if abs(int(scale)) < 100 else cell
    except (TypeError, ValueError):
        return cell
