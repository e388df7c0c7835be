"""The sink's two tables, and the row that a score record becomes."""

import re
from typing import Any

import msgspec
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, MetaData, String, Table, Text

from streamproc.events.records import Score
from streamproc.events.types import MAX_ID_BYTES

Row = dict[str, Any]

_NUMBERED = re.compile(r"(.*[^0-9]|)(0|[1-9][0-9]{0,18})", re.DOTALL)
# MySQL would otherwise take `a`, `A` and `a ` for one id.
_EXACT: dict[str, Any] = {"mysql_collate": "utf8mb4_0900_bin"}


def scores_table(name: str) -> Table:
    """One row for each signal and item. The columns are a score record's fields, and its id split in two."""
    an_id, a_word, any_json = String(MAX_ID_BYTES), String(32), JSON(none_as_null=True)
    return Table(
        name,
        MetaData(),
        Column("signal", a_word, primary_key=True),
        Column("item", an_id, primary_key=True),
        Column("prefix", an_id),
        Column("number", BigInteger),
        Column("venue", an_id),
        Column("category", an_id),
        Column("private", Boolean, nullable=False),
        Column("headline", Text),
        *(Column(field, BigInteger, nullable=False) for field in ("opened", "ts", "version")),
        Column("state", a_word, nullable=False),
        Column("unlisted", a_word),
        *(Column(field, BigInteger) for field in ("up", "down", "likes")),
        *(Column(field, Double) for field in ("score", "p_popular", "expected_votes", "net", "rising")),
        *(Column(field, any_json) for field in ("interval", "reasons")),
        Index(f"{name}_by_number", "number", "prefix", "signal"),
        Index(f"{name}_by_score", "signal", "state", "score"),
        Index(f"{name}_by_age", "signal", "state", "opened"),
        Index(f"{name}_by_venue", "venue", "signal", "state"),
        **_EXACT,
    )


def offsets_table(name: str) -> Table:
    """How far each partition of the topic has been written to the table of this name."""
    return Table(
        f"{name}_offsets",
        MetaData(),
        Column("topic", String(255), primary_key=True),
        Column("partition", Integer, primary_key=True, autoincrement=False),
        Column("offset", BigInteger, nullable=False),
        Column("timestamp", BigInteger),
        **_EXACT,
    )


_COLUMNS = scores_table("any").columns.keys()


def row_of(score: Score) -> Row:
    """The record's values, with null in the columns that its signal lacks."""
    fields = msgspec.to_builtins(score)
    row = {column: fields.get(column) for column in _COLUMNS}
    if (split := _NUMBERED.fullmatch(score.item)) and (number := int(split[2])) < 2**63:
        row["prefix"], row["number"] = split[1], number
    return row
