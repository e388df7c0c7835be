"""`streamproc sink` for a Deployment: launching and killing it, and reading its table back."""

from sqlalchemy import NullPool, create_engine, inspect, make_url, select

from streamproc.sink.dialects import DIALECTS
from streamproc.sink.schema import scores_table
from tests.integration.deployment import Worker


def engine_of(url):
    url = make_url(url)
    return create_engine(url.set(drivername=DIALECTS[url.get_backend_name()].driver), poolclass=NullPool)


class Sink:
    """Keeps a table of the site's own in the database at `url`. Leaving its `with` block kills the process."""

    def __init__(self, site, url, table=None):
        self.site, self.url, self.table = site, url, table or site.name.replace("-", "_")
        self.engine, self.launched = engine_of(url), []

    @property
    def process(self):
        """The latest process, with the methods of a Worker."""
        return self.launched[-1]

    def launch(self):
        """Start a process, without waiting for it."""
        command = [*self.site.program, "sink", self.url, "--table", self.table]
        log = self.site.folder / f"sink-{self.table}-{len(self.launched)}.log"
        self.launched.append(Worker(command, self.site.environment(), log))
        return self

    def start(self):
        """Start a process, and wait until it has written all that the topic held."""
        self.launch().wait(lambda: self.process.ready, "the sink to be ready")
        return self

    def kill(self):
        self.process.kill()

    def wait(self, condition, what):
        """Poll until `condition` gives a true value. Fails if the process ends meanwhile."""

        def check():
            assert self.process.running, f"The sink ended:\n{self.process.log[-3000:]}"
            return condition()

        return self.site.wait(check, what)

    def rows(self):
        """Each row as a dictionary, by signal and item."""
        with self.engine.connect() as connection:
            if not inspect(connection).has_table(self.table):
                return {}
            found = connection.execute(select(scores_table(self.table))).mappings()
            return {(row["signal"], row["item"]): dict(row) for row in found}

    def drain(self):
        """Wait until every record now in the scores topic, or a newer one, is in the table. Gives the rows."""
        records = self.site.read("scores")

        def written():
            rows = self.rows()
            versions = {key: row["version"] for key, row in rows.items()}
            return all(versions.get((each["signal"], each["item"]), -1) >= each["version"] for each in records)

        self.wait(written, "the sink to write every record")
        return self.rows()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.launched:
            process.kill()
            print(f"--- a sink of {self.table}\n{process.log[-3000:]}")
