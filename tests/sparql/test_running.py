"""Queries change nothing, reach nothing, and can be ended."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pyoxigraph as ox
import pytest

from kgstar import KgstarError, Workspace
from kgstar.sparql import engine
from kgstar.sparql.queries import prepare
from tests.writing.support import ingest

ENDLESS = "SELECT (COUNT(*) AS ?n) { " + " ".join(f"?s{n} ?p{n} ?o{n} ." for n in range(9)) + " }"
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="finds the worker in /proc")


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    text = "@prefix service: <urn:service:> . :a :service 'SERVICE'@service ; service:load :insert ."
    numbers = f":a :n {', '.join(map(str, range(40)))} ."
    return ingest(Workspace(tmp_path_factory.mktemp("graph") / "workspace"), text + numbers)


@pytest.fixture(scope="module")
def server():
    class Counting(BaseHTTPRequestHandler):
        def do_POST(self):
            listener.requests += 1
            self.send_error(404)

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Counting) as listener:
        listener.requests, listener.url = 0, f"http://127.0.0.1:{listener.server_port}/"
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        with suppress(OSError, RuntimeError):
            list(ox.Store().query(f"SELECT * {{ SERVICE <{listener.url}> {{ ?s ?p ?o }} }}"))
        assert listener.requests == 1, "the engine alone should reach this server"
        listener.requests = 0
        yield listener
        listener.shutdown()


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * { SERVICE <URL> { ?s ?p ?o } }",
        "select * { ?s ?p ?o .sErViCe silent<URL>{} }",
        "PREFIX : <URL> SELECT * { SERVICE:x { ?s ?p ?o } }",
        "PREFIX SERVICE: <urn:x> PREFIX : <URL> SELECT * { SERVICE:x { ?s ?p ?o } }",
        "SELECT * { OPTIONAL { ?s ?p 1SERVICE <URL> {} } }",
        "ASK { FILTER EXISTS { SERVICE <URL> { ?s ?p ?o } } }",
        "SELECT * { BIND(<URL> AS ?u) FILTER(1<2)SERVICE?u#>\n{ ?s ?p ?o } }",
        "VERSION '1.2' SELECT * { SERVICE <URL> { ?s ?p ?o } }",
        r"SELECT * { \u0053ERVICE <URL> { ?s ?p ?o } }",
        "LOAD <URL>",
        "PREFIX x: <urn:x> INSERT DATA { x:a x:b x:c }",
        "DELETE WHERE { ?s ?p ?o }",
        "ASK {} ; DROP ALL",
    ],
)
def test_services_and_updates_are_refused(graph, server, query):
    with pytest.raises(KgstarError, match=r"refused|Syntax error|not declared"):
        graph.query(query.replace("URL", server.url))
    assert server.requests == 0
    assert graph.query("SELECT (COUNT(*) AS ?n) { ?s ?p ?o }").n[0] == 42


def test_from_names_a_graph_and_fetches_nothing(graph, server):
    assert graph.query(f"SELECT * FROM <{server.url}> {{ ?s ?p ?o }}").empty
    assert server.requests == 0


def test_the_same_words_in_strings_and_names_are_fine(graph):
    query = "SELECT ?service { ?service :service 'SERVICE'@service ; service:load ?insert } # SERVICE <x> {} LOAD"
    assert graph.query(query).service.tolist() == ["<http://example.org/a>"]


def test_the_time_limit_ends_a_query_and_holds_up_no_other(graph):
    with ThreadPoolExecutor(2) as threads:
        endless = threads.submit(graph.query_as, "csv", ENDLESS, timeout=1)
        assert threads.submit(graph.query_as, "csv", "ASK { :a :n 7 }").result() == "true\n"
        with pytest.raises(KgstarError, match="stopped after 1 s"):
            endless.result()
    assert graph.query("ASK { :a :n 77 }") is False


def is_running(process):
    with suppress(OSError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@needs_proc
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, 9])
def test_ending_the_command_ends_its_worker(graph, ending):
    graph.query("ASK {}")
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from kgstar.cli.main import main; main()"
    )
    with subprocess.Popen([sys.executable, "-c", script, "query", "-w", graph.path, ENDLESS], stderr=-1) as command:
        worker = wait_for(lambda: Path(f"/proc/{command.pid}/task/{command.pid}/children").read_text().split())[0]
        ticks = os.sysconf("SC_CLK_TCK")
        wait_for(lambda: int(Path(f"/proc/{worker}/stat").read_text().rpartition(")")[2].split()[11]) > 0.4 * ticks)
        command.send_signal(ending)
        assert b"Traceback" not in command.communicate(timeout=20)[1]
    assert command.returncode != 0
    wait_for(lambda: not is_running(worker))


def test_a_script_needs_no_main_guard_and_imports_little(graph, tmp_path):
    graph.query("ASK {}")
    (script := tmp_path / "script.py").write_text(
        f"import sys, kgstar\nprint('start')\n"
        f"print(kgstar.Workspace({str(graph.path)!r}).query_as('csv', 'ASK {{}}'))\n"
        "print(sorted({'torch', 'pandas', 'pyarrow', 'numpy'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-W", "error", script], capture_output=True, text=True, check=True)
    assert (done.stdout.split(), done.stderr) == (["start", "true", "[]"], "")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("", "needs SELECT"),
        ("SELECT * {\n?s ?p ?o", "line 2 .* `{` is not closed"),
        ("SELECT * { ?s ?p 'o }", "string is not closed"),
        ("SELECT * {\n BIND(<< :a :b :c >> AS ?t)\n ?t ?p ?o ?x \n}", r"line 3 of the query: \?t \?p \?o \?x"),
        ("SELECT * { ?s nope:p ?o }", "`nope:` is not declared"),
        ("SELECT (:nothing(1) AS ?x) {}", "not supported"),
        ("ASK " + "{" * 100 + "}" * 100, "limit of 64"),
        ("ASK { ?s ?p '\udcff' }", "UTF-8"),
    ],
)
def test_a_mistake_is_named(graph, query, message):
    with pytest.raises(KgstarError, match=message):
        graph.query(query)


def test_a_result_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(engine, "MAX_RESULT_BYTES", 10_000)
    table = " ".join(f"VALUES ?v{n} {{ 1 2 3 4 5 6 7 8 9 }}" for n in range(5))
    with pytest.raises(KgstarError, match="Add a LIMIT"):
        engine.answer(ox.Store(), prepare(f"SELECT * {{ {table} }}", {}), "tsv")
