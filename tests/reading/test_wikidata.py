"""Wikidata's JSON and Wikibase's RDF."""

import datetime
import json

import pyoxigraph as ox
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgstar import KgstarError, Workspace
from kgstar.readers import quads, source, wikidata_json
from kgstar.readers.wikibase_values import moment

JULIAN = "http://www.wikidata.org/entity/Q1985786"


def snak(value, datatype=None):
    if value in ("novalue", "somevalue"):
        return {"snaktype": value}
    value = {"entity-type": "item", "numeric-id": value} if isinstance(value, int) else value
    return {"snaktype": "value", "datavalue": {"value": value}, "datatype": datatype}


def claim(name, value, datatype=None, **more):
    return {"id": name, "mainsnak": snak(value, datatype), "rank": "normal", **more}


def labels(**texts):
    return {language: {"language": language, "value": text} for language, text in texts.items()}


CITED = [{"hash": "abc", "snaks": {"P248": [snak(3)]}}]
ENTITIES = [
    {"id": "Q5", "labels": labels(en="human"), "claims": {"P279": [claim("Q5$a", 3, references=CITED)]}},
    {
        "id": "Q1",
        "labels": labels(en="Ana", de="Anna"),
        "claims": {
            "P31": [claim("q1$a", 5, references=CITED), claim("Q1$b", 6, rank="deprecated")],
            "P40": [claim("Q1$c", "novalue")],
            "P22": [claim("Q1$d", "somevalue", qualifiers={"P582": [snak("novalue")], "P580": [snak("somevalue")]})],
            "P569": [claim("Q1$e", {"time": "-0044-00-00T00:00:00Z", "precision": 9}, rank="preferred")],
            "P625": [claim("Q1$f", {"latitude": 1.5, "longitude": 2})],
            "P18": [claim("Q1$g", "A b's.jpg", "commonsMedia")],
            "P856": [claim("Q1$h", "http://example.org/100%", "url")],
            "P1448": [claim("Q1$i", {"text": "安", "language": "zh-classical"})],
            "P2048": [claim("Q1$j", {"amount": "+1.6", "unit": "1"})],
        },
    },
    {"id": "P31", "labels": labels(en="instance of"), "claims": []},
    {"id": "Q2", "labels": [], "claims": {"P31": [claim("Q2$a", 5)]}},
]
SITE = "http://www.wikidata.org/"
PATHS = {"wd": "entity/", "s": "entity/statement/", "ref": "reference/", "p": "prop/", "wdt": "prop/direct/"}
PATHS |= {"ps": "prop/statement/", "pq": "prop/qualifier/", "pr": "prop/reference/", "wdno": "prop/novalue/"}
RDF = "".join(f"@prefix {name}: <{SITE}{path}> . " for name, path in PATHS.items()) + (
    """@prefix wikibase: <http://wikiba.se/ontology#> . @prefix prov: <http://www.w3.org/ns/prov#> .
    wd:Q5 a wikibase:Item ; rdfs:label "human"@en ; p:P279 s:Q5-a . s:Q5-a ps:P279 wd:Q3 ; prov:wasDerivedFrom ref:abc .
    ref:abc a wikibase:Reference ; pr:P248 wd:Q3 .
    <https://en.wikipedia.org/wiki/Ana> <http://schema.org/about> wd:Q1 ; <http://schema.org/name> "Ana"@en .
    wd:Q1 a wdno:P40 ; rdfs:label "Ana"@en , "Anna"@de ; wdt:P31 wd:Q5 ; wdt:P22 [] ; p:P31 s:q1-a , s:Q1-b ;
        p:P40 s:Q1-c ; p:P22 s:Q1-d ; p:P569 s:Q1-e ; p:P625 s:Q1-f ; p:P18 s:Q1-g ; p:P856 s:Q1-h ; p:P1448 s:Q1-i ;
        p:P2048 s:Q1-j .
    s:q1-a a wikibase:BestRank ; wikibase:rank wikibase:NormalRank ; ps:P31 wd:Q5 ; prov:wasDerivedFrom ref:abc .
    s:Q1-b wikibase:rank wikibase:DeprecatedRank ; ps:P31 wd:Q6 .
    s:Q1-c a wdno:P40 ; wikibase:rank wikibase:NormalRank .
    s:Q1-d a wdno:P582 ; ps:P22 [] ; pq:P580 <http://www.wikidata.org/.well-known/genid/1> .
    s:Q1-e wikibase:rank wikibase:PreferredRank ; ps:P569 "-0043-01-01T00:00:00Z"^^xsd:dateTime .
    s:Q1-f ps:P625 "Point(2 1.5)"^^<http://www.opengis.net/ont/geosparql#wktLiteral> .
    s:Q1-g ps:P18 <http://commons.wikimedia.org/wiki/Special:FilePath/A%20b%27s.jpg> .
    s:Q1-h ps:P856 <http://example.org/100%> .
    s:Q1-i ps:P1448 "安"@zh-classical .
    s:Q1-j ps:P2048 "+1.6"^^xsd:decimal .
    wd:P31 rdfs:label "instance of"@en .
    wd:Q2 p:P31 s:Q2-a . s:Q2-a ps:P31 wd:Q5 ."""
)
LINES = [json.dumps(entity) for entity in ENTITIES]
DUMP = "[\n" + ",\n".join(LINES) + "\n]\n"


