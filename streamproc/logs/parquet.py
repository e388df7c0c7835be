"""Parquet. A row's number stands for its line, and a nested field goes by its dotted path."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from streamproc.errors import StreamprocError
from streamproc.events.decode import Decoded
from streamproc.sources.columns import make_plan
from streamproc.sources.mapping import Mapper
from streamproc.sources.rows import SourceRows

MAGIC = b"PAR1"
_BATCH_ROWS = 1 << 15
_BATCH_BYTES = 8 << 20
_TEXTS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
_WARY_ROWS = 64  # read at once where the size of the text is not known beforehand


def read_parquet(
    blocks: Iterable[bytes], mapper: Mapper, now: int, advance: Callable[[int], None]
) -> Iterator[Decoded]:
    """The events of a Parquet file. Its index is at the end, so one that is piped or compressed is copied first."""
    path = Path(mapper.source.path)
    with ExitStack() as stack:
        file: Any = stack.enter_context(path.open("rb")) if path.is_file() else None
        in_place = file is not None and file.read(len(MAGIC)) == MAGIC
        if not in_place:
            file = stack.enter_context(tempfile.TemporaryFile())
            file.writelines(blocks)
        try:
            parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            names = _flat(parquet.schema_arrow.empty_table()).column_names
            plan = make_plan(names, mapper.source)
            mapper.findings.note(names, dict(plan.columns))
            used = list(dict.fromkeys(name for _, parts in plan.columns for name in parts))
            first, size = 1, path.stat().st_size if in_place else 0
            for batch in _batches(file, parquet.metadata, used):
                yield mapper.decode(_table(batch, first), plan, now)
                first += len(batch)
                advance(size * len(batch) // parquet.metadata.num_rows)
        except (pa.ArrowException, OSError) as error:
            raise StreamprocError(f"the file is damaged or cut short ({error}). Copy or export it again") from None


def _batches(file: Any, metadata: Any, used: list[str]) -> Iterator[Any]:
    """Flat tables of these columns, of bounded size once decoded: a small file may repeat a long text many times."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [(group.column(at), group.num_rows) for group in groups for at in range(group.num_columns)]
    texts = [
        (chunk, rows) for chunk, rows in chunks if chunk.physical_type == "BYTE_ARRAY" and chunk.path_in_schema in used
    ]
    by_prefix = {chunk.path_in_schema for chunk, _ in texts if any("DELTA" in name for name in chunk.encodings)}
    coded = {chunk.path_in_schema for chunk, _ in texts if chunk.has_dictionary_page} - by_prefix
    widest = max((chunk.total_uncompressed_size // max(rows, 1) for chunk, rows in texts), default=0)
    rows = min(_WARY_ROWS if by_prefix else _BATCH_ROWS, _BATCH_BYTES // (widest + 1) + 1)
    parquet = pq.ParquetFile(
        file, metadata=metadata, read_dictionary=list(coded), buffer_size=1 << 20, pre_buffer=False
    )
    held, size = list[Any](), 0
    for batch in parquet.iter_batches(rows, columns=used, use_threads=False):
        held.append(batch)
        size += batch.nbytes
        if size >= _BATCH_BYTES or len(held) * rows >= _BATCH_ROWS:
            yield from _slices(pa.Table.from_batches(held))
            held, size = [], 0
    if held:
        yield from _slices(pa.Table.from_batches(held))


def _slices(table: Any) -> Iterator[Any]:
    table.validate(full=True)
    table, sizes = _flat(table), np.zeros(len(table), np.int64)
    for column in table.columns:
        if pa.types.is_dictionary(column.type) and column.type.value_type in _TEXTS:
            lengths = [pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks]
            sizes += pa.chunked_array(lengths).fill_null(0).to_numpy()
    cuts = np.unique(sizes.cumsum() // _BATCH_BYTES, return_index=True)[1].tolist()
    for start, end in pairwise([*cuts, len(table)]):
        yield table.slice(start, end - start)


def _flat(table: Any) -> Any:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _table(rows: Any, first: int) -> SourceRows:
    def raw(at: int) -> bytes:
        return msgspec.json.encode({name: _shown(rows[name][at]) for name in rows.column_names}, enc_hook=str)

    def column(name: str) -> Any:
        cells = rows[name]
        return (cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells).combine_chunks()

    return SourceRows(np.arange(first, first + len(rows)), column, raw)


def _shown(cell: Any) -> Any:
    """A time is shown by Arrow, since Python's own types cannot hold every one."""
    return (cell.cast(pa.string()) if pa.types.is_temporal(cell.type) else cell).as_py()
