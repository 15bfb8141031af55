"""Binds the address, and serves until Ctrl-C."""

import ipaddress
import mimetypes
import socket
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

import uvicorn

from kgstar import KgstarError, Workspace
from kgstar.sparql.runner import POOL
from kgstar.web.app import MOST_QUERIES, App
from kgstar.web.guard import Access, Guard
from kgstar.web.settings import Settings


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, started: Callable[[], object]) -> None:
        super().__init__(config)
        self._started = started

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._started()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """To drop the clients is to end their queries, which would otherwise hold up the exit."""
        for connection in list(self.server_state.connections):
            connection.transport.close()
        await super().shutdown(sockets)


def run(
    workspace: Workspace,
    host: str,
    port: int,
    token: str | None,
    names: Sequence[str],
    settings: Settings,
    ready: Callable[[str], object],
) -> None:
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text, which a browser will not run
    with _bound(host, port) as listener, closing(App(workspace, settings)) as app:
        address, port = listener.getsockname()[:2]
        access = Access(host, address, token, names)
        workspace.desk().view()
        shown = "localhost" if ipaddress.ip_address(address).is_unspecified else f"[{host}]" if ":" in host else host
        page = f"http://{shown}:{port}/" + (f"?token={access.token}" if access.token else "")
        config = uvicorn.Config(
            Guard(app.asgi, access), lifespan="off", ws="none", log_config=None, log_level="warning",
            server_header=False, timeout_graceful_shutdown=5,
        )  # fmt: skip
        spare, POOL.spare = POOL.spare, MOST_QUERIES
        try:
            with suppress(KeyboardInterrupt):
                _Server(config, lambda: ready(page)).run([listener])
        finally:
            POOL.spare = spare
            POOL.close()


def _bound(host: str, port: int) -> socket.socket:
    try:
        # The first family is IPv4 where a name has both, as `localhost` does.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda found: found[0])
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError, OverflowError) as error:
        raise KgstarError(f"Cannot listen on {host}, port {port}: {error}. Try another --port or --host.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
