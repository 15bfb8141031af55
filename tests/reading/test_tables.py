"""CSV, TSV, JSON Lines and frames."""

import csv
import io

import pandas as pd
import pytest
import rdflib
from hypothesis import given
from hypothesis import strategies as st

from kgstar import KgstarError
from kgstar.graph import terms
from kgstar.readers import read_statements

CLEAN = ["ana ran club | since 2011", "bo ran Club, Ltd"]
SAME = {
    "bare.csv": 'ana,ran,club,since,2011\nbo,ran,"Club, Ltd"\n',
    "header.csv": 's,p,o,k,v\nana,ran,club,since,2011\nbo,ran,"Club, Ltd",,\n',
    "excel.CSV": "\ufeffsep=;\r\nStaff;;\r\n\r\nSubject;Predicate;Object\r\n"
    "ana;ran;club;since;2011\r\n;;\r\nbo;ran;Club, Ltd",
    "mac.csv": 'ana, ran, club, since, 2011\rbo, ran, "Club, Ltd"\r',
    "wide.tsv": "head\ttail\trelation\tsince\nana\tclub\tran\t2011\nbo\tClub, Ltd\tran\t\n",
    "index.csv": ',subject,predicate,object,key 1,value 1\n0,ana,ran,club,since,2011\n1,bo,ran,"Club, Ltd",,\n',
    "unicode.txt": "ana\tran\tclub\tsince\t2011\r\nbo\tran\tClub, Ltd\r\n".encode("utf-16"),
    "records.json": '[\n {"s":"ana","p":"ran","o":"club","since":2011},\n {\n"o":"Club, Ltd","s":"bo","p":"ran"}]',
    "a.jsonl": '{"s":"ana","p":"ran","o":"club","q":[["since",2011]]}\n{"o":"Club, Ltd","s":"bo","p":"ran"}\n',
}


@pytest.mark.parametrize("name", SAME)
def test_one_table_in_every_form(ingest, shown, name):
    ingest(SAME[name], name)
    assert shown() == CLEAN


def test_frames(workspace, shown):
    rows = {"subject": ["ana", "bo"], "predicate": "ran", "object": ["club", "Club, Ltd"], "since": [2011, None]}
    workspace.ingest(pd.DataFrame(rows))
    assert shown() == CLEAN
    assert workspace.ingest(workspace.statements())["statements"] == 2
    workspace.ingest(pd.DataFrame([[rdflib.URIRef("x:a"), "said", rdflib.Literal("1\n2", lang="en")]], dtype=object))
    assert list(workspace.statements().iloc[-1][:3]) == ["<x:a>", "<urn:name:said>", '"1\\n2"@en']


@pytest.mark.parametrize(
    ("cell", "term"),
    [
        ("Q5", "<http://www.wikidata.org/entity/Q5>"),
        ("https://example.org/a b", "<https://example.org/a%20b>"),
        ('"x"@EN', '"x"@en'),
        ("-3", terms.typed("-3", "integer")),
        ("007", "<urn:name:007>"),
        ("1,5", terms.typed("1.5", "decimal")),
        ("1,234.5", terms.typed("1234.5", "decimal")),
        ("TRUE", terms.typed("true", "boolean")),
        *(
            (date, terms.typed("2020-03-14", "date"))
            for date in ("2020-03-14", "14.3.2020", "3/14/2020", "14/03/2020", "14 Mar 2020", "March 14, 2020")
        ),
        ("'=SUM(A1)", "<urn:name:=SUM(A1)>"),
        ("<5", "<urn:name:%3C5>"),
    ],
)
def test_cells(ingest, workspace, cell, term):
    ingest(f'Q1;P2;"{cell.replace(chr(34), 2 * chr(34))}";P3;Q4\n', "a.csv")
    (row,) = workspace.statements().itertuples()
    assert (row.predicate, row.object) == ("<http://www.wikidata.org/prop/direct/P2>", term)
    assert row.qualifiers == [("<http://www.wikidata.org/prop/qualifier/P3>", "<http://www.wikidata.org/entity/Q4>")]


@pytest.mark.parametrize("cells", [("52,000", "1,234.5"), ("52.000", "1234,5"), ("52 000", "1\xa0234,5")])
def test_the_rest_of_a_table_tells_how_numbers_are_written(ingest, shown, cells):
    ingest("s;p;o;tax\na;earns;{};n/a\nb;earns;{};#DIV/0!\n".format(*cells), "a.csv")
    assert shown() == ["a earns 52000", "b earns 1234.5"]


def test_numbers_are_names_where_they_are_also_subjects(ingest, workspace):
    ingest("1,knows,2\n2,knows,1\n2,knows,3\n1,age,2\n2,age,40\n3x,age,41\n", "a.csv")
    objects = list(workspace.statements().object)
    assert objects == [*map(terms.named, "213"), *(terms.typed(age, "integer") for age in ("2", "40", "41"))]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,b", "needs a subject"),
        ("a,b,c,key", "is empty"),
        ("a,,c", "is empty"),
        ('a,b,"c\nd,e,f', "quote is not closed"),
        ("a,b,01/02/2024", "day or the month first"),
        ('a,b,"1,234"', "1234 or 1.234"),
        ("a,b,<http://a b>", "not an RDF term"),
        ("a,b,é", "Save it as UTF-8"),
    ],
)
def test_broken_rows(ingest, row, message):
    with pytest.raises(KgstarError, match=f"a.csv, line 2: .*{message}"):
        ingest(f"x,y,z\n{row}\n".encode("latin-1"), "a.csv")


def test_a_fault_is_counted_in_what_the_input_is_made_of(ingest, workspace):
    frame = pd.DataFrame({"subject": ["a", "b"], "predicate": ["p", ""], "object": ["c", "d"]})
    with pytest.raises(KgstarError, match=r"a\.json, record 2: .*is empty"):
        ingest(frame.to_json(orient="records", indent=2), "a.json")
    with pytest.raises(KgstarError, match=r"a\.parquet, row 2: .*is empty"):
        ingest(frame.to_parquet(), "a.parquet")
    with pytest.raises(KgstarError, match=r"frame, row 2: .*is empty"):
        workspace.ingest(frame)


def test_skipping_rows(ingest, shown):
    assert ingest("a,b,c,k,v,j\nx,y,z\n", "a.csv", skip_invalid=True)["read"][0]["skipped"] == 1
    assert shown() == ["x y z"]


def test_header_option(ingest):
    assert ingest("who,verb,what\na,b,c\n", "a.csv", header=True)["statements"] == 1
    assert ingest("s,p,o\na,b,c\n", "a.csv", header=False)["statements"] == 2


NAME = st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1, max_size=6).filter(
    lambda name: name == name.strip() and not set(name) & set(";|'\ufeff")
)


@given(
    st.lists(st.sampled_from([3, 5, 7]).flatmap(lambda size: st.lists(NAME, min_size=size, max_size=size)), min_size=1)
)
def test_with_names_every_row_comes_back(tmp_path_factory, rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    path = tmp_path_factory.getbasetemp() / "names.csv"
    path.write_bytes(text.getvalue().encode())
    read = read_statements([path, path], names=True)
    names = [terms.name_of(term) for term in read.terms.to_pylist()]
    assert len(names) == len({name for row in rows for name in row})
    assert [[names[term] for term in triple] for triple in read.triples] == [row[:3] for row in rows * 2]
    assert list(read.offsets[1:] - read.offsets[:-1]) == [
        len({*zip(row[3::2], row[4::2], strict=True)}) for row in rows * 2
    ]
