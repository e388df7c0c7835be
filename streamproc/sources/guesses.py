"""Checking a column that was chosen by its name alone against what its cells hold."""

import pyarrow.compute as pc

from streamproc.errors import ColumnDoubt, UsageError
from streamproc.sources.cells import Texts
from streamproc.sources.columns import plain_name

_SAMPLE = 1000


def require_ids(column: str, cells: Texts) -> None:
    """Raise UsageError if a column such as `comment`, taken for the item's, holds what voters wrote.

    A title may serve as an id, but then it repeats from vote to vote.
    """
    name = plain_name(column)
    if name.endswith("id") or name == "item":
        return
    texts = [text for text in pc.utf8_trim_whitespace(cells[:_SAMPLE]).to_pylist() if text]
    is_prose = 2 * sum(" " in text for text in texts) > len(texts)
    is_patchy = 2 * len(texts) < min(len(cells), _SAMPLE)
    if is_prose and (name == "comment" or is_patchy or 2 * len(set(texts)) > len(texts) > 2):
        remedy = "Name the item's column with --map item=COLUMN"
        raise UsageError(ColumnDoubt(f"`{column}` holds prose, such as `{texts[0][:60]}`, and not ids. {remedy}"))
