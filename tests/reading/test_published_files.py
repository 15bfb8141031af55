"""Other people's files and the W3C's test suites."""

import csv
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pyoxigraph as ox
import pytest

from kgstar import KgstarError, Workspace
from kgstar.readers import read_statements

COUNTS = ("statements", "qualified", "qualifiers")


@pytest.mark.parametrize("folder", ["inputs", "samples"])
def test_each_file_gives_the_counts_in_its_index(shared, tmp_path, folder):
    rows = list(csv.DictReader((shared / folder / "index.tsv").read_text().splitlines(), delimiter="\t"))
    expected, found = {}, {}
    for row in rows:
        workspace, path = Workspace(tmp_path / row["file"]), shared / folder / row["file"]
        if row.get("error_line"):
            with pytest.raises(KgstarError, match=f"{row['file']}, line {row['error_line']}: "):
                workspace.ingest(path)
            continue
        report = workspace.ingest(path)
        assert report["statements"]
        expected[row["file"]] = {name: int(row[name]) for name in COUNTS if row[name]}
        found[row["file"]] = {name: report[name] for name in COUNTS if row[name]}
    assert found == expected


def w3c_cases(shared, negative):
    for manifest in sorted((shared / "w3c").glob("*/*/*/manifest.ttl")):
        if "sparql" in manifest.parts:
            continue
        quads = list(ox.parse(path=manifest, base_iri=manifest.as_uri()))
        kinds = {quad.subject: quad.object.value for quad in quads if quad.predicate.value.endswith("#type")}
        for quad in quads:
            if quad.predicate.value.endswith("#action") and ("Negative" in kinds[quad.subject]) == negative:
                yield Path(url2pathname(urlparse(quad.object.value).path))


def test_positive_w3c_cases_are_read(shared):
    cases, refused = list(w3c_cases(shared, negative=False)), []
    for path in cases:
        try:
            read_statements([path])
        except KgstarError as error:
            refused.append(str(error))
    assert len(cases) > 150
    assert refused == []


def test_negative_w3c_cases_are_refused_unless_the_other_dialect_allows_them(shared):
    read = set()
    for path in w3c_cases(shared, negative=True):
        try:
            read_statements([path])
            read.add(path.name)
        except KgstarError:
            pass
    quoting_as_in_2021 = {
        f"{syntax}12-bad-{case}.{extension}"
        for syntax, extension in (("ntriples", "nt"), ("nquads", "nq"))
        for case in ("syntax-09", "reified-syntax-1", "reified-syntax-2", "reified-syntax-3")
    }
    lone_quotation_as_in_1_2 = {"turtle-star-syntax-bad-02.ttl", "trig-star-syntax-bad-02.trig"}
    assert read == quoting_as_in_2021 | lone_quotation_as_in_1_2


def test_an_entity_gives_the_same_statements_from_json_and_rdf(shared, tmp_path):
    def by_id(name):
        workspace = Workspace(tmp_path / name)
        workspace.ingest(shared / "samples" / name)
        return {
            row.reifier: (row.subject, row.predicate, row.object, {pair for pair in row.qualifiers if "/P" in pair[0]})
            for row in workspace.statements().dropna(subset="reifier").itertuples()
        }

    old, new = by_id("wd-Q42-2018.json"), by_id("wd-Q42-2023.ttl")
    both = old.keys() & new.keys()
    assert len(both) > 100
    # The files are five years apart, and editors have changed some statements.
    assert sum(old[name][:3] == new[name][:3] for name in both) > 0.9 * len(both)
    assert sum(old[name] == new[name] for name in both if old[name][3]) > 5
