"""Parquet. A row's number stands for its line, and a nested field goes by its dotted path."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from streamproc.errors import StreamprocError
from streamproc.events.decode import Decoded
from streamproc.sources.columns import make_plan
from streamproc.sources.mapping import Mapper, SourceRows

MAGIC = b"PAR1"
_BATCH_ROWS = 1 << 15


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
            for batch in parquet.iter_batches(_BATCH_ROWS, columns=used, use_threads=False):
                batch.validate(full=True)
                yield mapper.decode(_table(_flat(pa.table(batch)), first), plan, now)
                first += len(batch)
                advance(size * len(batch) // parquet.metadata.num_rows)
        except (pa.ArrowException, OSError) as error:
            raise StreamprocError(f"the file is damaged or cut short ({error}). Copy or export it again") from None


def _flat(table: Any) -> Any:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _table(rows: Any, first: int) -> SourceRows:
    def raw(at: int) -> bytes:
        return msgspec.json.encode({name: _shown(rows[name][at]) for name in rows.column_names}, enc_hook=str)

    return SourceRows(np.arange(first, first + len(rows)), lambda name: rows[name].combine_chunks(), raw)


def _shown(cell: Any) -> Any:
    """A time is shown by Arrow, since Python's own types cannot hold every one."""
    return (cell.cast(pa.string()) if pa.types.is_temporal(cell.type) else cell).as_py()
