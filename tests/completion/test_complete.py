import random
import re

import pandas as pd
import pyoxigraph as ox
import pytest

from examples.compare_withheld import marked
from kgstar import KgstarError, Workspace
from kgstar.completion.constraints import Axioms
from kgstar.completion.proposals import load_reasons
from kgstar.readers import read_statements

EX = "http://example.org/"
HEAD = f"""@prefix : <{EX}> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix wikibase: <http://wikiba.se/ontology#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .\n"""
TERMS = ["subject", "predicate", "object", "key", "value"]


def graph_file(folder, lines, name="graph.ttls"):
    (folder / name).write_text(HEAD + "\n".join(lines))
    return folder / name


@pytest.fixture(scope="module")
def proposals(academy):
    return marked(Workspace(academy / "workspace").proposals(), academy / "withheld.ttls")


def test_confident_proposals_are_the_withheld_statements_and_qualifiers(proposals):
    sure = proposals[proposals["confidence"] >= 0.7]
    for rows in (sure[sure["key"].isna()], sure[sure["key"].notna()]):
        assert len(rows) > 50
        assert rows["right"].mean() > 0.85
    assert proposals["confidence"].is_monotonic_decreasing
    # So small a graph gets cautious confidences: by 0.14 to 0.18, with the seed and the device's rounding.
    assert 0 < proposals["right"].mean() - proposals["confidence"].mean() < 0.22


def test_reasons_stay_with_their_proposals_from_batch_to_batch(completed, monkeypatch):
    def stored():
        folder = completed._storage.folder(completed._proposed())
        return completed.proposals(), load_reasons(folder).to_pandas()

    whole, _ = stored()
    monkeypatch.setattr("kgstar.completion.proposals.AT_A_TIME", 7)
    completed.complete(min_confidence=0.7)
    batched, reasons = stored()
    both = batched.merge(whole, on=TERMS)
    assert len(both) > 100
    assert (both["reasons_x"] == both["reasons_y"]).mean() > 0.9  # the search rounds differently in other batches
    assert reasons.groupby("proposal")["text"].agg(" | ".join).tolist() == batched["reasons"].tolist()


def test_what_follows_no_pattern_or_is_provenance_is_not_proposed(proposals):
    assert f"<{EX}knows>" not in set(proposals[proposals["confidence"] > 0.4]["predicate"])
    assert not proposals["key"].str.contains("source", na=False).any()
    assert not proposals["predicate"].str.contains("label").any()


def test_nothing_given_is_proposed_not_even_a_year_beside_its_date(academy, proposals):
    assert proposals["value"].str.contains("gYear", na=False).any()
    against_given = marked(proposals, academy / "academy.ttls")
    assert not against_given["right"].any()


def test_a_qualifier_of_a_proposal_is_no_surer_than_the_proposal(proposals):
    both = proposals[proposals["key"].notna()].merge(proposals[proposals["key"].isna()], on=TERMS[:3])
    assert len(both) > 20
    assert (both["confidence_x"] <= both["confidence_y"]).all()


def test_the_output_asserts_nothing(academy, proposals):
    quads = list(ox.parse(path=academy / "predictions.ttls", format=ox.RdfFormat.TURTLE))
    assert not any(quad.predicate.value.startswith(EX) for quad in quads)
    assert sum(quad.predicate.value.lower().endswith("confidence") for quad in quads) == len(proposals)


def test_a_narrowed_search_finds_the_same_with_the_same_confidence(completed, proposals):
    best = proposals[proposals["predicate"] == f"<{EX}citizenOf>"].iloc[0]
    narrowed = completed.complete(subject=best["subject_label"], predicate="ex:citizenOf")
    assert set(narrowed["subject"]) == {best["subject"]}
    assert narrowed.iloc[0]["object"] == best["object"]
    assert narrowed.iloc[0]["confidence"] == pytest.approx(best["confidence"], abs=0.01)
    assert completed.complete(top=7)["confidence"].tolist() == pytest.approx(
        proposals["confidence"][:7].tolist(), abs=0.01
    )


def test_a_smaller_missing_share_gives_lower_confidences_and_is_stated(cli, completed, proposals):
    result = cli("complete", "--missing-share", 0.02, "--min-confidence", 0.05)
    assert "lacks 2%" in result.stderr
    assert "precision" in result.stderr
    assert "Training" not in result.stderr
    both = completed.proposals().merge(proposals, on=TERMS)
    assert both["confidence_x"].mean() < both["confidence_y"].mean() - 0.1


