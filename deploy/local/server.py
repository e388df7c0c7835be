"""One server process that can be started, stopped, killed and started again on the same port and data."""

import atexit
import random
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

HOST = "127.0.0.1"

# These lie below Linux's ephemeral range, so no outgoing connection takes the port of a server that is restarting.
_untried_ports = random.SystemRandom().sample(range(12000, 32000), 20000)


def free_port(preferred: int | None = None) -> int:
    """A loopback port that nothing holds: `preferred`, or else one that this process has not been given before."""
    port = preferred or _untried_ports.pop()
    with suppress(OSError), socket.socket() as probe:
        probe.bind((HOST, port))
        return port
    return free_port()


def wait_until(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    """Polls until `condition` is true. Raises TimeoutError, naming `what`, after `seconds`."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds:g} s for {what}.")
        time.sleep(0.05)


class Server(ABC):
    """A process whose data and `log` are in `folder`. It ends with its `with` block, or when Python exits.

    Set `shielded` before starting it to keep the terminal's Ctrl-C from reaching it ahead of its clients.
    """

    shielded = False
    user: str | None = None  # whom it runs as, if not the caller
    stop_signal, kill_signal = signal.SIGTERM, signal.SIGKILL

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder.resolve()
        self.log = self.folder / "server.log"
        self._process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def command(self) -> list[str]:
        """Prepares the folder, and gives the command line that runs the server."""

    @abstractmethod
    def ready(self) -> bool:
        """Whether the server answers requests."""

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self) -> int:
        if self._process is None:
            raise RuntimeError(f"{type(self).__name__} has not been started.")
        return self._process.pid

    def start(self) -> Self:
        """Starts the server unless it is running, and returns once it answers."""
        if not self.running:
            with self.log.open("ab") as log:
                self._process = subprocess.Popen(
                    self.command(),
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=self.shielded,
                    user=self.user,
                )
            atexit.register(self._process.send_signal, self.kill_signal)
        wait_until(lambda: not self.running or self.ready(), f"{type(self).__name__} to start (see {self.log})")
        self.check()
        return self

    def check(self) -> None:
        """Raises RuntimeError, with the end of the log, if the server has exited."""
        if not self.running:
            raise RuntimeError(f"{type(self).__name__} exited:\n{self.log.read_text(errors='replace')[-3000:]}")

    def stop(self) -> None:
        """Lets the server shut down cleanly."""
        self._end(self.stop_signal)

    def kill(self) -> None:
        """Ends the server as a crash would."""
        self._end(self.kill_signal)

    def restart(self) -> None:
        """Stops the server if it is running, and starts it on the same port and data."""
        self.stop()
        self.start()

    def _end(self, how: signal.Signals) -> None:
        if self._process is not None:
            self._process.send_signal(how)
            self._process.wait(120)

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_: object) -> None:
        self.kill()
