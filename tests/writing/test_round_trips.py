"""What was ingested and exported reads back the same, here and in other tools."""

import csv
import json
from pathlib import Path

import pyoxigraph as ox
import pytest
import rdflib
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from kgstar import KgstarError
from kgstar.graph.terms import XSD, string
from kgstar.readers.inputs import read_input
from kgstar.readers.source import Options
from kgstar.writers import check_output, rows
from kgstar.writers.files import write_statements
from kgstar.writers.losses import losses
from tests.writing.support import EX, content, ingest, run_with_2021_oxigraph, stored, unlabelled

TABLES = ("out.csv", "out.jsonl", "out.parquet")
WHOLE = ("out.trig", "out.nq", *TABLES)
STAR = ("out.ttls", "out.trigs", "out.nt", "out.nqs")
OUTPUTS = (*WHOLE, *STAR, "out.ttl", "reified.ttl", "reified.trig", "reified.nq")

POSITIVE = """
PREFIX mf: <http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#>
SELECT DISTINCT ?file { ?case a ?kind ; mf:action ?file FILTER(!CONTAINS(STR(?kind), "Negative")) }
"""


def read(path):
    return read_input(path, Options())[2]


def write(statements, path):
    format = check_output(path, "reified" if path.name.startswith("reified") else None)
    with path.open("wb") as file:
        write_statements(statements, format, file)
    return losses(statements, format)


def changed_by(statements, folder, names=OUTPUTS):
    """The outputs that read back differently, and did not say that they would."""
    expected = content(statements)
    return [name for name in names if not write(statements, folder / name) and content(read(folder / name)) != expected]


def load_elsewhere(folder):
    for name in (*STAR[:3], "out.ttl", "out.trig", "out.nq"):
        list(ox.parse(path=folder / name, format=ox.RdfFormat.N_QUADS if name == "out.nq" else ox.RdfFormat.TRIG))
    rdflib.Graph().parse(folder / "reified.ttl")


def load_in_2021(paths):
    """The quads of each file, as a 2021 parser reads them."""
    script = """
formats = {"nt": ox.RdfFormat.N_TRIPLES, "nq": ox.RdfFormat.N_QUADS, "tt": ox.RdfFormat.TURTLE, "tr": ox.RdfFormat.TRIG}
def text(term):
    return f"<< {' '.join(map(text, term))} >>" if isinstance(term, ox.Triple) else str(term)
for path in sys.argv[1:]:
    quads = ox.parse(path=path, format=formats[path.rpartition(".")[2][:2]], base_iri="file://" + path)
    print(json.dumps(list({tuple(map(text, quad)) for quad in quads})))
"""
    return [unlabelled(json.loads(line)) for line in run_with_2021_oxigraph(script, *paths).splitlines()]


def positive_cases(suite):
    cases = []
    for path in sorted(suite.glob("*/*/manifest.ttl")):
        if "sparql" not in path.parts:
            manifest = ox.Store()
            manifest.load(path=path, base_iri="file:///")
            cases += [path.with_name(Path(row["file"].value).name) for row in manifest.query(POSITIVE)]
    assert len(cases) > 50
    return sorted(cases)


@pytest.mark.parametrize("suite", ["rdf-star-2021", "rdf-1.2"])
def test_the_w3c_cases_round_trip(shared, tmp_path, suite):
    failed = {}
    for case in positive_cases(shared / "w3c" / suite):
        statements = read(case)
        if changed := changed_by(statements, tmp_path):
            failed[case.name] = changed
        load_elsewhere(tmp_path)
        # A file of the 1.2 suite that has no 1.2-only syntax is read as 2021.
        own_dialects = ["out.trigs", "out.nq"][: 1 + (suite == "rdf-1.2")]
        assert not all(write(statements, tmp_path / name) for name in own_dialects), case
    assert failed == {}


def test_a_2021_parser_reads_the_same_from_the_w3c_cases_and_their_exports(shared, tmp_path):
    cases = positive_cases(shared / "w3c" / "rdf-star-2021")
    for extension in ("trigs", "nqs"):
        exports = [tmp_path / f"{number}.{extension}" for number in range(len(cases))]
        for case, export in zip(cases, exports, strict=True):
            write(read(case), export)
        pairs = zip(cases, load_in_2021(cases), load_in_2021(exports), strict=True)
        assert [case.name for case, given, exported in pairs if given != exported] == []


def test_a_2021_parser_loads_exports_of_rdf_1_2(shared, tmp_path):
    for number, case in enumerate(positive_cases(shared / "w3c" / "rdf-1.2")):
        statements = read(case)
        for name in STAR:
            write(statements, tmp_path / f"{number}{name}")
    assert len(load_in_2021(paths := sorted(tmp_path.iterdir()))) == len(paths)


@pytest.mark.parametrize("folder", ["inputs", "samples"])
def test_published_files_round_trip(shared, tmp_path, folder):
    with (shared / folder / "index.tsv").open() as index:
        names = [row["file"] for row in csv.DictReader(index, delimiter="\t") if not row.get("error_line")]
    failed = {}
    for name in names:
        (outputs := tmp_path / name).mkdir()
        statements = read(shared / folder / name)
        large = len(statements) > 1000
        if changed := changed_by(statements, outputs, ("out.ttl", "out.parquet", "out.ttls") if large else OUTPUTS):
            failed[name] = changed
        if not large:
            load_elsewhere(outputs)
    assert failed == {}
    assert len(load_in_2021(tmp_path.glob("*/out.ttls"))) == len(names)


