"""Queries of both dialects give the right rows."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgstar import KgstarError, Workspace
from kgstar.sparql.syntax import parse
from tests.writing.support import EX, PEOPLE, content, ingest, run_with_2021_oxigraph, short, stored

STAR = """
:a :knows :b {| :since 1990 ; :sure 0.9 |} .
:a :knows :c .
:b :knows :c {| :since 2001 |} .
<< :c :knows :a >> :sure 0.2 ; :by :b .
:d :doubts << :a :knows :b >> , << :x a :y >> .
<< << :a :knows :b >> :since 1990 >> :by :d .
:d :age 5 ; :pet [ :name "<<( ~ rdf:reifies" ] .
"""

# Each runs on a real 2021 store too, whose rows are the expected ones.
QUERIES_OF_2021 = [
    "SELECT * { ?s ?p ?o FILTER(!isBlank(?s) && !isBlank(?o)) }",
    "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }",
    "SELECT * { << ?s ?p ?o >> ?k ?v }",
    "SELECT * { ?s :knows ?o {| ?k ?v |} }",
    "SELECT * { ?s :knows ?o OPTIONAL { << ?s :knows ?o >> ?k ?v } }",
    "SELECT * { ?s :knows ?o FILTER NOT EXISTS { << ?s :knows ?o >> ?k ?v } }",
    "SELECT * { ?s :knows ?o FILTER NOT EXISTS { ?s :knows ?o {| :sure ?v |} . } }",
    "SELECT * { ?s :knows ?o FILTER EXISTS { ?s :knows ?o {| :since ?y |} FILTER(?y > 2000) } }",
    "SELECT * { ?s :knows ?o FILTER EXISTS { << ?s ?p ?any >> :sure _:c . [] :sure _:c } }",
    "SELECT * { ?s :knows ?o BIND(<< ?s :knows ?o >> AS ?t) FILTER EXISTS { ?t :since ?y . :d :doubts ?t } }",
    "SELECT * { ?s :knows ?o BIND(<< ?s :knows ?o >> AS ?t) OPTIONAL { ?t :since ?y FILTER(?s = :a) } }",
    "SELECT * { ?s :knows _:o . ?s :knows ?o . << ?s :knows _:o >> :since ?y ; }",
    "SELECT * { ?s :knows ?o MINUS { << ?s :knows ?o >> :since ?v } }",
    "SELECT * { ?t :sure ?c FILTER(isTRIPLE(?t)) }",
    "SELECT ?p { ?s ?p ?o FILTER(!isTriple(?s)) }",
    "SELECT ?p { [] ?p ?o FILTER isTRIPLE(?o) }",
    "SELECT ?s ?p ?o { ?t :sure ?c BIND(SUBJECT(?t) AS ?s) BIND(PREDICATE(?t) AS ?p) BIND(OBJECT(?t) AS ?o) }",
    "SELECT (SUBJECT(SUBJECT(?t)) AS ?x) { ?t :by :d }",
    "SELECT * { ?t :by :d BIND(SUBJECT(?t) AS ?inner) ?inner :sure ?c }",
    "SELECT * { BIND(<< :a :knows :b >> AS ?t) ?t ?k ?v }",
    "SELECT * { ?s :knows ?o BIND(<< ?s :knows ?o >> AS ?t) ?t :since ?y }",
    "SELECT * { ?s :knows ?o BIND(TRIPLE(?s, :knows, ?o) AS $t) OPTIONAL { ?t :since ?y } }",
    "SELECT * { BIND(<<:x a :y>> AS ?t) ?who :doubts ?t }",
    "SELECT * { BIND(<< :a :knows :b >> AS ?t) BIND(?t AS ?u) << ?u :since ?y >> :by ?w }",
    "SELECT * { BIND(<< << :a :knows :b >> :since 1990 >> AS ?t) ?t :by ?w }",
    "SELECT * { BIND(<< << :no :such :triple >> :k << :nor :this -1 >> >> AS ?t) }",
    "SELECT * { VALUES ?t { << :a :knows :b >> << :c :knows :a >> << :c :knows :c >> } ?t :sure ?c }",
    "SELECT * { VALUES (?t ?n) { (<< :a :knows :b >> -1) (<< :b :knows :c >> UNDEF) } ?t :since ?y }",
    "SELECT * { ?t :since ?y } VALUES ?t { << :b :knows :c >> }",
    "SELECT * { VALUES ?t { << << :a :knows :b >> :since 1990 >> << :c :knows :a >> } ?t :by ?w }",
    "SELECT * { { BIND(<< :a :knows :b >> AS ?t) ?t :sure ?v } UNION { ?t :age ?v } }",
    "SELECT * { { { BIND(<< :a :knows :b >> AS ?t) ?t :sure ?v } UNION { ?t :age ?v } } }",
    "SELECT * { { BIND(<< :a :knows :b >> AS ?t) } UNION { BIND(<< :c :knows :a >> AS ?t) } ?t :sure ?v }",
    "SELECT * { { SELECT ?v { BIND(<< :a :knows :b >> AS ?t) ?t :sure ?v } } ?t :age ?n }",
    "SELECT * { { SELECT (SAMPLE(?u) AS ?t) { BIND(<< :a :knows :b >> AS ?u) } } ?t :sure ?v }",
    "SELECT * { { SELECT (<< ?s :knows ?o >> AS ?t) { ?s :knows ?o } } ?t :since ?y }",
    "SELECT * { ?t :sure ?c FILTER(?t = << :a :knows :b >>) }",
    "SELECT * { ?t :sure ?c FILTER(<< :a :knows :b >> != ?t) }",
    "SELECT * { ?t :sure ?c FILTER(sameTerm(?t, << :a :knows :b >>)) }",
    "SELECT * { ?t :sure ?c FILTER(?t NOT IN (<< :a :knows :b >>, :z)) }",
    "SELECT * { ?t :sure ?c . :d :doubts ?u FILTER(?t = ?u) }",
    "SELECT * { :d :doubts ?t . ?t :since ?y }",
    "SELECT * { :d :doubts/:since ?y }",
    "SELECT * { << :a :knows :b >> !:sure ?v }",
    "SELECT * { << :a :knows :b >> !(:sure|^:knows) ?v }",
    "SELECT ?t (COUNT(?k) AS ?n) { ?t ?k ?v FILTER(isTRIPLE(?t)) } GROUP BY ?t HAVING(COUNT(?k) > 1)",
    "SELECT ?t { ?t :sure ?c } ORDER BY DESC(?t) LIMIT 1",
    "SELECT ?n { ?x :name ?n FILTER(isBlank(?x)) } # <<( ~",
    "select*{<<?s?p?o>>:since?y.filter(?y<2000&&?y>1)}",
]


@pytest.fixture(scope="module")
def star(tmp_path_factory):
    return ingest(Workspace(tmp_path_factory.mktemp("star") / "workspace"), STAR)


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    named = ":kim :won :prize ~ :first {| :year 2001 |} ~ :second {| :year 2004 |} . :lee :cites <<( :a :b :c )>> ."
    workspace = ingest(Workspace(tmp_path_factory.mktemp("people") / "workspace"), PEOPLE)
    return ingest(workspace, named + ":g1 { :a :in :b {| :k 1 |} . :a :in :c } :g2 { :a :in :c }", "more.trig")


@pytest.fixture(scope="module")
def rows_of_2021(star):
    script = f"""
