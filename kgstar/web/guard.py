"""Who may ask. Any page in a user's browser can send requests to loopback, so the address alone is no guard."""

import base64
import hashlib
import ipaddress
import re
import secrets
import socket
from collections.abc import Iterable
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kgstar.errors import KgstarError

SHORTEST_TOKEN = 16
_HOST = re.compile(r"(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d{1,5})?", re.ASCII)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Access:
    def __init__(self, host: str, address: str, token: str | None, names: Iterable[str]) -> None:
        """`address` is what `host` resolves to. A name is how a proxy opens loopback to others, so it needs a token."""
        self._names = {name.lower() for name in names}
        if bad := [name for name in self._names if not re.fullmatch(r"[\w.-]+", name, re.ASCII)]:
            raise KgstarError(f"{bad[0]!r} is not a host name. Give it without a scheme or a port.")
        if token is not None and not re.fullmatch(rf"[\w.~-]{{{SHORTEST_TOKEN},}}", token, re.ASCII):
            raise KgstarError(f"A token needs at least {SHORTEST_TOKEN} letters, digits or . _ ~ -, and nothing else.")
        self._exposed = bool(self._names) or not ipaddress.ip_address(address).is_loopback
        self.token = token or (secrets.token_urlsafe(24) if self._exposed else None)
        self._names |= {"localhost", host.lower(), *([socket.gethostname().lower()] if self._exposed else [])}

    def knows(self, host: str) -> bool:
        """Another site can point a name of its own at this address, but it cannot do so with a number."""
        if not (found := _HOST.fullmatch(host.lower())):
            return False
        try:
            return ipaddress.ip_address(found["six"] or found["name"]).is_loopback or self._exposed
        except ValueError:
            return found["name"] in self._names

    def admits(self, offered: str) -> bool:
        return secrets.compare_digest(offered.encode(errors="replace"), (self.token or "").encode())


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._instead(Request(scope)) or self._app)(scope, receive, with_headers)

    def _instead(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if not self._access.knows(host):
            return PlainTextResponse("This server does not answer to that host name. See --allow-host.\n", 403)
        opens_page = request.method == "GET" and request.scope["path"] == "/"
        # An image or a link on another site sends no Origin.
        foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and not opens_page
        if foreign or (origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")):
            return PlainTextResponse("Requests from other sites are refused.\n", 403)
        if self._access.token is None:
            return None
        cookie = "kgstar-" + hashlib.sha256(host.encode()).hexdigest()[:8]  # cookies are shared among ports
        if opens_page and self._access.admits(request.query_params.get("token", "")):
            response = RedirectResponse("./", 303)
            response.set_cookie(cookie, self._access.token, httponly=True, secure=request.scope["scheme"] == "https")
            return response
        if any(map(self._access.admits, (_credential(request), request.cookies.get(cookie, "")))):
            return None
        message = (
            "This server needs its token: open the address that it printed, or send Authorization: Bearer TOKEN.\n"
        )
        return PlainTextResponse(message, 401, {"WWW-Authenticate": "Bearer"})


def _credential(request: Request) -> str:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":  # all that rdflib offers
        with suppress(ValueError):
            return base64.b64decode(given).decode().partition(":")[2]
    return given.strip() if scheme.lower() == "bearer" else ""
