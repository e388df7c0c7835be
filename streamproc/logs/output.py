"""Writing records as JSON Lines, CSV or Parquet. A file gets its name only once it is whole."""

import gzip
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeAlias

import msgspec

from streamproc.errors import StreamprocError, UsageError

Write: TypeAlias = Callable[[Iterable[Any]], None]
_RECORDS_A_WRITE = 1 << 14


def extension(path: str) -> str:
    """The extension that gives a file's format, in lower case: ".csv" for votes.CSV.gz."""
    return Path(path.lower().removesuffix(".gz").removesuffix(".zst")).suffix


def require_distinct(inputs: Iterable[str], outputs: Iterable[str | None]) -> None:
    """Raise UsageError if an output is also an input, or another output, under any name."""
    taken = {_identity(path, 0): "an input" for path in inputs}
    for path in filter(None, outputs):
        identity = _identity(path, 1)
        if identity in taken and path != os.devnull:
            raise UsageError(
                f"{'standard output' if path == '-' else path} is also {taken[identity]}. Name another file"
            )
        taken[identity] = "another output"


def _identity(path: str, descriptor: int) -> object:
    if path == "-" and not Path(f"/dev/fd/{descriptor}").is_file():
        return descriptor
    try:
        found = os.fstat(descriptor) if path == "-" else Path(path).stat()
    except OSError:
        return os.path.realpath(path)
    return found.st_dev, found.st_ino


@contextmanager
def open_output(path: str) -> Iterator[IO[bytes]]:
    """A binary file that appears at `path` if the block succeeds. "-" is standard output; .gz and .zst compress."""
    with ExitStack() as stack:
        file: Any = sys.stdout.buffer if path == "-" else stack.enter_context(_staged(Path(path)))
        if path.lower().endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0))
        elif path.lower().endswith(".zst"):
            import pyarrow as pa

            file = stack.enter_context(pa.CompressedOutputStream(file, "zstd"))
        yield file
        file.flush()


@contextmanager
def _staged(path: Path) -> Iterator[IO[bytes]]:
    # A pipe, a device or an inherited descriptor cannot be replaced.
    direct = (path.exists() and not path.is_file()) or path.match("/dev/std*") or path.match("/dev/fd/*")
    target = path.resolve()
    partial = path if direct else target.with_name(f".{target.name[:60]}.{os.urandom(4).hex()}.partial")
    try:
        file = partial.open("ab" if direct else "xb")
    except OSError as error:
        raise StreamprocError(f"cannot write {path}: {error.strerror}. Name a file in a writable folder") from None
    if direct:
        with file:
            yield file
        return
    try:
        with file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def open_records(path: str | None, record_type: Any) -> Iterator[Write]:
    """Give a function that writes records of this type, or union of types, in the format of the path's extension.

    With no path the function does nothing, and does not iterate over its argument.
    """
    if path is None:
        yield lambda records: None
        return
    with ExitStack() as stack:
        file = stack.enter_context(open_output(path))
        encoder = msgspec.json.Encoder()

        def write_lines(records: Sequence[Any]) -> None:
            file.write(encoder.encode_lines(records))

        write_some: Callable[[Sequence[Any]], None] = write_lines
        if extension(path) in (".csv", ".tsv", ".parquet"):
            from streamproc.logs.flat import open_table

            write_some = stack.enter_context(open_table(file, extension(path), record_type))

        def write(records: Iterable[Any]) -> None:
            rest = iter(records)
            while some := list(islice(rest, _RECORDS_A_WRITE)):
                write_some(some)

        yield write
