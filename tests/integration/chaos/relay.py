"""A relay on loopback in front of a test's own Redis, which can lose the reply to a commit."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, port):
        self._target, self._listener = ("127.0.0.1", port), socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        self.losing = threading.Event()  # set it to lose one reply; it is clear again once that has happened
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, client):
        doomed = threading.Event()

        def requests(chunk):
            if self.losing.is_set() and b"XADD" in chunk:
                self.losing.clear()
                doomed.set()
            return True

        with client, suppress(OSError), socket.create_connection(self._target) as server:
            threading.Thread(target=_pump, args=(client, server, requests), daemon=True).start()
            _pump(server, client, lambda _: not doomed.is_set())


def _pump(source, sink, passes):
    with suppress(OSError):
        while (chunk := source.recv(1 << 16)) and passes(chunk):
            sink.sendall(chunk)
    for end in (source, sink):
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
