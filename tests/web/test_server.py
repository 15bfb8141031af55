"""The endpoint, the JSON API and their guards, through a real server."""

import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import rdflib
from rdflib.plugins.stores.sparqlstore import SPARQLStore

from kgstar import KgstarError, Workspace
from kgstar.web.guard import Access
from tests.web.support import serving
from tests.writing.support import EX, ingest, propose, with_people

TOKEN = "a-token-for-the-tests"
ASK = {"query": "ASK { :ada :worksAt :acme }"}
RUNAWAY = {"query": "SELECT (COUNT(*) AS ?n) {" + " ".join(f"?s{n} ?p{n} ?o{n} ." for n in range(12)) + "}"}
UZH = {"s": f"<{EX}ada>", "p": f"<{EX}studiedAt>", "o": f"<{EX}uzh>"}
ex = rdflib.Namespace(EX)
needs_proc = pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="reads process states from /proc")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("served") / "workspace")
    ingest(workspace, ':g { :a :says "<b>&\\r\\n\\"é"@fr } :z :rings "\\u0007" .', "more.trig")
    with serving(with_people(workspace), "--timeout", "2") as started:
        yield started


def workers(server):
    """The state of each child process, by id."""
    states = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, parent = path.read_text().rpartition(")")[2].split()[:2]
        except OSError:
            continue
        if int(parent) == server.process.pid:
            states[path.parent] = state
    return states


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("method", ["GET", "POST", "POST_FORM"])
@pytest.mark.parametrize("format", ["xml", "json"])
def test_rdflib_reads_the_endpoint(server, method, format):
    store = SPARQLStore(server.page + "sparql", method=method, returnFormat=format)
    graph = rdflib.Graph(store, identifier=rdflib.graph.DATASET_DEFAULT_GRAPH_ID)
    assert set(graph.subjects(ex.worksAt, ex.acme)) == {ex.ada, ex.bob}
    assert graph.value(ex.a, ex.says) == rdflib.Literal('<b>&\r\n"é', lang="fr")
    assert store.query("ASK { :bob :worksAt :acme }").askAnswer is True
    assert [row.y.value for row in store.query("SELECT ?y { :ada :worksAt :acme {| :since ?y |} }")] == [2011]
    assert len(rdflib.Graph(store, identifier=ex.g)) == 1


def test_rdflib_gets_graphs_and_quoted_triples_as_iris(server):
    store = SPARQLStore(server.page + "sparql")
    described = store.query("DESCRIBE :ada").graph
    assert (ex.ada, ex.worksAt, ex.acme) in described
    ((quoted,),) = store.query("SELECT ?t { ?t :role :engineer }")
    assert described.value(quoted, ex.role) == ex.engineer
    assert quoted.startswith("urn:rdf4j:triple:")


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_curl(server):
    query = "query=SELECT ?o { :ada :studiedAt ?o }"
    command = ["curl", "-sS", "--noproxy", "*", "-H", "Accept: text/csv", "--data-urlencode", query]
    answers = [
        subprocess.check_output([*command, f"{server.page}sparql{more}"], text=True) for more in ("", "?assume=0.8")
    ]
    assert answers == ["o\n", f"o\n{EX}uzh\n"]


@pytest.mark.parametrize(
    ("query", "accept", "expected"),
    [
        ("SELECT * {}", "text/html,*/*;q=0.8", "application/sparql-results+json"),
        ("SELECT * {}", "text/csv;q=0.5, text/*", "text/tab-separated-values"),
        ("DESCRIBE :ada", "*/*", "text/turtle"),
        ("DESCRIBE :ada", "application/n-triples", "application/n-triples"),
    ],
)
def test_negotiation(server, query, accept, expected):
    assert server.ask("/sparql", {"query": query}, headers={"Accept": accept}).headers.get_content_type() == expected


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        (("/sparql",), 400, "Send one query"),
        (("/sparql", {"query": "SELECT {"}), 400, "Syntax error"),
        (("/sparql", {"query": "DROP ALL"}), 400, "read-only"),
        (("/sparql", {}, "DROP ALL", {"Content-Type": "application/sparql-update"}), 400, "read-only"),
        (("/sparql", {}, b"\xff", {"Content-Type": "application/sparql-query"}), 400, "Cannot read"),
        (("/sparql", {}, "ASK {}", {"Content-Type": "text/plain"}), 415, "must be of type"),
        (("/sparql", {}, " " * (2**20 + 1), {"Content-Type": "application/sparql-query"}), 413, "1 MB"),
        (("/sparql", ASK, None, {"Accept": "image/png"}), 406, "text/csv"),
        (("/sparql", {"query": "SELECT * { :z ?p ?o }"}, None, {"Accept": "application/xml"}), 400, "XML cannot"),
        (("/sparql", ASK | {"assume": "nan"}), 400, "from 0 to 1"),
        (("/sparql", ASK | {"default-graph-uri": "no iri"}), 400, "failed"),
        (("/api/proposals", {"limit": 10**6}), 400, "limit"),
        (("/api/proposals", {"verdict": "maybe"}), 400, "no verdict"),
        (("/api/rows", {"edition": "old", "ids": "1"}), 409, "have changed"),
        (("/api/entity", {"term": "Ada Lovelac"}), 400, "Did you mean"),
        (("/api/decide", {}, UZH), 400, "verdict"),
        (("/api/decide", {}, "[" * 50_000, {"Content-Type": "application/json"}), 400, "Cannot read"),
        (("/api/undo", {}, "{}", {"Content-Type": "text/plain"}), 415, "Send JSON"),
        (("/api/predict", {}, {"s": ":ada", "p": ":worksAt"}), 400, "kgstar train"),
        (("/api/state", {}, None, {"Host": "rebound.example"}), 403, "host name"),
        (("/api/state", {}, None, {"Host": "localhost.rebound.example"}), 403, "host name"),
        (("/api/undo", {}, {}, {"Origin": "https://other.example"}), 403, "other sites"),
        (("/api/undo", {}, {}, {"Origin": "null"}), 403, "other sites"),
        (("/sparql", ASK, None, {"Sec-Fetch-Site": "same-site"}), 403, "other sites"),
    ],
)
def test_a_bad_request_is_refused_in_words(server, request_, status, words):
    reply = server.ask(*request_)
    assert (reply.status, words in reply.text) == (status, True), reply.text


