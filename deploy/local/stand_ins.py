"""Small HTTP servers on loopback, for services whose real servers are in no registry that we install from."""

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from deploy.local.server import HOST


@contextmanager
def serving(handler: type[BaseHTTPRequestHandler]) -> Iterator[str]:
    """Gives the URL of a server that answers with this handler."""
    with ThreadingHTTPServer((HOST, 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}"
        finally:
            server.shutdown()


def schema_registry(
    answers: Mapping[str, Mapping[str, object]], login: str | None = None
) -> AbstractContextManager[str]:
    """Gives the URL of a registry with these answers, by path and query. One with an `error_code` is a failure.

    `login` is the Authorization header that it demands.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            answer = answers.get(self.path, {"error_code": 40403, "message": "Schema not found"})
            if self.headers["Authorization"] != login:
                answer = {"error_code": 401, "message": "Unauthorized"}
            self.send_response(int(str(answer.get("error_code", 200))[:3]))
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *_: object) -> None:
            pass

    return serving(Handler)
