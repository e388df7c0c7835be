"""Records as the rows of one flat table, for CSV and Parquet.

A nested field becomes `models_ncm`, an interval `interval_low` and `interval_high`, and a ranking one row an item.
"""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, get_args

import msgspec
from msgspec import inspect

_ENDS = ("low", "high")
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_PARQUET_TYPES = {inspect.IntType: "int64", inspect.FloatType: "float64", inspect.BoolType: "bool"}
_ROWS_A_GROUP = 1 << 16


@contextmanager
def open_table(file: IO[bytes], extension: str, record_type: Any) -> Iterator[Callable[[Sequence[Any]], None]]:
    """Give a function that adds records to the file. The columns are those of every record of the type."""
    shapes = inspect.multi_type_info(get_args(record_type) or [record_type])
    columns = dict(column for shape in shapes for column in _columns(shape, ""))
    with _parquet(file, columns) if extension == ".parquet" else _delimited(file, list(columns), extension) as write:
        yield lambda records: write([row for record in msgspec.to_builtins(records) for row in _rows(record)])


def _columns(shape: inspect.Type, name: str) -> Iterator[tuple[str, str]]:
    """Each column's name and Parquet type."""
    if isinstance(shape, inspect.UnionType):
        for member in shape.types:
            yield from _columns(member, name)
    elif isinstance(shape, inspect.StructType):
        for field in shape.fields:
            yield from _columns(field.type, f"{name}_{field.name}" if name else field.name)
    elif isinstance(shape, inspect.ListType):
        yield from _columns(shape.item_type, "")
    elif isinstance(shape, inspect.TupleType):
        yield from ((f"{name}_{end}", "float64") for end in _ENDS)
    elif isinstance(shape, inspect.LiteralType):
        yield name, "int64" if isinstance(shape.values[0], int) else "string"
    elif not isinstance(shape, inspect.NoneType):
        yield name, _PARQUET_TYPES.get(type(shape), "string")


def _rows(record: dict[str, Any]) -> list[dict[str, Any]]:
    row = {}
    for name, value in record.items():
        if isinstance(value, dict):
            row.update({f"{name}_{part}": inner for part, inner in value.items()})
        elif isinstance(value, tuple):
            row.update({f"{name}_{end}": inner for end, inner in zip(_ENDS, value, strict=True)})
        else:
            row[name] = value
    return [row | item for item in row.pop("items")] if "items" in row else [row]


def _inert(cell: Any) -> Any:
    """An apostrophe makes a spreadsheet show text that it would otherwise run."""
    if isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r", "\n"))):
        return "'" + cell
    return cell


@contextmanager
def _delimited(file: IO[bytes], names: list[str], extension: str) -> Iterator[Callable[[list[dict[str, Any]]], None]]:
    separator = "\t" if extension == ".tsv" else ","

    def write(rows: list[dict[str, Any]]) -> None:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerows(map(_inert, map(row.get, names)) for row in rows)
        file.write(text.getvalue().encode(errors="replace"))

    file.write(separator.join(names).encode() + b"\n")
    yield write


@contextmanager
def _parquet(file: IO[bytes], columns: dict[str, str]) -> Iterator[Callable[[list[dict[str, Any]]], None]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema(columns.items())
    group: list[Any] = []

    def flush() -> None:
        writer.write_table(pa.Table.from_batches(group, schema))
        group.clear()

    def write(rows: list[dict[str, Any]]) -> None:
        group.append(pa.RecordBatch.from_pylist(rows, schema))
        if sum(map(len, group)) >= _ROWS_A_GROUP:
            flush()

    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        yield write
        flush()