def content(workspace):
    frame = workspace.statements().fillna("")
    return sorted((*row[:3], sorted(row[3]), *row[4:]) for row in frame.itertuples(index=False))


@pytest.mark.parametrize(
    ("options", "statements"),
    [({}, 12), ({"instance_of": "Q5"}, 11), ({"property": ["P31", "wdt:P40"]}, 4), ({"instance_of": "Q6"}, 0)],
)
def test_json_and_rdf_agree(write, tmp_path, monkeypatch, options, statements):
    monkeypatch.setattr(quads, "BATCH", 13)
    from_json, from_rdf = Workspace(tmp_path / "json"), Workspace(tmp_path / "rdf")
    assert from_json.ingest(write(DUMP, "a.json"), **options)["statements"] == statements
    from_rdf.ingest(write(RDF), **options)
    assert content(from_json) == content(from_rdf)


@pytest.mark.parametrize(("text", "name"), [(DUMP, "a.json"), (RDF, "a.ttls")], ids=["json", "rdf"])
def test_limit_and_language(ingest, shown, text, name):
    assert ingest(text, name, limit=1, instance_of="Q5", property="P31", language="de,en")["statements"] == 2
    assert "Anna wdt:P31 human | prov:wasDerivedFrom REF" in [
        line.replace("instance of", "wdt:P31").replace("wdref:abc", "REF").replace("ref:abc", "REF") for line in shown()
    ]


def test_what_is_learnt_and_vetoed(ingest, encoding):
    more = {"id": "Q7", "claims": {"P40": [claim("Q7$a", 6, qualifiers={"P582": [snak(2)]})]}}
    more["claims"]["P31"] = [claim("Q7$b", 5, qualifiers={"P582": [snak("novalue")]})]
    report = ingest("\n".join([*LINES, json.dumps(more)]), "a.jsonl")
    assert report["unlearnt"] == {
        "deprecated": 1,
        "no value": 1,
        "no value (qualifiers)": 2,
        "unknown value": 1,
        "identifiers and one-off text": 2,
    }
    encoded = encoding()
    q1, q5, q6, q7 = encoded.ids_of([f"<{SITE}entity/Q{number}>" for number in (1, 5, 6, 7)], [0] * 4)
    p31, p40, p582 = encoded.relation_ids(
        [f"<{SITE}prop/{path}>" for path in ("direct/P31", "direct/P40", "qualifier/P582")]
    )
    assert encoded.settled.triples.tolist() == [[q1, p31, q6]]
    assert encoded.closed.tolist() == [[q1, p40]]
    assert encoded.closed_keys.tolist() == [[q7, p31, q5, p582]]


@pytest.mark.parametrize(
    "text",
    [
        "[\r\n" + ",\r\n".join(LINES) + ",\r\n",
        "[" + ",\n".join(LINES) + "]",
        "\n\n".join(LINES),
        json.dumps(ENTITIES),
        json.dumps(ENTITIES, indent=2),
        json.dumps({"entities": {entity["id"]: entity for entity in ENTITIES} | {"Q9": {"missing": ""}}}, indent=1),
    ],
    ids=["cut", "brackets on entity lines", "lines", "one line", "pretty", "reply"],
)
def test_containers(ingest, workspace, write, tmp_path, text):
    ingest(text, "a.json")
    (dump := Workspace(tmp_path / "dump")).ingest(write(DUMP, "dump.json"))
    assert content(workspace) == content(dump)


