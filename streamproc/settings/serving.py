"""The settings of whatever listens on a port, and of what reads the workers' output."""

from dataclasses import dataclass

from streamproc.events.times import HOUR
from streamproc.settings.values import duration, matching, setting, whole_number

_token = matching(r"[!-~]{16,512}", "16 to 512 ASCII characters with no spaces, as from `openssl rand -hex 24`")
_hosts = matching(r"[\w.:\[\]-]+(,[\w.:\[\]-]+)*", "HOST or HOST:PORT as browsers give it, with commas between")
_item_url = matching(r"https?://[^\s/{}]+/\S*\{item\}\S*", "a web address with {item} after its host")
_server = matching(r"https?://[^\s/?#@]+(/[^\s?#]*)?", "a web address, such as http://127.0.0.1:8080")
_table = matching(r"[a-z_][a-z0-9_]{0,47}", "up to 48 small letters, digits and underscores")


@dataclass(frozen=True)
class Serving:
    """Where the dashboard and the HTTP API listen, and whom they let in."""

    host: str = setting("127.0.0.1", matching(r"\S+", "an address"), "any address but loopback needs a token")
    port: int = setting(8080, whole_number(0, 65535), "the port to listen on")
    token: str | None = setting(
        None, _token, "lets its bearer read and send events; best given in the environment", secret=True
    )
    read_token: str | None = setting(None, _token, "lets its bearer only read", secret=True)
    allowed_hosts: str | None = setting(None, _hosts, "the public names of a proxy in front of this server")
    max_connections: int = setting(
        2048, whole_number(4, 10**6), "open connections; three quarters may be event streams"
    )
    max_items: int = setting(
        200_000, whole_number(1, 10**8), "open items whose predictions are kept, and ended items whose scores are"
    )
    half_life: int = setting(12 * HOUR, duration, "the age at which an item counts half in a feed sorted by `hot`")
    item_url: str | None = setting(None, _item_url, "links items to your site, as in https://example.com/p/{item}")


@dataclass(frozen=True)
class Monitoring:
    """Where a worker or a sink serves /healthz, /readyz and /metrics."""

    port: int | None = setting(None, whole_number(1, 65535), "serve /healthz, /readyz and /metrics on this port")
    host: str = setting("127.0.0.1", str, "the address to listen on")


@dataclass(frozen=True)
class Calling:
    """Where the Python client finds `streamproc serve`."""

    server: str = setting("http://127.0.0.1:8080", _server, "the address of the HTTP API")
    token: str | None = setting(None, _token, "either of the server's tokens", secret=True)


@dataclass(frozen=True)
class Sinking:
    """Where a sink writes."""

    database: str | None = setting(None, str, "the database's URL; best given in the environment", secret=True)
    table: str = setting("streamproc_scores", _table, "the table to keep")