def test_explain_gives_a_proposals_confidence_and_the_statements_behind_it(cli, completed, proposals):
    best = proposals[(proposals["predicate"] == f"<{EX}spouse>") & proposals["key"].isna()].iloc[0]
    reasons = completed.explain(best["subject"], "spouse", best["object_label"])
    assert reasons["confidence"][0] == pytest.approx(best["confidence"], abs=0.01)
    assert "embedding" in set(reasons["kind"])
    rule = reasons[reasons["kind"] == "rule"].iloc[0]
    assert "the path ^ex:spouse gives ex:spouse" in rule["text"]
    assert rule["text"] in best["reasons"]
    supporting = completed.statements().iloc[rule["statements"][0]]
    assert (supporting["subject"], supporting["object"]) == (best["object"], best["subject"])
    assert "never proposed" in cli("explain", best["object"], "spouse", best["subject"]).stderr
    assert completed.explain(best["subject"], "spouse", "Botany")["confidence"][0] < 0.05


def marriages(count):
    """Every couple's first line, and the second for all but the first ten."""
    lines = [f":a{n} :spouse :b{n} ." for n in range(count)] + [f":b{n} :spouse :a{n} ." for n in range(10, count)]
    return lines + [f":{side}{n} :team :t{n % 7} ." for n in range(count) for side in "ab"]


def test_vetoes_hold_and_the_same_seed_gives_the_same_proposals(tmp_path):
    vetoes = [
        "<< :b0 :spouse :a0 >> wikibase:rank wikibase:DeprecatedRank .",
        ":b1 :spouse :a1 {| :confidence 0.1 |} .",
        ':spouse a owl:FunctionalProperty . :b2 :spouse "somebody else" .',
    ]
    path = graph_file(tmp_path, marriages(120) + vetoes)
    options = {"epochs": 12, "dimension": 16, "parts": 2, "min_confidence": 0.3}
    first, second = (Workspace(tmp_path / name).complete(path, **options) for name in "ab")
    pd.testing.assert_frame_equal(first, second)
    assert set(zip(first["subject_label"], first["object_label"], strict=True)) == {
        (f":b{n}", f":a{n}") for n in range(3, 10)
    }


def test_declared_constraints_hold_against_the_graph_and_among_proposals(tmp_path):
    schema = """:born a owl:FunctionalProperty . :knows a owl:IrreflexiveProperty . :Person owl:disjointWith :Place .
        :City rdfs:subClassOf :Place . :mayor rdfs:domain :City . :kim a :Person ; :born :oslo ."""
    axioms = Axioms(read_statements([graph_file(tmp_path, [schema])]))

    def admitted(text):
        return axioms.admit(
            *(
                f"<{EX}{name}>".replace(f"{EX}a>", "http://www.w3.org/1999/02/22-rdf-syntax-ns#type>")
                for name in text.split()
            )
        )

    refused = ["kim born rome", "kim knows kim", "kim a Place", "kim a City", "kim mayor lee"]
    assert not any(map(admitted, refused))
    assert all(map(admitted, ["lee born rome", "kim knows lee", "rome a City"]))
    assert not any(map(admitted, ["lee born oslo", "rome a Person"]))


def test_a_random_graph_gives_next_to_nothing(workspace, tmp_path):
    draw = random.Random(0).randrange
    lines = [f":e{draw(250)} :p{draw(4)} :e{draw(250)} {{| :k{draw(2)} :e{draw(250)} |}} ." for _ in range(1500)]
    assert len(workspace.complete(graph_file(tmp_path, lines), epochs=10, dimension=32, parts=1)) <= 2


@pytest.mark.parametrize(
    "lines", [[":a :p :a ."], [":a :p :b {| :k 2001 |} .", ":c :p :d .", "_:x :p :b ."], marriages(12)]
)
def test_a_tiny_graph_is_told_that_nothing_can_be_said(cli, workspace, tmp_path, lines):
    result = cli("complete", graph_file(tmp_path, lines), "--epochs", 3)
    assert result.exit_code == 0
    assert "cannot tell" in result.stderr
    assert workspace.proposals().empty
    assert (workspace.complete(min_confidence=0)["confidence"] <= 0.1).all()