def test_helper_processes_change_nothing(ingest, workspace, monkeypatch):
    text = "\n".join([*LINES, "{broken", *(LINES[1].replace("1$", f"{n}$") for n in range(10, 30)), "{broken"])
    alone = ingest(text, "a.json", skip_invalid=True)
    monkeypatch.setattr(source, "BLOCK_BYTES", 600)
    monkeypatch.setattr(wikidata_json, "BLOCKS_ALONE", 3)
    monkeypatch.setattr(wikidata_json.pa, "cpu_count", lambda: 3)
    shared = ingest(text, "a.json", skip_invalid=True)
    assert shared["read"][0] == alone["read"][0] | {"status": "unchanged"}
    assert "line 26" in shared["read"][0]["faults"][1]


@pytest.mark.parametrize(
    "bad",
    [
        claim("Q8$b", {"time": "soon"}),
        claim("Q8$b", {"id": "Q1> <x"}),
        claim("Q8> <x", 1),
        {"mainsnak": {}},
        claim("", {}),
    ],
)
def test_broken_entity_is_refused_or_skipped_whole(ingest, workspace, bad):
    broken = json.dumps({"id": "Q8", "claims": {"P1": [claim("Q8$a", 1, references=CITED), bad]}})
    with pytest.raises(KgstarError, match=r"a\.json, line 2"):
        ingest(f"[\n{broken},\n{LINES[0]}\n]", "a.json")
    ingest(f"[\n{broken},\n{LINES[0]}\n]", "a.json", skip_invalid=True)
    assert [term.rpartition("/")[2] for term in workspace.statements().subject] == ["Q5>", "abc>", "Q5>"]


def test_truthy_triples_count_without_a_node(ingest, shown):
    ingest(RDF.split("wd:Q5")[0] + "wd:Q1 a wikibase:Item , wdno:P3 ; wdt:P1 wd:Q2 .")
    assert shown() == ["?wd:Q1 wdt:P3 wdno:P3 | wikibase:rank wikibase:NormalRank", "wd:Q1 wdt:P1 wd:Q2"]


def test_forgiven_terms_are_valid_again(ingest, workspace):
    ingest(RDF + ' wd:Q1 wdt:P9 <http://example.org/a|b#c#d> , "x"@toolongasubtag .')
    for term in workspace.statements().object:
        assert list(ox.parse(f"<x:s> <x:p> {term} .", ox.RdfFormat.N_TRIPLES))


def test_filters_are_refused_elsewhere(ingest):
    for text, name in [(":a :p :b .", "a.ttls"), ("a,b,c", "a.csv")]:
        with pytest.raises(KgstarError, match="apply only to Wikidata"):
            ingest(text, name, limit=1)


@pytest.mark.parametrize(
    ("time", "precision", "calendar", "expected"),
    [
        ("+00000002013-12-00", 10, "", "2013-12-01"),
        ("+1990-05-03", 9, "", "1990-01-01"),
        ("+2001-02-31", 11, "", "2001-02-28"),
        ("-0001-00-00", 9, "", "0000-01-01"),
        ("-13798000000-00-00", 3, "", "-13798000000-01-01"),
        ("+1582-10-05", 11, JULIAN, "1582-10-15"),
        ("+1700-02-29", 11, JULIAN, "1700-03-11"),
        ("-0044-03-15", 11, JULIAN, "-0043-03-13"),
        ("+1500-00-00", 9, JULIAN, "1500-01-01"),
    ],
)
def test_times(time, precision, calendar, expected):
    assert moment(f"{time}T00:00:00Z", precision, calendar).startswith(f'"{expected}T00:00:00Z"')


@given(st.dates(datetime.date(1900, 3, 1), datetime.date(2100, 2, 1)))
def test_julian_days_are_thirteen_behind_in_our_time(day):
    assert moment(f"+{day}T00:00:00Z", 11, JULIAN).startswith(f'"{day + datetime.timedelta(13)}T')
