"""What a decision does to lists, exports, queries and the next training."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from kgstar import KgstarError, Workspace
from kgstar.graph.files import load_encoding
from tests.writing.support import PEOPLE, ingest, propose, rows_of, short, stored, with_people

UZH = "<http://example.org/ada>", "<http://example.org/studiedAt>", "<http://example.org/uzh>"


def iris(text):
    return [f"<http://example.org/{name[1:]}>" for name in text.split()]


def decide(workspace, verb, text, **options):
    terms = iris(text)
    return getattr(workspace, verb)(*terms[:3], [terms[3:]] if terms[3:] else [], **options)


def listed(frame):
    terms = frame[["subject", "predicate", "object", "key", "value"]].fillna("").to_numpy()
    return [short(" ".join(row).strip()) for row in terms]


def rows(workspace, query, assume=None):
    return sorted(short(workspace.query_as("tsv", query, assume)).replace("\t", " ").splitlines()[1:])


def exported(workspace, name="out.ttls", **options):
    workspace.export(path := workspace.path.with_name(name), **options)
    return path.read_text()


@pytest.fixture
def people(workspace):
    return with_people(workspace)


def test_filters(people):
    assert listed(people.review("LOVELÁCE uzh", kind="qualifiers")) == [
        ":ada :studiedAt :uzh :degree :phd",
        ":ada :studiedAt :uzh :major :maths",
    ]
    assert listed(people.review(entity=":bob", min_confidence=0.75)) == [":bob :worksAt :acme :role :chemist"]
    assert listed(people.review(predicate=":held")) == [":kim :held :mayor :party :greens"]
    assert people.review("nobody").empty


def test_an_accepted_statement_is_asserted_at_once_with_its_provenance(people):
    assert rows(people, "SELECT ?o { :ada :studiedAt ?o }") == []
    people.accept(*UZH, reviewer="A. N. Other")
    assert rows(people, "SELECT ?o { :ada :studiedAt ?o }") == [":uzh"]
    assert rows(people, "SELECT ?s { << ?s ?p ?o >> kgs:confidence ?c }") == [":bob"]
    (line,) = [line for line in exported(people, include="graph").splitlines() if ":uzh" in line]
    assert line.startswith(":ada :studiedAt :uzh {| prov:wasGeneratedBy kgs:review ; prov:generatedAtTime ")
    assert "prov:wasAttributedTo <urn:kgstar:reviewer:A.%20N.%20Other>" in line
    assert people.info()["stages"]["proposals"] == "current"


def test_a_qualifier_joins_the_one_statement_that_it_is_for(people):
    decide(people, "accept", ":kim :held :mayor :party :greens")
    query = "SELECT ?start { :kim :held :mayor {| :start ?start ; :party :greens |} }"
    assert rows(people, query) == ["2009"]
    ingest(people, ":kim :held :mayor {| :start 1990 |} ." + PEOPLE.replace(":end 2013", ":end 2014"))
    assert rows(people, query) == ["2009"]
    assert rows(people, "SELECT ?start { :kim :held :mayor {| :start ?start |} }") == ["1990", "2001", "2009"]


def test_a_qualifier_whose_statement_has_gone_is_attached_to_no_other(people, caplog):
    decide(people, "accept", ":kim :held :mayor :party :greens")
    ingest(people, ":kim :held :mayor {| :start 2001 ; :end 2005 |} .")
    assert ":greens" not in exported(people)
    assert "1 accepted proposals are left out" in caplog.text


def test_a_qualifier_and_its_proposed_statement_go_together(people):
    changed = decide(people, "accept", ":ada :studiedAt :uzh :degree :phd")
    assert listed(changed) == [":ada :studiedAt :uzh :degree :phd", ":ada :studiedAt :uzh"]
    assert rows(people, "SELECT ?d { :ada :studiedAt :uzh {| :degree ?d |} }") == [":phd"]
    # It was stated as the chance of both, and now one is certain.
    assert people.review("maths")["confidence"].item() == pytest.approx(0.2 / 0.81, abs=0.01)
    assert rows(people, "SELECT ?m { :ada :studiedAt :uzh {| :degree :phd ; :major ?m |} }", 0.2) == [":maths"]

    people.reject(*UZH)
    assert ":uzh" not in exported(people, assume=0.0)
    with pytest.raises(KgstarError, match="its statement is rejected"):
        decide(people, "accept", ":ada :studiedAt :uzh :major :maths")
    people.undo()
    assert people.review("uzh", verdict="all")["verdict"].tolist() == ["accepted", "accepted", "pending"]
    people.undo()
    assert people.proposals()["confidence"].tolist() == [0.95, 0.9, 0.81, 0.7, 0.7, 0.64, 0.3, 0.2]
    with pytest.raises(KgstarError, match="nothing to undo"):
        people.undo()


def test_rejections_outlive_a_move_an_ingest_and_new_proposals(people, tmp_path):
    people.reject(*UZH)
    moved = Workspace(shutil.move(people.path, tmp_path / "elsewhere"))
    ingest(moved, ":zoe :knows :ada .", "more.ttl")
    assert listed(moved.review(verdict="rejected")) == [":ada :studiedAt :uzh"]
    with pytest.raises(KgstarError, match="has changed"):
        moved.review()
    propose(moved, (":ada :studiedAt :uzh", 0.9), (":ada :studiedAt :uzh :a :b", 0.8), (":zoe :knows :bob", 0.5))
    assert listed(moved.proposals()) == [":zoe :knows :bob"]

    ingest(moved, ":ada :studiedAt :uzh .", "more.ttl")
    propose(moved, (":ada :studiedAt :uzh :a :b", 0.8))
    assert listed(moved.proposals()) == [":ada :studiedAt :uzh :a :b"]


def test_decisions_correct_what_is_listed_queried_and_exported(workspace):
    ingest(workspace, ":a :p :b .")
    propose(workspace, *((f":s{n} :bad :o", 0.8) for n in range(21)), (":a :good :b", 0.7))
    workspace.decide(workspace.review(top=20).assign(decision="reject"))
    pending = workspace.proposals()
    assert listed(pending) == [":a :good :b", ":s20 :bad :o"]
    assert (after := pending["confidence"][1]) < 0.3
    assert rows(workspace, "SELECT ?c { << :s20 :bad :o >> kgs:confidence ?c }") == [str(after)]
    assert ":bad" not in exported(workspace, "sure.csv", include="proposals", min_confidence=0.5)


def test_only_training_joins_what_was_accepted_and_undoing_takes_it_out(people):
    def learnt():
        encoding = people._storage.load(people._graph_stage(), load_encoding)
        return len(encoding.facts), len(encoding.facts.pairs)

    facts, pairs = learnt()
    people.accept(*UZH)
    decide(people, "accept", ":kim :held :mayor :party :greens")
    assert learnt() == (facts, pairs)
    people._join_accepted()
    assert learnt() == (facts + 1, pairs + 1)
    joined = people._graph_stage()
    ingest(people, PEOPLE)._join_accepted()
    assert people._graph_stage() == joined
    assert people.info()["stages"]["graph"] == "current"
    assert exported(people).count(":ada :studiedAt :uzh") == 1

    people.undo(), people.undo()
    assert ":uzh" not in exported(people)
    people._join_accepted()
    assert learnt() == (facts, pairs)


def test_an_export_of_the_accepted_is_learnt_from_and_never_added_twice(people, tmp_path):
    decide(people, "accept", ":ada :studiedAt :uzh :degree :phd")
    assert ":worksAt" not in exported(people, include="accepted")
    report = Workspace(tmp_path / "other").ingest(tmp_path / "out.ttls")
    assert (report["learnt"], report["relations"]) == (1, 2)
    people.ingest(tmp_path / "out.ttls")
    assert exported(people, "again.ttls").count(":ada :studiedAt :uzh {|") == 1


def test_a_blank_node_has_one_name_in_both_exports(workspace):
    ingest(workspace, "[] :name 'x' ; :knows :b .")
    propose(workspace, (f"{rows_of(stored(workspace))[0][1]} :knows :c", 0.9))
    workspace.decide(workspace.review().assign(decision="yes"))
    name = exported(workspace, "accepted.nt", include="accepted").split()[0]
    assert name.startswith("<urn:kgstar:blank:")
    assert f"{name} <http://example.org/name>" in exported(workspace, "graph.nt", include="graph")


def test_a_year_can_be_typed_as_it_is_shown(workspace):
    ingest(workspace, ":a :born '1950-01-02'^^<http://www.w3.org/2001/XMLSchema#date> . :b :knows :a .")
    propose(workspace, (':b :born "1950"^^<http://www.w3.org/2001/XMLSchema#gYear>', 0.9))
    workspace.reject(":b", ":born", "1950")
    assert workspace.proposals().empty


def test_writers_at_once_lose_nothing(workspace):
    ingest(workspace, ":a :p :b .")
    propose(workspace, *((f":s{n} :p :o", 0.8) for n in range(24)))
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda n: decide(Workspace(workspace.path), "accept", f":s{n} :p :o"), range(24)))
    assert workspace.info()["decisions"] == {"accepted": 24, "rejected": 0}


def test_the_ledger_is_guarded(people):
    people.reject(*UZH)
    path = people.path / "kgstar-decisions.sqlite"
    with pytest.raises(KgstarError, match="own files"):
        people.export(path, format="csv")
    sqlite3.connect(path).execute("PRAGMA user_version = 2").connection.close()
    with pytest.raises(KgstarError, match="Upgrade"):
        people.proposals()
    path.write_text("not a database, though long enough to be taken for one" * 10)
    with pytest.raises(KgstarError, match="Cannot use the decisions"):
        people.proposals()
