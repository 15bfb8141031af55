"""The query operation of the SPARQL 1.1 Protocol."""

from collections.abc import Callable
from contextlib import suppress
from urllib.parse import parse_qs

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from kgstar import KgstarError, Workspace
from kgstar.sparql.queries import Graphs, gives_graph
from kgstar.web.settings import Settings

# The first is for a client that takes anything.
SOLUTIONS = {
    "application/sparql-results+json": "json",
    "application/sparql-results+xml": "xml",
    "text/csv": "csv",
    "text/tab-separated-values": "tsv",
    "application/json": "json",
    "application/xml": "xml",
}
GRAPHS = {"text/turtle": "turtle", "application/n-triples": "ntriples", "application/rdf+xml": "rdfxml"}
_FORM, _DIRECT, _UPDATE = "application/x-www-form-urlencoded", "application/sparql-query", "application/sparql-update"
_MOST_PARAMETERS = 1000


def answer(
    workspace: Workspace, settings: Settings, request: Request, body: bytes, abandoned: Callable[[], bool]
) -> Response:
    given = _parameters(request, body)
    if len(given.get("query", ())) != 1:
        raise KgstarError("Send one query: /sparql?query=..., or a POST of a form or of application/sparql-query.")
    (text,) = given["query"]
    offers = GRAPHS | SOLUTIONS if gives_graph(text) else SOLUTIONS
    media_type = _preferred(request.headers.get("accept") or "*/*", list(offers))
    graphs = Graphs(given.get("default-graph-uri", []), given.get("named-graph-uri", []))
    try:
        assume = float(given["assume"][-1]) if "assume" in given else settings.assume
    except ValueError:
        raise KgstarError("assume must be a confidence from 0 to 1.") from None
    result = workspace.query_as(
        offers[media_type], text, assume, settings.timeout, graphs=graphs if any(graphs) else None, abandoned=abandoned
    )
    return Response(result, media_type=f"{media_type}; charset=utf-8", headers={"Vary": "Accept"})


def _parameters(request: Request, body: bytes) -> dict[str, list[str]]:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower() if request.method == "POST" else ""
    if request.method == "POST" and kind not in (_FORM, _DIRECT, _UPDATE):
        raise HTTPException(415, f"A POST must be of type {_FORM} or {_DIRECT}.")
    try:
        encoded = request.scope["query_string"] + (b"&" + body if kind == _FORM else b"")
        given = parse_qs(encoded.decode(), errors="strict", max_num_fields=_MOST_PARAMETERS)
        if kind == _DIRECT:
            given.setdefault("query", []).append(body.decode())
    except ValueError as error:
        raise KgstarError(f"Cannot read the request: {error}") from error
    if kind == _UPDATE or "update" in given:
        raise KgstarError("This endpoint is read-only. Add statements with `kgstar ingest`.")
    return given


def _preferred(accept: str, offers: list[str]) -> str:
    """The most specific range that covers an offer gives its quality (RFC 9110, section 12.5.1)."""
    qualities = {}
    for item in accept.lower().split(","):
        media_range, *parameters = (part.strip() for part in item.split(";"))
        with suppress(ValueError):
            qualities[media_range] = next((float(part[2:]) for part in parameters if part.startswith("q=")), 1.0)

    def quality(offer: str) -> float:
        return next((qualities[key] for key in (offer, offer.partition("/")[0] + "/*", "*/*") if key in qualities), 0)

    if not quality(best := max(offers, key=quality)) > 0:
        raise HTTPException(406, f"The answer to this query can be {', '.join(offers)}.")
    return best