names = st.sampled_from(["a", "b", "1", "a.", "a.b", "-a", "é", "a%20b", "a,b;c", "a/b#c", "", "true"])
iris = names.map(lambda name: f"<{EX}{name}>")
blanks = st.sampled_from(["_:x", "_:y", "_:s0", "_:q0"])
texts = st.text(max_size=6) | st.sampled_from(["=1+1", "_:x", "<<( a )>>", '" )>>', "a\r\nb", " ", "a--ltr", "# |}"])
literals = st.one_of(
    texts.map(string),
    st.tuples(texts.map(string), st.sampled_from(["@en", "@de-ch", "@ar--rtl", f"^^<{EX}a>"])).map("".join),
    st.tuples(
        st.sampled_from(["01", "+1", "1.", "1.50", ".5", "1e3", "true", "TRUE", "\u0661"]),
        st.sampled_from(["integer", "decimal", "double", "boolean"]),
    ).map(lambda typed: f'"{typed[0]}"^^<{XSD}{typed[1]}>'),
)
subjects = iris | blanks
objects = st.recursive(
    subjects | literals, lambda inner: st.tuples(subjects, iris, inner).map(lambda t: "<<( {} {} {} )>>".format(*t))
)


@st.composite
def statement_texts(draw):
    quoted = st.tuples(subjects, iris, objects).map(lambda triple: "<< {} {} {} >>".format(*triple))
    triple = " ".join(draw(st.tuples(subjects | quoted, iris, objects)))
    triple += draw(st.sampled_from(["", "", f" ~ <{EX}r{draw(st.integers(0, 9))}>"]))
    block = " ; ".join(map(" ".join, draw(st.lists(st.tuples(iris, objects), max_size=3))))
    if draw(st.booleans()):
        text = f"{triple} {{| {block} |}} ." if block else f"{triple} ."
    else:
        text = f"<< {triple} >> {block} ."
    return draw(st.sampled_from(["{}", "{}", ":g {{ {} }}", "_:g {{ {} }}"])).format(text)


@pytest.mark.filterwarnings("ignore:Parsing weird boolean")
@settings(phases=[Phase.generate])  # to shrink a failure would take minutes
@given(st.lists(statement_texts(), max_size=4))
def test_any_graph_round_trips(tmp_path_factory, lines):
    folder = tmp_path_factory.mktemp("graph")
    (source := folder / "source.trig").write_bytes("\n".join([f'VERSION "1.2" PREFIX : <{EX}>', *lines]).encode())
    statements = read(source)
    assert changed_by(statements, folder) == []
    assert not any(write(statements, folder / name) for name in WHOLE)
    load_elsewhere(folder)


def test_one_wide_statement_does_not_widen_every_row_of_a_csv(workspace, tmp_path):
    statements = stored(ingest(workspace, f":a :b :c {{| :k {', '.join(map(str, range(99)))} |}} . :d :e :f ."))
    assert changed_by(statements, tmp_path, ["out.csv"]) == []
    assert (tmp_path / "out.csv").read_text().endswith(",,,true\n")


def test_batches_join_without_a_seam(workspace, tmp_path, monkeypatch):
    lines = [f":g{n % 3} {{ :s{n} :p << :s{n % 2} :p :o >> {{| :k {n} ; :j {n % 4} |}} }}" for n in range(11)]
    statements = stored(ingest(workspace, "\n".join(lines)))
    monkeypatch.setattr(rows, "BATCH", 2)
    assert changed_by(statements, tmp_path) == []


@pytest.mark.parametrize(
    ("text", "name", "said"),
    [
        (":g { :a :b :c }", "out.ttl", "named graphs are merged into the default graph (1)"),
        (":a :b :c ~ :r {| :k :v |} .", "out.ttls", "statements lose their reifiers (1)"),
        (":a :b :c {| :k 1 ; :j 1 |} {| :k 2 ; :j 2 |} .", "out.nt", "become one in a 2021 store (2)"),
        (':a :b "c"@ar--rtl .', "out.nt", "literals lose their text direction (1)"),
        ("<< :a :b :c ~ :r >> .", "out.trigs", "are left out (1)"),
        (":a :b << << :c :d :e >> :f :g >> .", "out.nq", "become reifiers (1)"),
    ],
)
def test_what_a_format_cannot_hold_is_said_before_writing(workspace, tmp_path, caplog, monkeypatch, text, name, said):
    ingest(workspace, text)
    assert workspace.export(tmp_path / "out.jsonl") == []
    (target := tmp_path / name).write_text("as before")

    def full_disk(*_):
        raise KgstarError("No space left")

    monkeypatch.setattr("kgstar.api.writing.write_statements", full_disk)
    with pytest.raises(KgstarError):
        workspace.export(target)
    assert said in caplog.text
    assert target.read_text() == "as before"
