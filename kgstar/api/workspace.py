"""The entry point of the Python API."""

from collections.abc import Callable, Iterable

from kgstar.api.querying import TIMEOUT, Querying, check_limits
from kgstar.api.reviewing import Reviewing
lazy from kgstar.web.server import run
lazy from kgstar.web.settings import Settings

HOST, PORT = "127.0.0.1", 8642


class Workspace(Reviewing, Querying):
    """One folder that holds a graph, its models and its proposals. Each method is the command of the same name."""

    def serve(
        self,
        host: str = HOST,
        port: int = PORT,
        *,
        token: str | None = None,
        allow_host: str | Iterable[str] = (),
        reviewer: str | None = None,
        assume: float | None = None,
        timeout: float = TIMEOUT,
        model: str | None = None,
        device: str | None = None,
        ready: Callable[[str], object] = print,
    ) -> None:
        """Run the review page, the SPARQL endpoint and the JSON API until Ctrl-C. `ready` gets the page's address.

        Anywhere but on loopback, every request needs the `token`. If none is given, one is made.
        """
        check_limits(assume, timeout)
        self._given_stage()

        hosts = [allow_host] if isinstance(allow_host, str) else list(allow_host)
        run(self, host, port, token, hosts, Settings(reviewer, assume, timeout, model, device), ready)
