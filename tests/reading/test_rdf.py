"""From RDF in each syntax to statements."""

import base64
import bz2
import gzip
import lzma

import pytest
import rdflib

from kgstar import KgstarError
from kgstar.readers import source

EX = "http://example.org/"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
TRIPLE = f"<{EX}a> <{EX}p> <{EX}b>"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (":a :p :b {| :k 1 |} . << :a :p :b >> :j 2 .", [":a :p :b | :j 2 | :k 1"]),
        (":a :p :b {| :k 1 |} . :a :p :b {| :k 2 |} .", [":a :p :b | :k 1 | :k 2"]),
        (
            ":a :p :b {| :k 1 ; :j 2 |} . :a :p :b {| :j 2 ; :k 1 |} . << :a :p :b >> :i 3 .",
            [":a :p :b | :i 3 | :j 2 | :k 1"],
        ),
        (
            ":a :p :b {| :k 1 ; :j 2 |} . :a :p :b {| :k 3 |} . :a :p :b {| :i 4 |} .",
            [":a :p :b | :i 4", ":a :p :b | :j 2 | :k 1", ":a :p :b | :k 3"],
        ),
        ('VERSION "1.2" :a :p :b {| :k 1 |} . :a :p :b {| :j 2 |} .', [":a :p :b | :j 2", ":a :p :b | :k 1"]),
        (":a :p :b ~ {| :k 1 |} . :a :p :b {| :j 2 |} .", [":a :p :b | :j 2", ":a :p :b | :k 1"]),
        (":a :p :b ~ :r . :a :p :b ~ :s {| :k 1 |} . :r :j 2 .", [":a :p :b | :j 2", ":a :p :b | :k 1"]),
        (":x :says << :a :p :b >> .", [":x :says << :a :p :b >>"]),
        ("<< << :a :p :b >> :k 1 >> :j 2 .", ["?<< :a :p :b >> :k 1 | :j 2"]),
        (":a :p :b {| :k 1 {| :j 2 |} |} .", [":a :p :b | :k 1", "?<< :a :p :b >> :k 1 | :j 2"]),
        ("[] rdf:subject :a ; rdf:predicate :p ; rdf:object :b ; :k 1 .", ["?:a :p :b | :k 1"]),
        (":r rdf:subject :a ; rdf:object :b .", [":r rdf:object :b", ":r rdf:subject :a"]),
        (":r rdf:reifies <<( :a :p :b )>> , <<( :a :p :c )>> ; :k 1 .", ["?:a :p :b | :k 1", "?:a :p :c | :k 1"]),
        ("", []),
    ],
)
def test_which_annotations_belong_together(ingest, shown, text, expected):
    ingest(text)
    assert shown() == expected


@pytest.mark.parametrize("block_bytes", [16, 1 << 20])
@pytest.mark.parametrize(
    "decoy", ['"~ <<("', "<http://example.org/~me>", r":x\~y", '"""\n~\nVERSION "1.2"\n"""', "1 # ~ <<(\n", ":version"]
)
def test_signs_of_1_2_count_only_as_syntax(ingest, monkeypatch, decoy, block_bytes):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    report = ingest(f":c :q {decoy} .\n<< :a :p :b >> :k 1 .\n<< :a :p :b >> :j 2 .\n", format="turtle")
    assert (report["qualified"], report["read"][0]["merged"]) == (1, 1)


def test_dialect_overrides(ingest):
    text = ":a :p :b {| :k 1 |} . :a :p :b {| :j 2 |} ."
    assert ingest(text, dialect="1.2")["statements"] == 2
    assert ingest('VERSION "1.2" ' + text, dialect="2021")["statements"] == 1


