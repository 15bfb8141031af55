"""Proposals in a file: quoted, named and never mistaken for facts."""

import csv
import gzip
import json
import re

import pyarrow.parquet as pq
import pyoxigraph as ox
import pytest
import rdflib

from kgstar import KgstarError, Workspace
from kgstar.graph.files import load_encoding
from kgstar.writers import FORMATS, check_output
from tests.writing.support import EX, PEOPLE, ingest, propose, run_with_2021_oxigraph, with_people

LISTING = "SELECT ?c { << ?s ?p ?o >> <urn:kgstar:confidence> ?c } ORDER BY ?c"
USERS_OWN = (
    "SELECT ?s ?p ?o ?k ?v { { ?s ?p ?o } UNION { << ?s ?p ?o >> ?k ?v FILTER(STRSTARTS(STR(?k), 'http://ex')) } "
    "FILTER(isIRI(?s) && STRSTARTS(STR(?p), 'http://ex')) } ORDER BY ?s ?p ?o ?k ?v"
)


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    return with_people(Workspace(tmp_path_factory.mktemp("people") / "workspace"))


@pytest.fixture
def exported(people, tmp_path):
    def export(name, **options):
        people.export(tmp_path / name, **options)
        return tmp_path / name

    return export


def test_the_default_output(cli, people):
    text = cli("export", "-w", people.path, "-o", "-", "--include", "proposals", "--min-confidence", 0.81).stdout
    assert re.sub("statement:[0-9a-f]{20}", "statement:NAME", text).splitlines() == [
        f"@prefix : <{EX}> .",
        "@prefix kgs: <urn:kgstar:> .",
        "",
        "<< << :bob :worksAt :acme >> :role :chemist >> kgs:qualifierConfidence 0.95 .",
        "<< << :kim :held :mayor >> :party :greens >> kgs:qualifierConfidence 0.9 ; "
        "kgs:statement <urn:kgstar:statement:NAME> .",
        '<< :ada :studiedAt :uzh >> kgs:confidence 0.81 ; kgs:model "shrinke" .',
    ]


@pytest.mark.parametrize("name", ["out.ttls", "out.ttl", "out.nt", "out.nq"])
def test_a_store_of_rdf_1_2_lists_them_and_answers_as_before(exported, name):
    store = ox.Store()
    store.load(f"@prefix : <{EX}> . {PEOPLE}", ox.RdfFormat.TURTLE)
    before = [tuple(row) for row in store.query(USERS_OWN)]
    store.load(path=exported(name, include="proposals"), format=ox.RdfFormat.TURTLE)
    assert [tuple(row) for row in store.query(USERS_OWN)] == before
    assert [row["c"].value for row in store.query(LISTING)] == ["0.3", "0.81"]


def test_a_store_of_2021_lists_them_and_answers_as_before(exported):
    script = """
for path in sys.argv[4:]:
    store = ox.Store()
    store.load(sys.argv[1], ox.RdfFormat.TURTLE)
    before = [tuple(row) for row in store.query(sys.argv[2])]
    store.load(path=path, format=ox.RdfFormat.N_TRIPLES if path.endswith(".nt") else ox.RdfFormat.TURTLE)
    after = [tuple(row) for row in store.query(sys.argv[2])]
    print(after == before, *(row["c"].value for row in store.query(sys.argv[3])))
"""
    paths = [exported(name, include="proposals") for name in ("out.ttls", "out.ttl", "out.nt")]
    printed = run_with_2021_oxigraph(script, f"@prefix : <{EX}> . {PEOPLE}", USERS_OWN, LISTING, *paths)
    assert printed.splitlines() == ["True 0.3 0.81"] * 3


def test_rdflib_sees_them_reified_and_not_asserted(exported):
    graph = rdflib.Graph().parse(exported("out.ttl", format="reified"))
    (node,) = graph.subjects(
        rdflib.URIRef("urn:kgstar:confidence"), rdflib.Literal("0.81", datatype=rdflib.XSD.decimal)
    )
    assert graph.value(node, rdflib.RDF.object) == rdflib.URIRef(EX + "uzh")
    assert not any(graph.triples((None, rdflib.URIRef(EX + "studiedAt"), None)))


def test_a_statement_has_the_same_name_in_the_proposals_and_in_the_graph(exported):
    (name,) = re.findall("kgs:statement (<.*?>)", exported("proposals.ttls", include="proposals").read_text())
    assert f":kim :held :mayor ~ {name} {{| :start 2009" in exported("graph.ttl", include="graph").read_text()
    assert f":start 2009 ; :end 2013 |}} . # {name}" in exported("graph.ttls", include="graph").read_text()
    for table in (exported("graph.csv", include="graph"), exported("proposals.csv", include="proposals")):
        assert table.read_text().count(name) == 1


def test_a_blank_node_of_a_proposal_has_one_iri_in_every_file(workspace, tmp_path):
    ingest(workspace, "_:x :knows :ada . :ada :doubts << _:x :is :old >> . _:y :knows :bob .")
    node = workspace.query("SELECT ?x { ?x :knows :ada }").x[0]
    propose(workspace, (f"{node} :knows :bob", 0.9))
    for include, count in (("proposals", 1), ("graph", 2)):
        workspace.export(path := tmp_path / "out.nt", include=include)
        assert path.read_text().count(f"<urn:kgstar:blank:{node[2:]}> ") == count + (include == "proposals")
        assert path.read_text().count("_:") == (include == "graph")
    assert workspace.query("ASK { ?x :knows :ada , :bob }", assume=0.9) is True


