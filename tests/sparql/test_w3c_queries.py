import json
import xml.etree.ElementTree as ET
from pathlib import Path

import pyoxigraph as ox
import pytest

from kgstar import KgstarError, Workspace
from kgstar.graph.terms import XSD, string
from tests.writing.support import content, ingest, stored, unlabelled

CASES = """
PREFIX mf: <http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#>
PREFIX qt: <http://www.w3.org/2001/sw/DataAccess/tests/test-query#>
SELECT ?query ?data ?result { ?case mf:action [ qt:query ?query ; qt:data ?data ] ; mf:result ?result }
"""


@pytest.fixture
def suite(shared):
    return shared / "w3c" / "rdf-star-2021" / "sparql" / "eval"


def term_text(term):
    if term["type"] == "triple":
        return f"<< {' '.join(term_text(term['value'][role]) for role in ('subject', 'predicate', 'object'))} >>"
    if term["type"] != "literal":
        return f"<{term['value']}>" if term["type"] == "uri" else f"_:{term['value']}"
    datatype = term.get("datatype", "")
    # The store keeps numbers by value, so 123.0 comes back as 123, with its datatype.
    value = repr(float(term["value"])) if datatype in (XSD + "decimal", XSD + "double") else term["value"]
    return f"{string(value)}^^<{datatype}>"


def xml_term(element):
    kind = element.tag.partition("}")[2]
    if kind == "triple":
        return {"type": kind, "value": {part.tag.partition("}")[2]: xml_term(part[0]) for part in element}}
    return {"type": kind, "value": element.text, **element.attrib}


def solutions(text):
    if text.startswith("<"):
        found = ET.fromstring(text).findall(".//{*}result")
        bindings = [{binding.get("name"): xml_term(binding[0]) for binding in result} for result in found]
    else:
        bindings = json.loads(text)["results"]["bindings"]
    return unlabelled([[f"{name} {term_text(row[name])}" for name in sorted(row)] for row in bindings])


def test_every_query_case_gives_its_result(suite, tmp_path):
    manifest = ox.Store()
    manifest.load(path=suite / "manifest.ttl", base_iri="file:///")
    cases = [[suite / Path(term.value).name for term in row] for row in manifest.query(CASES)]
    assert len(cases) == 31

    failed = []
    for query, data, result in sorted(cases, key=lambda case: case[1]):
        workspace = Workspace(tmp_path / data.name)
        workspace.ingest(data)
        if result.suffix == ".ttl":
            (built := tmp_path / "built.ttls").write_text(workspace.query_as("turtle", query.read_text()))
            ours, theirs = (Workspace(tmp_path / f"{side}-{result.name}") for side in ("ours", "theirs"))
            ours.ingest(built)
            theirs.ingest(result)
            passed = content(stored(ours)) == content(stored(theirs))
        else:
            passed = solutions(workspace.query_as("json", query.read_text())) == solutions(result.read_text())
        if not passed:
            failed.append(result.name)
    assert failed == []


def test_the_update_cases_are_refused(suite, workspace):
    ingest(workspace, ":a :b :c .")
    updates = list(suite.glob("*.ru"))
    assert updates
    for update in updates:
        with pytest.raises(KgstarError, match="read-only"):
            workspace.query(update.read_text())