XML = f"""<?xml version="1.0" encoding="ENCODING"?>
<rdf:RDF xmlns:rdf="{RDF}" xmlns:e="{EX}">
  <rdf:Description rdf:about="{EX}a"><e:p rdf:ID="r" rdf:resource="{EX}b"/></rdf:Description>
  <rdf:Description rdf:about="#r"><e:k>é</e:k></rdf:Description>
</rdf:RDF>"""
ENCODED = base64.urlsafe_b64encode(f"<<{TRIPLE}>>".encode()).decode()
TURTLE = f'@prefix : <{EX}> .\n:a :p :b {{| :k "é" |}} .\n'
LINES = f'{TRIPLE} .\n<< {TRIPLE} >> <{EX}k> "é" .\n'
SAME = {
    "a.ttl": TURTLE.encode(),
    "bom.TTLS": TURTLE.replace("\n", "\r\n").encode("utf-8-sig"),
    "wide.ttl": TURTLE.encode("utf-16"),
    "a.ttl.gz": gzip.compress(TURTLE.encode()),
    "unpacked.ttl.gz": TURTLE.encode(),
    "a.nt.bz2": bz2.compress(LINES.encode()),
    "a.nq.XZ": lzma.compress(LINES.encode()),
    "a.ntx": LINES.encode(),
    "rdf.tsv": LINES.replace(" ", "\t").encode(),
    "rdf.txt": b"# a comment\n" + TURTLE.encode(),
    "new.nt": f'{TRIPLE} .\n_:r <{RDF}reifies> <<( {TRIPLE} )>> .\n_:r <{EX}k> "\\u00E9" .'.encode(),
    "rdf4j.ttl": f'{TRIPLE} . <urn:rdf4j:triple:{ENCODED}> <{EX}k> "é" .'.encode(),
    "a.owl": XML.replace("ENCODING", "UTF-8").encode(),
    "latin.rdf": XML.replace("ENCODING", "ISO-8859-1").encode("latin-1"),
    "wide.xml": XML.replace("ENCODING", "UTF-16").encode("utf-16"),
    "ld.json": f"""{{"@context": {{"@vocab": "{EX}", "e": "{EX}", "rdf": "{RDF}"}}, "@graph": [
        {{"@id": "e:a", "p": {{"@id": "e:b"}}}},
        {{"rdf:subject": {{"@id": "e:a"}}, "rdf:predicate": {{"@id": "e:p"}}, "rdf:object": {{"@id": "e:b"}}, "k": "é"}}
    ]}}""".encode(),
}


@pytest.mark.parametrize("name", SAME)
def test_one_statement_in_every_form(ingest, workspace, name):
    ingest(SAME[name], name)
    (row,) = workspace.statements().itertuples()
    assert (f"{row.subject} {row.predicate} {row.object}", row.qualifiers) == (TRIPLE, [(f"<{EX}k>", '"é"')])
    assert row.asserted


@pytest.mark.parametrize("name", SAME)
def test_stdin_is_told_by_its_content(cli, name):
    assert "1 statement, 1 of them with 1 qualifier" in cli("ingest", "-", stdin=SAME[name]).stdout


def test_named_graphs_in_2021_lines(ingest, workspace):
    lines = [
        f'<< {TRIPLE} >> <{EX}k> "a <x:y>" <{EX}g> . # note',
        f"<< {TRIPLE} >> <{EX}j> <{EX}v> <{EX}g>.",
        f"<< {TRIPLE} >> <{EX}k> <{EX}v> .",
        f"<{EX}c> <{EX}q> << {TRIPLE} >> <{EX}h> .",
    ]
    ingest("\n".join(lines), "a.nq")
    frame = workspace.statements().fillna("")
    assert list(zip(frame.graph, map(len, frame.qualifiers), strict=True)) == [
        (f"<{EX}g>", 2),
        ("", 1),
        (f"<{EX}h>", 0),
    ]


def test_literals_are_kept_exactly(ingest, workspace):
    ingest(r':a :p "01"^^xsd:integer, 1.50, "a .\n\"b\""@en, "x"@ar--rtl .')
    xsd = "^^<http://www.w3.org/2001/XMLSchema#"
    expected = [f'"01"{xsd}integer>', f'"1.50"{xsd}decimal>', r'"a .\n\"b\""@en', '"x"@ar--rtl']
    assert list(workspace.statements().object) == expected


def test_rdflib_graph(workspace, shown):
    text = f"""@prefix e: <{EX}> . @prefix rdf: <{RDF}> . e:a e:p e:b .
        [] a rdf:Statement ; rdf:subject e:a ; rdf:predicate e:p ; rdf:object e:b ; e:k "two\\nlines" ."""
    workspace.ingest(rdflib.Graph().parse(data=text))
    assert shown() == ["e:a e:p e:b | e:k two\nlines"]
    assert workspace.ingest(rdflib.Graph().parse(data=text))["read"][0]["status"] == "unchanged"


