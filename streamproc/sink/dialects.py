"""What differs between PostgreSQL, MySQL and SQLite: the driver, and how a row is replaced only by a newer one."""

import logging
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import msgspec
from sqlalchemy import Connection, Table, Text, bindparam, case, cast, column, func, select
from sqlalchemy.dialects import mysql, postgresql, sqlite

from streamproc.sink.schema import Row

_log = logging.getLogger(__name__)


class Dialect(ABC):
    """Writes to one table. `timeouts` keep the driver from waiting for ever on a server that has gone silent."""

    driver: ClassVar[str]
    timeouts: ClassVar[dict[str, int]]

    def __init__(self, table: Table) -> None:
        self._table = table
        self._changing = [each.name for each in table.columns if not each.primary_key]
        self._statement = self._upsert()

    def write(self, connection: Connection, rows: list[Row]) -> None:
        """Add these rows, which have different keys. Each replaces a stored one only if its version is higher."""
        connection.execute(self._statement, rows)

    @abstractmethod
    def _upsert(self) -> Any: ...

    def _unless_older(self, insert: Any) -> Any:
        return insert.on_conflict_do_update(
            index_elements=list(self._table.primary_key),
            set_={name: insert.excluded[name] for name in self._changing},
            where=insert.excluded.version > self._table.c.version,
        )


class SQLite(Dialect):
    driver = "sqlite+pysqlite"
    timeouts: ClassVar = {"timeout": 10}

    def _upsert(self) -> Any:
        return self._unless_older(sqlite.insert(self._table))


class PostgreSQL(Dialect):
    """Sends a batch as one JSON array, which costs the driver far less than a parameter for each value."""

    driver = "postgresql+psycopg"
    timeouts: ClassVar = {"connect_timeout": 10, "keepalives_idle": 10, "tcp_user_timeout": 30_000}

    def _upsert(self) -> Any:
        columns = [column(each.name, each.type) for each in self._table.columns]
        array = cast(bindparam("rows", type_=Text), postgresql.JSON)
        given = func.json_to_recordset(array).table_valued(*columns).render_derived(with_types=True)
        return self._unless_older(postgresql.insert(self._table).from_select(self._table.columns.keys(), select(given)))

    def write(self, connection: Connection, rows: list[Row]) -> None:
        array = msgspec.json.encode(rows)
        if rb"\u0000" in array:  # PostgreSQL's text cannot hold this character
            if unstorable := [row["item"] for row in rows if "\0" in row["item"]]:
                _log.warning("PostgreSQL cannot hold an id with a NUL character, so %r has no row.", unstorable[0])
            array = msgspec.json.encode([_without_nul(row) for row in rows if "\0" not in row["item"]])
        connection.execute(self._statement, {"rows": array.decode()})


def _without_nul(row: Row) -> Row:
    return {name: value.replace("\0", "\ufffd") if isinstance(value, str) else value for name, value in row.items()}


class MySQL(Dialect):
    driver = "mysql+pymysql"
    timeouts: ClassVar = {"connect_timeout": 10, "read_timeout": 60, "write_timeout": 60}

    def _upsert(self) -> Any:
        insert, stored = mysql.insert(self._table), self._table.c
        newer = insert.inserted.version > stored.version
        # Each assignment sees those before it, so the version goes last.
        order = sorted(self._changing, key=lambda name: name == "version")
        return insert.on_duplicate_key_update(
            [(name, case((newer, insert.inserted[name]), else_=stored[name])) for name in order]
        )


DIALECTS: dict[str, type[Dialect]] = {
    "postgresql": PostgreSQL,
    "postgres": PostgreSQL,
    "mysql": MySQL,
    "sqlite": SQLite,
}