store = ox.Store()
store.load(path=sys.argv[1], format=ox.RdfFormat.TRIG)
answers = [store.query("PREFIX : <{EX}> " + query) for query in sys.argv[2:]]
print(json.dumps([json.loads(answer.serialize(format=ox.QueryResultsFormat.JSON)) for answer in answers]))
"""
    answers = json.loads(run_with_2021_oxigraph(script, star.path.with_name("graph.trigs"), *QUERIES_OF_2021))
    return dict(zip(QUERIES_OF_2021, answers, strict=True))


def rows(workspace, query):
    return sorted(short(workspace.query_as("tsv", query)).replace("\t", " ").splitlines()[1:])


@pytest.mark.parametrize("query", QUERIES_OF_2021)
def test_rows_are_those_of_a_2021_store(star, rows_of_2021, query):
    answers = json.loads(star.query_as("json", query)), rows_of_2021[query]
    ours, theirs = (sorted(json.dumps(row, sort_keys=True) for row in one["results"]["bindings"]) for one in answers)
    assert ours == theirs != []


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT ?a ?b { :kim :held :mayor {| :start ?a ; :end ?b |} }", ["2001 2005", "2009 2013"]),
        ("SELECT ?a ?b { BIND(<< :kim :held :mayor >> AS ?t) ?t :start ?a ; :end ?b }", ["2001 2005", "2009 2013"]),
        ("SELECT ?k ?v { << :kim :won :prize >> ?k ?v }", [":year 2001", ":year 2004"]),
        ("SELECT ?k (OBJECT(?t) AS ?o) { ?t ?k 2004 FILTER(isTRIPLE(?t)) }", [":year :prize"]),
        ("SELECT ?o { :first ?p ?o }", ["2001", "<< :kim :won :prize >>"]),
        ("SELECT * { :kim :won :prize ~ ?r {| :year ?y |} }", [":first 2001", ":second 2004"]),
        ("SELECT * { << :kim :won ?o ~ :second >> :year ?y }", [":prize 2004"]),
        ("SELECT ?t { :first rdf:reifies ?t }", ["<<( :kim :won :prize )>>"]),
        ("SELECT * { ?who :cites <<( ?s :b ?o )>> }", [":lee :a :c"]),
        ("SELECT * { ?who :cites << ?s :b ?o >> }", [":lee :a :c"]),
        ("SELECT ?y { BIND(<<( :ada :worksAt :acme )>> AS ?t) [] rdf:reifies ?t ; :since ?y }", ["2011"]),
        ('VERSION "1.2" SELECT (isBlank(?r) AS ?b) { ?r :since 2011 }', ["true"]),
        ("SELECT * { :bob :likes ?o }", []),
        ("SELECT * { :a :in ?o }", [":b", ":c"]),
        ("SELECT * { GRAPH ?g { :a :in :c } }", [":g1", ":g2"]),
        ("SELECT * { GRAPH ?g { :a :in ?o {| ?k ?v |} } }", [":g1 :b :k 1"]),
        ("SELECT * FROM :g2 { ?s ?p ?o }", [":a :in :c"]),
    ],
)
def test_statements_reifiers_and_graphs(people, query, expected):
    assert rows(people, query) == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (
            "CONSTRUCT WHERE { :kim :held ?o {| :start ?a ; :end ?b |} }",
            ":kim :held :mayor . << :kim :held :mayor >> :start 2001 ; :end 2005 . "
            "<< :kim :held :mayor >> :start 2009 ; :end 2013 .",
        ),
        (
            "CONSTRUCT { ?t :ok true } { ?s :worksAt ?o OPTIONAL { ?s :label [] BIND(<< ?s a :X >> AS ?t) } }",
            "<< :ada a :X >> :ok true .",
        ),
        ("CONSTRUCT { ?s ?p ?o ~ ?r } { ?s ?p ?o ~ ?r FILTER(?r = :first) }", ":kim :won :prize ~ :first ."),
        ("DESCRIBE :a", ":a :in :b {| :k 1 |} , :c ."),
    ],
)
def test_graph_results_read_back(people, tmp_path, query, expected):
    ours = ingest(Workspace(tmp_path / "ours"), people.query_as("turtle", query), "ours.ttls")
    assert content(stored(ours)) == content(stored(ingest(Workspace(tmp_path / "theirs"), expected)))


@pytest.mark.parametrize(
    ("query", "hint"),
    [
        ("SELECT * { VALUES ?t { :ada << :a :b :c >> } ?t ?p ?o }", "UNION"),
        ("SELECT * { ?s ?p ?o BIND(IF(?o = 1, << ?s ?p ?o >>, ?s) AS ?t) ?t ?k ?v }", "UNION"),
        ("SELECT * { { BIND(<< :a :b :c >> AS ?t) } UNION { ?t :in :b } ?t ?p ?o }", "UNION"),
        ("SELECT * { ?t ?p ?o MINUS { VALUES ?t { << :a :b :c >> } } }", "FILTER"),
        ("SELECT * { ?t ?p ?o } VALUES ?t { << << :a :b :c >> :k :v >> }", "inside the pattern"),
        ("SELECT * { BIND(<< << :kim :held :mayor >> :start 2001 >> AS ?t) ?t ?p ?o }", "several statements"),
    ],
)
def test_a_form_that_cannot_work_says_how_to_rewrite_it(people, query, hint):
    with pytest.raises(KgstarError, match=hint):
        people.query(query)


PIECES = """SELECT CONSTRUCT WHERE * ?t ?s :p a 1 "x" { } ( ) << >> {| |} [ ] . ; , ! ^ = < IN AS BIND FILTER
VALUES UNION OPTIONAL EXISTS ORDER BY TRIPLE isTRIPLE IF UNDEF ^^ ()  {} <<>> <<:a:b:c>> (?t) #""".split()  # noqa: SIM905


