"""What is learnt from, and what terms are called."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgstar import KgstarError
from kgstar.graph import columns, terms
from kgstar.graph.terms import typed

EX = "http://example.org/"


def spelt(encoded, facts):
    def short(term):
        return terms.text_of(term) if term[0] == '"' else term.removeprefix("<" + EX)[:-1]

    entities, relations = (list(map(short, listed)) for listed in (encoded.entities, encoded.relations))
    pairs = [f" {relations[key]} {entities[value]}" for key, value in facts.pairs]
    return sorted(
        f"{entities[s]} {relations[p]} {entities[o]}" + "".join(pairs[facts.offsets[row] : facts.offsets[row + 1]])
        for row, (s, p, o) in enumerate(facts.triples)
    )


def test_dates_are_learnt_by_year(ingest, encoding):
    ingest(""":a :p :b {| :on "1990-05-03"^^xsd:date |} .
        :c :p :b {| :on "1990-01-02T03:04:05Z"^^xsd:dateTime, 1990 |} .
        :a :born "-0043"^^xsd:gYear . :c :born "1990-11-30" . :a :since 2011 .""")
    encoded = encoding()
    assert spelt(encoded, encoded.facts) == [
        "a born -0043",
        "a p b on 1990",
        "a since 2011",
        "c born 1990",
        "c p b on 1990",
    ]
    on, since = encoded.relation_ids([f"<{EX}on>", f"<{EX}since>"])
    asked = [
        typed("1990-12-31", "date"),
        typed("1990", "integer"),
        typed("2011-02", "gYearMonth"),
        typed("1991", "gYear"),
    ]
    found = encoded.ids_of(asked, [on, on, since, on])
    assert [encoded.entities[number] for number in found[:3]] == [typed("1990", "gYear")] * 2 + [
        typed("2011", "integer")
    ]
    assert found[3] == -1


def test_numbers_are_context_unless_they_are_a_few_levels(ingest, encoding):
    ingest("".join(f":e{n} :mass {n * n}.5 ; :stars {n % 3} .\n" for n in range(100)))
    encoded = encoding()
    ranges = [term for term, allowed in zip(encoded.entities, encoded.proposable_entities, strict=True) if not allowed]
    assert len(ranges) == 8
    assert dict(zip(encoded.relations, encoded.proposable_relations, strict=True)) == {
        f"<{EX}mass>": False,
        f"<{EX}stars>": True,
    }
    low, also_low, high, level = encoded.ids_of([typed(n, "int") for n in ("-5", "3", "99999", "+02")], [0, 0, 0, 1])
    assert low == also_low != high >= 0
    assert encoded.entities[level] == typed("2", "integer")


def test_text_is_learnt_if_it_recurs(ingest, encoding):
    codes = "".join(f':e{n} :code "{max(n, 1)}" .' for n in range(60))
    report = ingest(codes + ':a :is "red", "odd", true ; rdfs:label "x" . :b :is "red"^^xsd:string ; rdfs:label "x" .')
    encoded = encoding()
    assert spelt(encoded, encoded.facts) == ["a is red", "a is true", "b is red"]
    assert report["unlearnt"] == {"labels and descriptions": 2, "identifiers and one-off text": 61}
    assert (encoded.ids_of([rf'"r\u0065d"^^<{terms.XSD}string>', typed("1", "boolean")], [0, 0]) >= 0).all()


def test_doubts_are_settled_but_claims_and_proposals_are_open(ingest, encoding):
    text = """:a :p :b {| :confidence 0.9 ; <http://purl.org/dc/terms/source> :c |} . :c :p :d .
        :a :p :c {| :confidence 0.2 |} . :a :p :d {| :saidBy :b |} . << :b :p :a >> :k :c .
        << :b :p :c >> <urn:kgstar:confidence> 0.9 . :a :p << :c :p :d >> ."""
    report = ingest(text, opaque=":saidBy")
    encoded = encoding()
    assert spelt(encoded, encoded.facts) == ["a p b", "c p d"]
    assert spelt(encoded, encoded.settled) == ["a p c", "a p d"]
    reasons = ("proposals", "nested quotation", "opaque", "low confidence", "only quoted")
    assert report["unlearnt"] == dict.fromkeys(reasons, 1) | {"provenance (qualifiers)": 2}


def test_a_source_that_asserts_little_means_its_quotations(ingest):
    text = "<< :a :p :b >> :k :c . << :a :p :c >> <urn:kgstar:confidence> 0.9 . :x :says << :a :p :d ~ _:r >> ."
    report = ingest(text)
    assert (report["learnt"], report["read"][0]["quoted"]) == (1, "facts")
    assert ingest(text, quoted="claims")["learnt"] == 0


def test_a_fact_outlives_an_ingested_guess_at_it(ingest):
    ingest("<< :a :p :b >> <urn:kgstar:confidence> 0.9 .", "guess.ttls")
    assert ingest(":a :p :b .")["learnt"] == 1


def test_blank_nodes_are_found_by_their_iri(ingest, encoding, names):
    ingest("[] :p :b .")
    iri = f"<urn:kgstar:blank:{encoding().entities[0][2:]}>"
    assert encoding().ids_of([iri, "nonsense", "<x:y>"], [0, 0, -1]).tolist() == [0, -1, -1]
    assert names().resolve(iri) == encoding().entities[0]


NAMED = """@prefix wd: <http://www.wikidata.org/entity/> .
    :a :p :b, :c, "text" ; rdfs:label "Anna"@de, "Ana"@en . :b rdfs:label "Bo" . :c rdfs:label "Bo" .
    wd:Q1 <http://www.wikidata.org/prop/direct/P2> :a {| <http://www.wikidata.org/prop/qualifier/P2> :b |} .
    wd:P2 rdfs:label "likes"@en ."""


def test_names(ingest, names):
    ingest(NAMED)
    known = names()
    for typed_as in (f"<{EX}a>", f"{EX}a", ":a", "a", "Ana", "anna"):
        assert known.resolve(typed_as) == f"<{EX}a>"
    for typed_as in ("P2", "p2", "likes", "wd:P2"):
        assert known.resolve(typed_as, relation=True) == "<http://www.wikidata.org/prop/direct/P2>"
        assert known.resolve(typed_as, key=True) == "<http://www.wikidata.org/prop/qualifier/P2>"
    assert [known.resolve(text) for text in ("1990", "text", '"1990"^^xsd:gYear')] == [
        typed("1990", "integer"),
        '"text"',
        typed("1990", "gYear"),
    ]
    shown = known.display([f"<{EX}a>", f"<{EX}p>", "<http://www.wikidata.org/prop/direct/P2>", "<x:y>", '"a\\"é"@en'])
    assert shown == ["Ana", ":p", "likes", "<x:y>", 'a"é']
    with pytest.raises(KgstarError, match=r"could be :b \(Bo\), :c \(Bo\)"):
        known.resolve("Bo")
    with pytest.raises(KgstarError, match=r"Did you mean :a \(Ana\)"):
        known.resolve("Anaa")


@given(st.text(st.characters(exclude_categories=["Cs"])))
def test_strings_are_spelt_as_the_parser_spells_them(text):
    assert terms.canonical(terms.string(text)) == terms.string(text)
    assert terms.text_of(terms.string(text)) == text
    assert terms.name_of(terms.canonical(terms.named(text))) == text


@given(st.lists(st.lists(st.text("abé", max_size=6), max_size=30), min_size=1, max_size=4))
def test_interning_in_shards_keeps_first_appearances(listed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columns, "_SHARD_SIZE", 2)
        distinct, ids = columns.intern(*map(columns.texts, listed))
    assert distinct.to_pylist() == list(dict.fromkeys(text for some in listed for text in some))
    assert [columns.take(distinct, some).to_pylist() for some in ids] == listed


@given(st.lists(st.tuples(*[st.sampled_from([-1, 0, 7, 2**31 - 1])] * 4), min_size=1))
def test_groups_are_numbered_by_first_appearance(rows):
    numbers = {}
    expected = [numbers.setdefault(row, len(numbers)) for row in rows]
    assert columns.groups_of(*np.array(rows, np.int32).T).tolist() == expected
