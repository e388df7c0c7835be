"""The site's database. Rows, and the Kafka offsets that they came from, are written in one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, create_engine, delete, insert, inspect, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError

from streamproc.errors import UnreachableError, UsageError
from streamproc.events.records import Score
from streamproc.kafka.bookmarks import Place, Places
from streamproc.sink.dialects import DIALECTS
from streamproc.sink.schema import offsets_table, row_of, scores_table

_FORMS = "postgresql://USER:PASSWORD@HOST/DATABASE, mysql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE"


class Database:
    """One table of scores, fed from one topic. Calls block, and any failure of the database is an UnreachableError."""

    def __init__(self, address: str, table: str, topic: str) -> None:
        try:
            url = make_url(address)
            dialect = DIALECTS[url.get_backend_name()]
        except (ArgumentError, ValueError, KeyError):
            raise UsageError(f"the database's URL must be {_FORMS}") from None
        if "@" in (url.host or ""):
            raise UsageError("the database's URL has more than one @. Write an @ in its password as %40")
        if url.get_backend_name() == "sqlite" and (url.host or url.database in (None, "", ":memory:")):
            raise UsageError("a SQLite URL must name a file, as in sqlite:///site.db or sqlite:////var/lib/site.db")
        self.name = url.set(query={}).render_as_string(hide_password=True)
        self._scores, self._offsets, self._topic = scores_table(table), offsets_table(table), topic
        self._dialect = dialect(self._scores)
        timeouts = {name: value for name, value in dialect.timeouts.items() if name not in url.query}
        self._engine = create_engine(url.set(drivername=dialect.driver), connect_args=timeouts)

    def prepare(self) -> Places:
        """Create what is missing, and say how far the topic has been written. An empty table starts afresh."""
        scores, offsets = self._scores, self._offsets
        with self._transaction() as connection:
            for table in (scores, offsets):
                table.create(connection, checkfirst=True)
                present = {column["name"] for column in inspect(connection).get_columns(table.name)}
                if missing := [name for name in table.columns.keys() if name not in present]:  # noqa: SIM118
                    raise UsageError(
                        f"the table {table.name} has no column `{missing[0]}`, so it is not the sink's. "
                        "Name another with --table"
                    )
                for index in table.indexes:  # in MySQL, a kill can come between a table and its indexes
                    index.create(connection, checkfirst=True)
            if self._is_empty(connection):
                connection.execute(delete(offsets))
            stored = connection.execute(select(offsets).where(offsets.c.topic == self._topic))
            return {row.partition: Place(row.offset, row.timestamp) for row in stored}

    def write(self, scores: list[Score], places: Places) -> None:
        """Store the newest of each item's records, unless its row is newer, and note how far the topic was read."""
        newest = {(score.signal, score.item): score for score in sorted(scores, key=lambda score: score.version)}
        offsets = [{"topic": self._topic, "partition": number, **place._asdict()} for number, place in places.items()]
        with self._transaction() as connection:
            # Rows are locked in the order of their keys, so that two sinks cannot wait for each other.
            self._dialect.write(connection, [row_of(newest[key]) for key in sorted(newest)])
            connection.execute(delete(self._offsets).where(self._offsets.c.topic == self._topic))
            connection.execute(insert(self._offsets), offsets)

    def check(self) -> None:
        """Make sure that the table can still be read."""
        with self._transaction() as connection:
            self._is_empty(connection)

    def _is_empty(self, connection: Connection) -> bool:
        return connection.execute(select(self._scores.c.version).limit(1)).first() is None

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except DBAPIError as error:
            self._engine.dispose()
            cause = str(error.orig).strip().partition("\n")[0].rstrip(".")
            remedy = "Check that it is running, its URL, and the user's right to create and write tables"
            raise UnreachableError(f"The database {self.name} cannot be used ({cause}). {remedy}") from None