def test_a_graph_with_nothing_to_learn_says_why(cli, tmp_path):
    result = cli("complete", graph_file(tmp_path, [':a rdfs:label "A" .']))
    assert result.exit_code == 1
    assert "1 labels and descriptions" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model transe", "no model 'transe'"),
        ("--recipe base", "no recipe 'base'"),
        ("--dimension 7", "even number"),
        ("--missing-share 1", "below 1"),
        ("--min-confidence nan", "from 0 to 1"),
        ("-o nowhere/out.ttls", "folder"),
        ("--subject Nobody", "no entity 'Nobody'"),
    ],
)
def test_a_mistake_is_named_before_any_training(cli, completed, arguments, message):
    result = cli("complete", *arguments.split())
    assert result.exit_code == 1
    assert message in result.stderr
    assert "Training" not in result.stderr


def test_a_changed_graph_makes_the_model_and_the_proposals_stale(completed, tmp_path):
    completed.ingest(graph_file(tmp_path, [":new :knows :other ."]))
    for use in (completed.proposals, lambda: completed.predict("Ada Alder", "knows")):
        with pytest.raises(KgstarError, match="has changed"):
            use()


def test_check_finds_swapped_objects(workspace, academy, tmp_path, monkeypatch):
    monkeypatch.setattr("kgstar.completion.suspects.MOST_FITTED", 2000)
    monkeypatch.setattr("kgstar.completion.suspects.FEWEST_JUDGED", 150)  # so that most are only screened
    lines, countries = (academy / "academy.ttls").read_text().splitlines(), ["Arvenia", "Belmora", "Caldria", "Drovia"]
    places = [number for number, line in enumerate(lines) if "ex:citizenOf" in line][::30]
    for number in places:
        lines[number] = re.sub(
            "|".join(countries), lambda found: countries[countries.index(found[0]) - 1], lines[number]
        )
    workspace.ingest(graph_file(tmp_path, lines))
    suspects = workspace.check(top=2 * len(places), epochs=30)
    swapped = {lines[number].split()[0].replace("ex:", f"<{EX}") + ">" for number in places}
    found = suspects[suspects["predicate"] == f"<{EX}citizenOf>"]["subject"].isin(swapped)
    assert found.sum() >= 0.5 * len(places)


def test_rules_name_the_planted_patterns_with_their_counts(completed):
    completed.train("expressive", evidence=False, parts=1, epochs=40)
    rules = completed.rules("expressive").set_index("rule")
    symmetry, statements = rules.loc["?x ex:spouse ?y => ?y ex:spouse ?x"], completed.statements()
    couples = set(map(tuple, statements[statements["predicate"] == f"<{EX}spouse>"][["subject", "object"]].to_numpy()))
    assert symmetry["pattern"] == "symmetry"
    assert symmetry["support"] == sum(couple[::-1] in couples for couple in couples)
    assert symmetry["precision"] == round(symmetry["support"] / len(couples), 2)
    assert rules.loc["?x ex:worksAt ?y and ?y ex:locatedIn ?z => ?x ex:livesIn ?z", "precision"] > 0.8
    assert "?x ex:knows ?y => ?y ex:knows ?x" not in rules.index


def test_a_qualifier_is_proposed_for_the_given_date_and_the_right_statement(workspace, tmp_path):
    born = ':p{0} :born "19{1}-05-03"^^xsd:date {2} .'
    lines = [born.format(n, 50 + n % 9, "{| :calendar :gregorian |}" if n >= 5 else "") for n in range(150)]
    held = ":p{0} :held :office{1} ~ :term{0}{2} {{| :in :{2} {3} |}} ."
    lines += [held.format(n, n % 3, "north", "; :by :vote" if n >= 5 else "") for n in range(150)]
    lines += [held.format(n, n % 3, "south", "") for n in range(150)]
    found = workspace.complete(graph_file(tmp_path, lines), epochs=15, dimension=32, parts=1, min_confidence=0.4)
    given, calendars, votes = (
        workspace.statements(),
        *(found[found["key"] == f"<{EX}{key}>"] for key in ("calendar", "by")),
    )
    assert len(calendars) == len(votes) == 5
    assert set(calendars["object"]) <= set(given["object"])
    assert calendars["statement"].isna().all()
    assert set(given["reifier"][votes["statement"].tolist()]) == {f"<{EX}term{n}north>" for n in range(5)}
