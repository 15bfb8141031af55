"""Proposals in queries, result formats, and the cached store."""

import csv
import io
import json
import shutil

import pyoxigraph as ox
import pytest

from kgstar import KgstarError, Workspace
from tests.writing.support import EX, ingest, propose, short, with_people

HEADLINE = "SELECT * { << ?s ?p ?o >> <urn:kgstar:confidence> ?c } ORDER BY DESC(?c) LIMIT 10"


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    return with_people(Workspace(tmp_path_factory.mktemp("people") / "workspace"))


def rows(workspace, query, assume=None):
    return sorted(short(workspace.query_as("tsv", query, assume)).replace("\t", " ").splitlines()[1:])


def test_the_table_shows_labels_in_the_order_of_the_query(cli, people):
    lines = cli("query", "-w", people.path, HEADLINE).stdout.splitlines()
    assert [line.split() for line in lines] == [
        ["s", "p", "o", "c"],
        ["Ada", "Lovelace", ":studiedAt", ":uzh", "0.81"],
        [":bob", ":studiedAt", ":eth", "0.3"],
    ]


def test_a_frame_holds_numbers_text_and_terms(people):
    assert people.query(HEADLINE).to_numpy().tolist()[0] == [f"<{EX}ada>", f"<{EX}studiedAt>", f"<{EX}uzh>", 0.81]
    assert people.query(HEADLINE, labels=True).s.tolist() == ["Ada Lovelace", ":bob"]
    frame = people.query("SELECT * { VALUES (?a ?b ?c ?d ?e) { (1 true 'x\\ty'@en 1e3 UNDEF) } }")
    assert frame.to_dict("records") == [{"a": 1, "b": True, "c": "x\ty", "d": 1000.0, "e": None}]
    assert people.query("SELECT ?x { ?x :no :thing }").columns.tolist() == ["x"]


@pytest.mark.parametrize(
    ("query", "assume", "expected"),
    [
        ("SELECT ?s { ?s :studiedAt ?o }", None, []),
        ("SELECT ?s { ?s :studiedAt ?o }", 0.82, []),
        ("SELECT ?s { ?s :studiedAt ?o }", 0.81, [":ada"]),
        ("SELECT ?s { ?s :studiedAt ?o }", 0, [":ada", ":bob"]),
        ("SELECT ?s ?d { << ?s ?p ?o >> :degree ?d }", None, []),
        ("SELECT ?s ?d { << ?s ?p ?o >> :degree ?d }", 0.6, [":ada :phd"]),
        ("SELECT ?d ?c { ?s ?p ?o {| :degree ?d ; kgs:confidence ?c |} }", 0.6, [":phd 0.81"]),
        ("SELECT ?s ?c { << ?s ?p ?o >> kgs:confidence ?c }", 0.6, [":ada 0.81", ":bob 0.3"]),
        ("SELECT ?s ?r { ?s :worksAt ?o {| :role ?r |} }", None, [":ada :engineer"]),
        ("SELECT ?s ?r { ?s :worksAt ?o {| :role ?r |} }", 0.9, [":ada :engineer", ":bob :chemist"]),
        ("SELECT ?y ?v { ?s ?p ?o {| :since ?y ; :site ?v |} }", 0.6, ["2011 :bern"]),
        ("SELECT ?y ?v { ?s ?p ?o {| :start ?y ; :party ?v |} }", 0.9, ["2009 :greens"]),
        ("SELECT ?v ?c { << << :kim ?p ?o >> ?k ?v >> kgs:qualifierConfidence ?c }", None, [":greens 0.9"]),
        ("SELECT ?y { ?q kgs:statement [ :start ?y ] }", None, ["2009"]),
        ("SELECT ?y ?v { ?t :start ?y . << ?t ?k ?v >> kgs:qualifierConfidence [] }", None, ["2009 :greens"]),
        ("SELECT ?t { ?t kgs:qualifierConfidence 0.95 }", None, ["<< << :bob :worksAt :acme >> :role :chemist >>"]),
    ],
)
def test_proposals_match_as_data_only_when_assumed(people, query, assume, expected):
    assert rows(people, query, assume) == expected


@pytest.mark.parametrize("format", ["json", "tsv"])
def test_results_read_back_as_the_engine_gives_them(people, format):
    query = r"""VERSION "1.2" SELECT ?x ?unbound { VALUES ?x { <urn:a> 1 -1.5 1e3 false "=1+1" "a\t\"b\"\n\\é😀"
        "x"@ar--rtl "y"@en "z"^^<urn:type> <<( <urn:a> <urn:b> <<( <urn:c> <urn:d> "e )>> f" )>> )>> UNDEF } }"""
    text = people.query_as(format, query)
    read = ox.parse_query_results(text, ox.QueryResultsFormat.from_extension(format))
    assert [tuple(row) for row in read] == [tuple(row) for row in ox.Store().query(query)]
    assert '"=' not in text or format == "json"


def test_csv_is_plain_and_runs_no_formula(cli, people):
    query = """SELECT ?x { VALUES ?x { :a -5 "=1+1" "@x" "a,\\"b\\"\\nc" UNDEF } }"""
    text = cli("query", "-w", people.path, "--format", "csv", query).stdout_bytes.decode()
    assert text.startswith(f"x\r\n{EX}a\r\n")
    assert list(csv.reader(io.StringIO(text)))[2:] == [["-5"], ["'=1+1"], ["'@x"], ['a,"b"\nc'], [""]]


def test_a_table_sends_no_control_character_to_the_terminal(cli, people):
    assert "\x1b" not in cli("query", "-w", people.path, r'SELECT ("\u001B]0;x\u0007" AS ?x) {}').stdout


def test_a_query_comes_from_an_argument_a_file_or_stdin(cli, people, tmp_path):
    ask = "# a comment\r\nASK { :ada :worksAt :acme }"
    (tmp_path / "ask.rq").write_bytes(ask.encode("utf-8-sig"))
    for arguments in ([ask], ["ask.rq"], ["-f", "ask.rq"], ["-"], []):
        assert cli("query", "-w", people.path, *arguments, stdin=ask).stdout == "true\n"
    assert json.loads(cli("query", "-w", people.path, "--format", "json", ask).stdout)["boolean"] is True
    assert "No such file" in cli("query", "-w", people.path, "missing.rq").stderr
    assert "Only CONSTRUCT" in cli("query", "-w", people.path, "--format", "turtle", ask).stderr


def test_the_store_is_built_once_moves_with_the_workspace_and_follows_changes(workspace, tmp_path, caplog):
    with_people(workspace)
    assert len(workspace.query(HEADLINE)) == 2
    stages = workspace._storage.stages()
    moved = Workspace(shutil.copytree(workspace.path, tmp_path / "moved"))
    assert moved.query('VERSION "1.2" ASK { :bob :worksAt :acme }') is True
    assert moved._storage.stages() == stages

    propose(workspace, (":bob :likes :ada", 0.5))
    assert workspace.query(HEADLINE).c.tolist() == [0.5]

    ingest(workspace, ":eve :worksAt :acme .", "more.ttl")
    assert workspace.query("ASK { :eve :worksAt :acme }") is True
    assert workspace.query(HEADLINE).empty
    assert "The graph has changed" in caplog.text
    with pytest.raises(KgstarError, match="The graph has changed"):
        workspace.query(HEADLINE, assume=0.5)
    assert sum(name.startswith("sparql") for name in workspace._storage.stages()) == 1


def test_asking_for_proposals_before_there_are_any_says_so(workspace, caplog):
    assert ingest(workspace, ":a :b :c .").query(HEADLINE).empty
    assert "no proposals" in caplog.text