def test_a_token_guards_everything(workspace):
    with serving(with_people(workspace), "--token", TOKEN) as server:
        assert server.page.endswith(f"/?token={TOKEN}")
        for path in ("/", "/sparql", "/api/state", "/static/main.js"):
            assert server.ask(path, {"token": "é"}, headers={"Authorization": "Bearer wrong"}).status == 401
        assert server.ask("/sparql", ASK, headers={"Authorization": f"Bearer {TOKEN}"}).json()["boolean"]
        assert SPARQLStore(f"http://127.0.0.1:{server.port}/sparql", auth=("", TOKEN)).query(ASK["query"]).askAnswer
        cookie = server.ask("/", {"token": TOKEN}).headers["Set-Cookie"].partition(";")[0]
        assert server.ask("/api/state", headers={"Cookie": cookie}).json()["counts"]["pending"] == 8


def test_any_address_but_loopback_gets_a_token():
    """Nothing is bound or contacted here."""
    assert Access("localhost", "127.0.0.1", None, []).token is Access("::1", "::1", None, []).token is None
    exposed, proxied = Access("0.0.0.0", "0.0.0.0", None, []), Access("localhost", "127.0.0.1", None, ["KG.example"])
    assert len({exposed.token, proxied.token, None}) == 3
    assert not exposed.admits("")
    assert (exposed.knows("192.0.2.1:80"), exposed.knows("kg.example"), proxied.knows("kg.example")) == (
        True,
        False,
        True,
    )
    with pytest.raises(KgstarError, match="at least 16"):
        Access("0.0.0.0", "0.0.0.0", "", [])


def test_a_port_in_use_is_said_so(workspace, cli):
    with_people(workspace)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in cli("serve", "--port", taken.getsockname()[1]).stderr


def test_a_runaway_query_is_stopped_and_holds_up_no_other(server):
    with ThreadPoolExecutor(1) as thread:
        runaway, answered = thread.submit(server.ask, "/sparql", RUNAWAY), 0
        while not runaway.done():
            answered += server.ask("/sparql", ASK).json()["boolean"]
            time.sleep(0.05)
    assert runaway.result().status == 504
    assert answered > 2


@needs_proc
def test_a_query_ends_with_its_client_and_with_the_server(workspace):
    with serving(with_people(workspace), "--timeout", "0") as server:
        connection = server.start("/sparql", RUNAWAY)
        eventually(lambda: "R" in workers(server).values())
        connection.close()
        eventually(lambda: not workers(server))
        connection = server.start("/sparql", RUNAWAY)
        eventually(lambda: "R" in workers(server).values())
        (worker,) = workers(server)
    connection.close()
    assert server.process.returncode == 0
    assert not worker.exists()


def test_queries_keep_up_with_decisions_made_beside_them(workspace):
    ingest(workspace, ":a :p :b .")
    propose(workspace, *((f":s{n} :q :o", 0.8) for n in range(16)))

    def accept_and_ask(number):
        claim = {"s": f"<{EX}s{number}>", "p": f"<{EX}q>", "o": f"<{EX}o>", "verdict": "accepted"}
        server.ask("/api/decide", body=claim).json()
        return server.ask("/sparql", {"query": f"ASK {{ :s{number} :q :o }}"}).json()["boolean"]

    with serving(workspace) as server, ThreadPoolExecutor(4) as clients:
        assert all(clients.map(accept_and_ask, range(16)))
        workspace.undo()
        assert server.ask("/api/state").json()["counts"] == {"pending": 1, "accepted": 15, "rejected": 0}