@settings(max_examples=300)
@given(
    st.sampled_from(QUERIES_OF_2021),
    st.integers(0, 30),
    st.integers(0, 2),
    st.lists(st.sampled_from(PIECES), max_size=2),
)
def test_a_mistyped_query_is_answered_or_refused_in_words(star, query, at, removed, added):
    words = query.split()
    words[at % len(words) : at % len(words) + removed] = added
    try:
        answer = star.query_as("json", text := " ".join(words))
    except KgstarError as error:
        assert "ended its process" not in str(error)
    else:
        assert "head" in json.loads(answer)
        assert text.startswith(str(parse(text)))


@pytest.fixture(scope="module")
def doubted(tmp_path_factory):
    mentions = ":lee :doubts << :kim :held :mayor >> ; :likes << :ada :worksAt :acme >> ."
    nested = "<< << :kim :held :mayor >> :start 2001 >> :by :lee ."
    return ingest(Workspace(tmp_path_factory.mktemp("doubted") / "workspace"), PEOPLE + mentions + nested)


@pytest.mark.parametrize(
    "pattern",
    [
        ":lee :doubts ?t . ?t :start ?y",
        "?t ?key ?y . ?who ?p ?t",
        ":lee :doubts ?t OPTIONAL { ?t :start ?y }",
        ":lee :doubts ?t FILTER NOT EXISTS { ?t :end [] }",
        ":lee :doubts [ :start ?y ]",
        ":lee :doubts _:t . _:t :start ?y",
        ":lee :doubts/:start ?y",
        "?t ^:doubts :lee ; :start ?y",
        "{ SELECT (?t AS ?u) { :lee :doubts ?t } } ?u :start ?y",
        "<< ?t :start 2001 >> :by :lee . ?t :end ?y",
        "?n :by :lee BIND(SUBJECT(?n) AS ?t) ?t :end ?y",
    ],
)
def test_a_join_that_would_miss_some_statements_is_refused(doubted, pattern):
    with pytest.raises(KgstarError, match=r"several statements.*Spell the triple out"):
        doubted.query(f"SELECT * {{ {pattern} }}")


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (":lee :doubts << ?s ?p ?o >> . << ?s ?p ?o >> :start ?y", ["2001", "2009"]),
        ("BIND(<< :kim :held :mayor >> AS ?t) :lee :doubts ?t . ?t :start ?y", ["2001", "2009"]),
        (":lee :likes ?t . ?t :since ?y", ["2011"]),
        (":lee ?p ?t . ?t :since ?y", ["2011"]),
        ("{ ?y :doubts ?t } UNION { ?t :end ?y }", ["2005", "2013", ":lee"]),
    ],
)
def test_joins_that_miss_nothing_still_run(doubted, pattern, expected):
    assert rows(doubted, f"SELECT ?y {{ {pattern} }}") == expected