def nested(opening, core, closing, depth):
    return opening * depth + core + closing * depth


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
BROKEN = {
    "annotation.nt": (f"{TRIPLE} .\n<< {TRIPLE} >> <{EX}k> 1 .", "line 2: not a line of N-Triples"),
    "no-object.nq": (f"<< {TRIPLE} >> <{EX}k> .", "line 1: not a line of N-Quads"),
    "graph.nt": (f"{TRIPLE} <{EX}g> .", "line 1"),
    "latin.ttl": (f'{TRIPLE} .\n<{EX}a> <{EX}p> "é" .'.encode("latin-1"), "line 2.*UTF-8"),
    "cut.ttl.gz": (gzip.compress(TURTLE.encode())[:-9], "cut short"),
    "cut.rdf": (XML.replace("ENCODING", "UTF-8")[:-10], "line 5: broken XML"),
    "iri.rdf": (XML.replace("ENCODING", "UTF-8").replace('"#r"', '"a b"'), "line 4"),
    "laughs.rdf": (f'<!DOCTYPE r [<!ENTITY e0 "ha">{LAUGHS}]><r/>', "limit of 4096"),
    "external.rdf": ('<!DOCTYPE r [<!ENTITY e SYSTEM "other.xml">]><r>&e;</r>', "nothing is fetched"),
    "deep.xml": (nested("<a>", "", "</a>", 500), "limit of 128"),
    "remote.jsonld": ('{\n"@context": "context.jsonld", "name": "x"}', "line 2.*nothing is fetched"),
    "star.jsonld": ('{"@id": "x:a", "x:p": {"@id": "x:b", "@annotation": {"x:k": 1}}}', "JSON-LD-star"),
    "deep.jsonld": (nested('{"x:p":', "1", "}", 5000), "limit of 128"),
    "deep.ttls": (":a :p " + nested("<<( :a :p ", ":b", " )>>", 100_000) + " .", "line 1.*limit of 64"),
    "deep-2021.ttls": (nested("<< ", ":a", " :p :b >>", 1000) + " :k 1 .", "limit of 64"),
    "long.ttls": (f':a :p "{"x" * (9 << 20)}" .', "limit of 8 MB"),
    "longer.ttls": (f':a :p "{"x" * (20 << 20)}" .', "limit of 8 MB"),
    "encoded.ttls": ("<urn:rdf4j:triple:abcd> :k 1 .", "does not encode a triple"),
    "sheet.xlsx": (b"PK\x03\x04\x14\x00\x00", "save the sheet as CSV"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_broken_file_is_refused_whole(workspace, write, name):
    content, message = BROKEN[name]
    with pytest.raises(KgstarError, match=f"{name}.*{message}"):
        workspace.ingest(write(":a :p :b .", "good.ttls"), write(content, name))
    assert not workspace.path.exists()


@pytest.mark.parametrize("block_bytes", [16, 1 << 20])
def test_skipping_keeps_no_half_statement(ingest, shown, monkeypatch, block_bytes):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    text = '''
        :a :p :b {| :k 1 ; :j oops |} .
        :c :p """two .
        lines""" , 1.5 .
        << :d :p :e >> :k 1 .
        :d :p :e .
        << :d :p :e >> :j "open .
        PREFIX x: <http://example.org/x#>
        :g { :f :p x:a.b {| :k 1 |} . :f :p no:prefix . :h :p :i }
        :m :p :n ~ :r {| :k 1 |} .
        :r :j no:prefix .
        :z :p'''
    (read,) = ingest(text, "a.trigs", skip_invalid=True)["read"]
    assert shown() == [":c :p 1.5", ":c :p two .\n        lines", ":f :p x:a.b | :k 1", ":h :p :i"]
    assert read["skipped"] == 5
    assert [fault.split("line ")[1].split(":")[0] for fault in read["faults"]] == ["2", "7", "9", "11", "12"]


def test_skipping_lines(ingest, workspace):
    text = f'<< {TRIPLE} >> <{EX}k> "1" .\n<< {TRIPLE} >> <{EX}j> "2 .\n<{EX}a> <{EX}q> <{EX}c> .\n<a b> <c> <d> .\n'
    assert ingest(text, "a.nt", skip_invalid=True)["read"][0]["skipped"] == 2
    assert list(workspace.statements().predicate) == [f"<{EX}q>"]