def test_assuming_writes_ordinary_annotated_triples(exported):
    lines = exported("all.ttls", assume=0.6).read_text().splitlines()
    assert {
        ':ada :studiedAt :uzh {| :degree :phd ; kgs:confidence 0.81 ; kgs:model "shrinke" |} .',
        ":ada :worksAt :acme {| :role :engineer ; :since 2011 ; :site :bern |} .",
        ":bob :worksAt :acme {| :role :chemist |} .",
        ":kim :held :mayor {| :start 2001 ; :end 2005 |} .",
        "<< << :bob :worksAt :acme >> :role :chemist >> kgs:qualifierConfidence 0.95 .",
        '<< :bob :studiedAt :eth >> kgs:confidence 0.3 ; kgs:model "shrinke" .',
    } < set(lines)
    assert any(line.startswith(":kim :held :mayor {| :start 2009 ; :end 2013 ; :party :greens |}") for line in lines)

    completed = exported("graph.ttls", include="graph", assume=0.6).read_text()
    assert ":degree :phd ;" in completed
    assert ":eth" not in completed
    assert ":maths" not in completed
    additions = exported("new.ttls", include="proposals", assume=0.6).read_text()
    assert ":ada :worksAt :acme {| :site :bern |} ." in additions
    assert ":engineer" not in additions


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("include", ["proposals", "all"])
def test_proposals_that_are_ingested_again_are_not_learnt_from(exported, workspace, format, include):
    path = exported("out" + (*FORMATS[format].extensions, ".ttl")[0], format=format, include=include)
    ingest(workspace, PEOPLE)
    before = learnt(workspace)
    workspace.ingest(path)
    assert learnt(workspace) == before


def learnt(workspace):
    encoding = workspace._storage.load(workspace._graph_stage(), load_encoding)
    return set(encoding.entities), set(encoding.relations)


def test_tables_carry_every_column_and_labels(workspace, tmp_path):
    ingest(workspace, ":ada rdfs:label '=cmd()' ; :age -5 .".replace("rdfs:label", f"<{rdflib.RDFS.label}>"))
    age = '"-7"^^<http://www.w3.org/2001/XMLSchema#integer>'
    propose(workspace, (f":ada :age {age}", 0.5), (":ada :a :b", 0.1), reasons=["+1 rule\nfires", None], rank=[1, 2])
    for name in ("out.csv", "out.jsonl", "out.parquet"):
        workspace.export(tmp_path / name, include="proposals", min_confidence=0.5)
    (row,) = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert row == json.loads((tmp_path / "out.jsonl").read_text())
    expected = {"object": age, "confidence": 0.5, "reasons": "+1 rule\nfires", "rank": 1, "subject_label": "=cmd()"}
    assert expected.items() < row.items()
    with (tmp_path / "out.csv").open(newline="") as file:
        (cells,) = csv.DictReader(file)
    assert list(cells) == list(row)
    assert (cells["subject_label"], cells["reasons"], cells["object_label"]) == ("'=cmd()", "'+1 rule\nfires", "-7")


@pytest.mark.parametrize("format", FORMATS)
def test_no_proposals_make_an_empty_file(workspace, tmp_path, format):
    propose(ingest(workspace, ":a :b :c ."))
    workspace.export(path := tmp_path / "out", include="proposals", format=format)
    assert pq.read_table(path).num_rows == 0 if format == "parquet" else ":b" not in path.read_text().replace("_", "")


def test_stale_proposals_are_never_written(workspace, tmp_path, caplog):
    with pytest.raises(KgstarError, match="no proposals yet"):
        ingest(workspace, PEOPLE).export(tmp_path / "out.ttls", include="proposals")
    ingest(with_people(workspace), ":eve :worksAt :acme .", "more.ttl")
    for options in ({"include": "proposals"}, {"assume": 0.5}):
        with pytest.raises(KgstarError, match="graph has changed"):
            workspace.export(tmp_path / "out.ttls", **options)
    workspace.export(tmp_path / "out.ttls")
    assert "studiedAt" not in (tmp_path / "out.ttls").read_text()
    assert "left out" in caplog.text


def test_the_name_chooses_format_and_compression(exported):
    assert gzip.decompress(exported("OUT.NQ.GZ").read_bytes()) == exported("out.txt", format="nquads").read_bytes()
    assert check_output("out.nq", "reified").graphs


def test_a_bad_target_is_refused_and_nothing_is_touched(people, tmp_path):
    (tmp_path / "link.ttls").symlink_to(people.path / "kgstar.json")
    files = {path: path.read_bytes() for path in people.path.rglob("*") if path.is_file()}
    for target in (*files, tmp_path / "link.ttls"):
        with pytest.raises(KgstarError, match="workspace's own"):
            people.export(target, format="csv")
    for name, message in (("out.xlsx", "Cannot tell the format"), ("no/out.ttls", "does not exist"), ("", "a folder")):
        with pytest.raises(KgstarError, match=message):
            people.export(tmp_path / name)
    for options in ({"include": "some"}, {"format": "xml"}, {"assume": 80}, {"min_confidence": float("nan")}):
        with pytest.raises(KgstarError):
            people.export(tmp_path / "out.ttls", **options)
    assert files == {path: path.read_bytes() for path in files}
    assert [path.name for path in tmp_path.iterdir()] == ["link.ttls"]
