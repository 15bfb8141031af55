"""Adding, replacing and removing sources, and the commands that report on them."""

import json
import subprocess
import sys

import pytest

from kgstar import KgstarError, Workspace

BLANKS = "[] :p [ :q :b ] {| :k [] |} . :a :r <<( _:x :p :b )>> . _:x :q :c ."


def test_the_same_content_twice_changes_nothing(ingest, workspace):
    ingest(BLANKS)
    manifest, graph = (workspace.path / "kgstar.json").read_bytes(), workspace._graph_stage()
    assert ingest(BLANKS)["read"][0]["status"] == "unchanged"
    assert (workspace.path / "kgstar.json").read_bytes() == manifest
    ingest(BLANKS.replace("_:x", "_:y"), "copy.ttls")
    assert workspace._graph_stage() == graph


def test_blank_nodes_of_two_sources_stay_apart(ingest, workspace):
    ingest("_:x :p :a .", "one.ttls")
    ingest("_:x :p :b .", "two.ttls")
    assert workspace.statements().subject.nunique() == 2


def test_a_changed_file_replaces_only_its_own_statements(ingest, shown):
    ingest(":a :p :b . :a :p :c .", "one/graph.ttls")
    ingest(":a :p :c . :a :p :d .", "two/graph.ttls")
    assert ingest(":a :p :e .", "one/graph.ttls")["read"][0]["status"] == "replaced"
    assert shown() == [":a :p :c", ":a :p :d", ":a :p :e"]


def test_an_emptied_file_replaces_nothing(ingest, shown):
    ingest(":a :p :b .")
    with pytest.raises(KgstarError, match="use --remove"):
        ingest(b"")
    assert shown() == [":a :p :b"]


def test_sources_complete_each_other(ingest, shown):
    ingest(":a :p :b . :r :j 2 .", "facts.ttls")
    ingest("<< :a :p :b ~ :r >> :k 1 .", "meta.ttls")
    assert shown() == [":a :p :b | :j 2 | :k 1"]


def test_a_project_can_move(write, tmp_path, shown):
    Workspace(tmp_path / "old/workspace").ingest(write(":a :p :b .", "old/graph.ttls"))
    (tmp_path / "old").rename(tmp_path / "new")
    moved = Workspace(tmp_path / "new/workspace")
    moved.ingest(write(":a :p :c .", "new/graph.ttls"))
    assert shown(moved) == [":a :p :c"]


def test_stdin_adds_unless_it_is_named(cli, shown):
    for row, options in [("a,p,b", ()), ("a,p,c", ()), ("x,p,b", ("--name", "feed")), ("x,p,c", ("--name", "feed"))]:
        assert cli("ingest", "-", *options, stdin=row).exit_code == 0
    assert shown() == ["a p b", "a p c", "x p c"]


def test_folders_and_removal(write, workspace, tmp_path, shown):
    for name, text in {"a.csv": "a,p,b", "more/b.csv": "a,p,c", "README.txt": "Hello", ".hidden.csv": "x"}.items():
        write(text, f"data/{name}")
    assert workspace.ingest(tmp_path / "data")["ignored"] == [str(tmp_path / "data/README.txt")]
    with pytest.raises(KgstarError, match="does not name one source"):
        workspace.ingest(remove=["b.csv", "c.csv"])
    assert shown() == ["a p b", "a p c"]
    workspace.ingest(remove="b.csv")
    assert shown() == ["a p b"]
    assert workspace.ingest(remove=tmp_path / "data")["statements"] == 0
    with pytest.raises(KgstarError, match="holds no graph"):
        workspace.info()


def test_opaque_keys_last_and_make_later_stages_stale(ingest, workspace):
    ingest(":a :p :b {| :saidBy :c |} .")
    with workspace._storage.transaction() as changes:
        changes.add("model", workspace._graph_stage().made_from)
    assert workspace.ingest(opaque="saidBy")["learnt"] == 0
    assert workspace.info()["stages"] == {"graph": "current", "model": "stale"}
    assert ingest(":d :p :b {| :saidBy :c |} .", "more.ttls")["learnt"] == 0
    workspace.ingest(transparent=":saidBy", remove="more.ttls")
    assert workspace.info()["stages"]["model"] == "current"
    with pytest.raises(KgstarError, match="Did you mean :saidBy"):
        workspace.ingest(opaque="saidBye")


def test_reports(cli, write):
    path = write(':a :p :b {| :k "once" |} . :p rdfs:label "red\\u001B[31m" .')
    report = json.loads(cli("ingest", path, "--json").stdout)
    assert (report["statements"], report["qualified"], report["qualifiers"]) == (2, 1, 1)
    text = cli("info").stdout
    assert "1  identifiers and one-off text (qualifiers)" in text
    assert "red\\x1b[31m" in text
    failed = cli("ingest", "absent.ttl")
    assert (failed.exit_code, failed.stderr) == (1, "Error: absent.ttl: no such file or folder.\n")


def test_ingest_imports_nothing_heavy(write, workspace):
    script = """import sys, kgstar
workspace = kgstar.Workspace(sys.argv[1]); workspace.ingest(*sys.argv[2:], opaque="k"); workspace.info()
print(*{"pandas", "torch", "rdflib"} & set(sys.modules))"""
    files = [write(BLANKS + " :a :p 1.5 ."), write("a,b,1", "a.csv"), write('{"id": "Q1"}', "a.json")]
    assert subprocess.check_output([sys.executable, "-c", script, workspace.path, *files]).strip() == b""
