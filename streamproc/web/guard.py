"""Who may ask what. A page on another origin can neither write nor read, with or without a token."""

import base64
import binascii
import hmac
import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit

from aiohttp import web

from streamproc.errors import UsageError
from streamproc.settings import Serving

PROBES = ("/healthz", "/readyz")
HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
PAGE_HEADERS = HEADERS | {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
}


class RequestError(Exception):
    """A request that gets this status and message in place of an answer."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers or {}


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    """Whether this name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@lru_cache(maxsize=64)
def _hostname(authority: str) -> str:
    try:
        return "" if "@" in authority else urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""


class Guard:
    """Checks each request's host, origin and token. Refuses settings that would leave the server open."""

    def __init__(self, serving: Serving) -> None:
        if serving.token and serving.token == serving.read_token:
            raise UsageError(
                "--read-token equals --token, so it would let its bearer write. Give two different tokens."
            )
        tokens = {serving.read_token: False, serving.token: True}
        self._may_write = {token.encode(): writes for token, writes in tokens.items() if token}
        self._proxied = frozenset(serving.allowed_hosts.lower().split(",") if serving.allowed_hosts else ())
        if not self._may_write and not is_loopback(serving.host):
            raise UsageError(
                f"--host {serving.host} lets other machines in, so it needs a token. "
                "Set STREAMPROC_TOKEN to 16 or more random characters, as from `openssl rand -hex 24`."
            )

    def check(self, request: web.Request, privileged: bool) -> None:
        """Raise a RequestError unless the request may be answered. For a `privileged` route, it needs --token."""
        if request.path in PROBES:
            return
        headers = request.headers
        host, origin = headers.get("Host", "").lower(), headers.get("Origin")
        # A name that another site points at this machine gets that site no token, so a token makes any name safe.
        if not self._may_write and host not in self._proxied and not is_loopback(_hostname(host)):
            raise RequestError(403, "This host name is not allowed. Use localhost, or name it in --allowed-hosts.")
        foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        followed_link = foreign and request.path == "/" and headers.get("Sec-Fetch-Dest") == "document"
        if origin is not None and origin.lower().partition("://")[2] not in (host, *self._proxied):
            foreign, followed_link = True, False
        if foreign and not followed_link:
            raise RequestError(403, "Pages on other origins may not use this server. Call it from your app server.")
        if self._may_write:
            self._check_token(request, privileged)

    def _check_token(self, request: web.Request, privileged: bool) -> None:
        given = _token(request.headers.get("Authorization", ""))
        rights = [writes for token, writes in self._may_write.items() if hmac.compare_digest(token, given)]
        if not rights:
            raise RequestError(
                401,
                "Give the token as `Authorization: Bearer TOKEN`, or in a browser as the password of any user name.",
                {"WWW-Authenticate": 'Basic realm="streamproc: any user name, and the token as password"'},
            )
        if privileged and not rights[0]:
            raise RequestError(403, "This token may only read lists and items. Use the one set by --token.")


def _token(authorization: str) -> bytes:
    scheme, _, credentials = authorization.encode(errors="replace").partition(b" ")
    if scheme.lower() == b"basic":
        try:
            return base64.b64decode(credentials).partition(b":")[2]
        except binascii.Error:
            return b""
    return credentials.strip() if scheme.lower() == b"bearer" else b""
