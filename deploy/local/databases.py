"""PostgreSQL and MySQL, each with a log that change capture can follow."""

import os
import shutil
import signal
import subprocess
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path

import psycopg

from deploy.local.install import require
from deploy.local.server import HOST, Server, free_port


class Postgres(Server):
    """A server whose database `postgres` is at `url`, with no password. `config` adds or replaces settings."""

    username = "postgres"
    user = None if os.geteuid() else "nobody"  # it refuses to run as root
    stop_signal, kill_signal = signal.SIGINT, signal.SIGQUIT  # SIGKILL would leave its children running

    def __init__(self, folder: Path, *, config: Mapping[str, object] | None = None) -> None:
        super().__init__(folder)
        self.port = free_port()
        self.url = self.url_of("postgres")
        self._data = self.folder / "data"
        if self.user:  # who may have no way into `folder`
            self._data = Path(tempfile.mkdtemp(prefix="streamproc-postgres-"))
            shutil.chown(self._data, self.user)
            weakref.finalize(self, shutil.rmtree, self._data, ignore_errors=True)
        self._config = {"listen_addresses": HOST, "port": self.port, "unix_socket_directories": ""}
        self._config |= {"wal_level": "logical", "fsync": "off", "timezone": "UTC", **(config or {})}

    def url_of(self, database: str) -> str:
        """The URL of another of its databases."""
        return f"postgresql://{self.username}@{HOST}:{self.port}/{database}"

    def create_database(self, name: str) -> str:
        """Makes an empty database, and gives its URL."""
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(psycopg.sql.SQL("CREATE DATABASE {}").format(psycopg.sql.Identifier(name)))
        return self.url_of(name)

    @staticmethod
    def program(name: str) -> str:
        """The path of a program that comes with the server, such as psql."""
        return str(Path(require("postgres")).resolve().with_name(name))

    def command(self) -> list[str]:
        if not (self._data / "PG_VERSION").exists():
            options = ["--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync", f"--username={self.username}"]
            with self.log.open("ab") as log:
                initdb = [self.program("initdb"), *options, str(self._data)]
                subprocess.run(initdb, cwd="/", user=self.user, stdout=log, stderr=log, check=True)
        settings = [f"--{name}={value}" for name, value in self._config.items()]
        return [self.program("postgres"), "-D", str(self._data), *settings]

    def ready(self) -> bool:
        try:
            psycopg.connect(self.url, connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True


class MySQL(Server):
    """A server whose database `site` is at `url`, with no password."""

    username = "root"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.port = free_port()
        self.url = f"mysql://{self.username}@{HOST}:{self.port}/site"

    def command(self) -> list[str]:
        data, first = self.folder / "data", self.folder / "first.sql"
        server = [require("mysqld"), "--no-defaults", f"--datadir={data}", *([] if os.geteuid() else ["--user=root"])]
        server += ["--innodb-redo-log-capacity=8M", "--performance-schema=OFF"]
        if not data.exists():
            with self.log.open("ab") as log:
                subprocess.run([*server, "--initialize-insecure"], stdout=log, stderr=log, check=True)
        first.write_text("CREATE DATABASE IF NOT EXISTS site;\n")
        listening = [f"--bind-address={HOST}", f"--port={self.port}", "--socket=mysql.sock", "--mysqlx=OFF"]
        return [*server, *listening, f"--init-file={first}", "--sync-binlog=0", "--innodb-flush-log-at-trx-commit=2"]

    def ready(self) -> bool:
        import pymysql  # type: ignore[import-untyped]

        try:
            pymysql.connect(host=HOST, port=self.port, user=self.username, database="site", read_timeout=5).close()
        except pymysql.OperationalError:
            return False
        return True
