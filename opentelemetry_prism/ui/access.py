"""Who may ask, and what a browser may do with the answer."""

import hmac
import ipaddress
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# A proxy on this machine makes anyone's request look local.
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")
_WRONG_HOST = "The Host header names neither localhost nor an allowed host."
_OPEN_URL = "Open the URL that was printed with it."
_GIVE_TOKEN = "Open the panel's address with #token= and the token that create_app() was given."
_SET_TOKEN = "This panel has none: pass token= to create_app()."


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host or "")
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback
    return host == "localhost"


class Access:
    """An `exposed` server listens beyond loopback: any name may reach it, but only with the token.

    A `mounted` panel has printed no URL, so its `remedy` says how else to give the token.
    """

    def __init__(
        self,
        token: str | None,
        allowed_hosts: Iterable[str] = (),
        *,
        exposed: bool = False,
        mounted: bool = False,
    ) -> None:
        self.remedy = (_GIVE_TOKEN if token else _SET_TOKEN) if mounted else None
        self._token, self._exposed = token, exposed
        self._hosts = {host.lower() for host in allowed_hosts}

    def check_host(self, request: Request) -> None:
        """A page elsewhere can point its own name at this machine."""
        if not self._exposed and not self._is_our_name(request.headers.get("host", "")):
            raise HTTPException(403, _WRONG_HOST)

    def check(self, request: Request, *, content: bool = False) -> None:
        """Raises the HTTP error for a request that may not have this data."""
        self.check_host(request)
        local = not self._exposed and request.client is not None and is_loopback(request.client.host)
        proxied = any(name in request.headers for name in _PROXY_HEADERS)
        if (content or proxied or not local) and not self._has_token(request):
            raise HTTPException(401, f"This needs the panel's token. {self.remedy or _OPEN_URL}")

    def _has_token(self, request: Request) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        given = bearer if scheme.lower() == "bearer" else request.query_params.get("token", "")
        return bool(self._token) and hmac.compare_digest(given.encode(), (self._token or "").encode())

    def _is_our_name(self, header: str) -> bool:
        with suppress(ValueError):
            host = urlsplit(f"//{header}").hostname
            return "@" not in header and (is_loopback(host) or host in self._hosts)
        return False


class ReadOnly:
    """Refuses all but GET and HEAD, and puts the security headers on every answer."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        if scope["type"] == "http" and scope["method"] not in ("GET", "HEAD"):
            app = JSONResponse({"error": "The panel only reads."}, 405, {"Allow": "GET, HEAD"})
        await app(scope, receive, send_with_headers)
