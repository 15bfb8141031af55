"""Which address does what, in which lane, and how a fault becomes a reply."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from kgstar import KgstarError, Workspace
from kgstar.sparql.runner import QueryStoppedError
from kgstar.web import api, endpoint
from kgstar.web.lanes import Lane, body_of
from kgstar.web.settings import Settings

MOST_QUERIES, MOST_WAITING = 32, 256
_STATIC = Path(__file__).with_name("static")


class App:
    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._answer = partial(endpoint.answer, workspace, settings)
        self._api = methods = api.Api(workspace, settings)
        self._queries = Lane("queries", MOST_QUERIES, MOST_QUERIES)
        self._pages = pages = Lane("requests", 4, MOST_WAITING)
        self._model = model = Lane("questions", 1, MOST_WAITING)  # the kernels are not safe to share among threads
        routes = [
            Route("/", lambda _: FileResponse(_STATIC / "index.html")),
            Mount("/static", StaticFiles(directory=_STATIC)),
            Route("/sparql", self._sparql, methods=["GET", "POST"]),
            Route("/api/query", self._query, methods=["POST"]),
            Route("/api/explain", self._explain, methods=["POST"]),
            _route("GET", pages, methods.state, api.Nothing),
            _route("GET", pages, methods.proposals, api.Wanted),
            _route("GET", pages, methods.order, api.Wanted),
            _route("GET", pages, methods.rows, api.Rows),
            _route("GET", pages, methods.proposal, api.Rows),
            _route("GET", pages, methods.entity, api.Entity),
            _route("GET", pages, methods.plots, api.Nothing),
            _route("GET", pages, methods.example, api.Nothing),
            _route("POST", pages, methods.decide, api.Verdict),
            _route("POST", pages, methods.undo, api.Undo),
            _route("POST", model, methods.predict, api.Question),
            _route("POST", model, methods.region, api.Question),
        ]
        faults = (KgstarError, HTTPException, ClientDisconnect)
        self.asgi = Starlette(routes=routes, exception_handlers=dict.fromkeys(faults, _refusal))

    def close(self) -> None:
        for lane in (self._queries, self._pages, self._model):
            lane.close()

    async def _sparql(self, request: Request) -> Response:
        return await self._queries.run(request, partial(self._answer, request, await body_of(request)))

    async def _query(self, request: Request) -> Response:
        return _json(await self._queries.run(request, partial(self._api.query, await _read(request, api.Query))))

    async def _explain(self, request: Request) -> Response:
        statement = await _read(request, api.Statement)
        stored = await self._pages.run(request, lambda _: self._api.stored_explanation(statement))
        return _json(stored or await self._model.run(request, lambda _: self._api.explain(statement)))


def _route[Sent](verb: str, lane: Lane, method: Callable[[Sent], api.Json], kind: type[Sent]) -> Route:
    async def respond(request: Request) -> Response:
        sent = await _read(request, kind)
        return await lane.run(request, lambda _: _json(method(sent)))

    return Route(f"/api/{method.__name__}", respond, methods=[verb])


async def _read[Sent](request: Request, kind: type[Sent]) -> Sent:
    """A browser lets no other site send JSON unasked, so its type is one more guard."""
    body = await body_of(request)
    try:
        if request.method != "POST":
            return msgspec.convert(dict(request.query_params), kind, strict=False)
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise KgstarError(f"Cannot read the request: {error}") from error


def _json(content: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


async def _refusal(request: Request, error: Exception) -> Response:
    status, message, headers = 504 if isinstance(error, QueryStoppedError) else 400, str(error), None
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    as_json = request.scope["path"].startswith("/api/")
    response = _json({"error": message}, status) if as_json else PlainTextResponse(message + "\n", status)
    response.headers.update(headers or {})
    return response
