import json
import random

import numpy as np
import pytest

from kgstar import Workspace
from kgstar.completion.evaluation import load_benchmark
from kgstar.completion.options import Options
from kgstar.completion.trained import Trained
from kgstar.training.devices import find_device
from tests.models.planted import GOLD, MEDAL, RELATIONS, RIBBON, planted


def ex(name):
    return f"<http://example.org/{name}>"


@pytest.fixture(scope="module")
def trained(academy):
    return Workspace(academy / "workspace")


@pytest.fixture(scope="module")
def couple(trained):
    """A marriage that the graph has in one direction only."""
    rows = trained.statements()
    rows = rows[(rows["predicate"] == ex("spouse")) & (rows["qualifiers"].map(len) > 0)]
    best = (
        trained.proposals()
        .query("key.isna()")
        .merge(rows, left_on=["subject", "predicate"], right_on=["object", "predicate"])
        .iloc[0]
    )
    return best["subject_x"], best["subject_y"], best["qualifiers"][0][1][1:5]


def test_any_position_can_be_open(trained, couple):
    one, other, year = couple
    assert trained.predict(one, "spouse")["term"][0] == other
    assert trained.predict(None, "spouse", other)["term"][0] == one
    assert trained.predict(one, None, other)["term"][0] == ex("spouse")
    assert trained.predict(one, "spouse", other, {"since": None})["label"][0] == year


def test_only_an_answer_that_repeats_a_whole_statement_is_left_out(trained, couple):
    one, other, year = couple
    assert one not in set(trained.predict(other, "spouse", None, {"since": f"{year}-02-03"}, top=10_000)["term"])
    assert one in set(trained.predict(other, "spouse", top=10_000)["term"])


def test_a_long_list_is_ordered_distinct_and_has_no_literal_as_subject(trained):
    answers = trained.predict(None, "field", "Botany", top=10_000)
    assert len(answers) > 300
    assert answers["term"].is_unique
    assert answers["confidence"].is_monotonic_decreasing
    assert 0.9 < answers["confidence"].sum() < 1.01
    assert not answers["term"].str.startswith('"').any()


def test_a_short_list_is_the_start_of_a_long_one(trained):
    for question in ((None, "field", "Botany"), ("Ada Alder", "spouse", None)):
        longest = trained.predict(*question, top=300)
        for top in (1, 20, 21, 45, 61):
            assert trained.predict(*question, top=top).equals(longest[:top])


def test_the_command_takes_labels_and_names_a_mistake(cli, completed):
    assert cli("predict", "Ada Alder", "?", "Logic", "--top", 1).stdout.splitlines()[1].split()[1] == "ex:field"
    assert "exactly one position" in cli("predict", "?", "field", "?").stderr
    assert "only as a qualifier key" in cli("predict", "Ada Alder", "ex:degree", "?").stderr
    assert "train --model expressive" in cli("predict", "Ada Alder", "field", "?", "--model", "expressive").stderr


def test_a_batch_goes_on_past_bad_lines_and_no_reply_depends_on_another(cli, completed, couple):
    one, other, _ = couple
    good = [
        json.dumps(question)
        for question in ({"s": one, "p": ex("spouse"), "o": None, "q": []}, {"p": ex("spouse"), "o": other})
    ]
    bad = [json.dumps({"s": ex("nobody"), "p": ex("spouse")}), "{", "[]", '{"s": 3}', "{}", '{"q": ' + "[" * 5000]
    text = "\ufeff" + "\r\n".join([good[0], *bad, "", good[1]])
    replies = [
        json.loads(line) for line in cli("predict", "--batch", "-", "--top", 3, stdin=text.encode()).stdout.splitlines()
    ]
    assert [(len(reply["answers"]), "error" in reply) for reply in replies] == [
        (3, False),
        *[(0, True)] * len(bad),
        (3, False),
    ]
    for line, reply in zip(good, (replies[0], replies[-1]), strict=True):
        (alone,) = completed.predict_batch([line], top=3)
        assert json.loads(alone) == reply


def test_a_terms_own_anchor_is_an_answer_only_in_roles_where_the_graph_has_that(workspace, tmp_path):
    lines = [f"<a:{n}> <a:manages> <a:{n}> ." for n in range(1, 40)] + [
        f"<a:{n}> <a:next> <a:{n + 1}> ." for n in range(40)
    ]
    (tmp_path / "loops.ttl").write_text("\n".join(lines))
    workspace.ingest(tmp_path / "loops.ttl")
    workspace.train(evidence=False)
    assert "<a:0>" in set(workspace.predict("<a:0>", "<a:manages>", top=5)["term"])
    assert "<a:0>" not in set(workspace.predict("<a:0>", "<a:next>", top=100)["term"])


def test_a_graph_whose_only_qualifiers_are_dates_gains_from_them(workspace, tmp_path):
    draw, date = random.Random(0).randint, '"{}-0{}-1{}"^^<http://www.w3.org/2001/XMLSchema#date>'
    years = [draw(2000, 2007) for _ in range(160)]
    lines = [
        f"<a:{n}> <a:attended> <a:games{year}> {{| <a:on> {date.format(year, draw(1, 9), draw(0, 9))} |}} ."
        for n, year in enumerate(years)
    ]
    (tmp_path / "games.ttls").write_text("\n".join(lines))
    workspace.ingest(tmp_path / "games.ttls")
    workspace.train(evidence=False)
    for year in set(range(2000, 2008)) - {years[0]}:
        assert (
            workspace.predict("<a:0>", "<a:attended>", None, {"<a:on>": f"{year}-12-31"})["term"][0]
            == f"<a:games{year}>"
        )


@pytest.fixture(scope="module")
def splits(tmp_path_factory):
    folder, (given, withheld) = tmp_path_factory.mktemp("splits"), planted()
    for name, parts in (("train", [given]), ("test", withheld.values())):
        rows = [
            [*facts.triples[n], *facts.pairs[facts.offsets[n] : facts.offsets[n + 1]].ravel()]
            for facts in parts
            for n in range(len(facts))
        ]
        lines = [
            ",".join(RELATIONS[term] if place % 2 else f"e{term}" for place, term in enumerate(row)) for row in rows
        ]
        (folder / f"{name}.txt").write_text("\n".join(lines + ["stranger,spouse,e1"] * (name == "test")))
    return folder


def test_evaluate_agrees_with_ranks_counted_from_predict(cli, workspace, splits):
    options = "--model", "expressive", "--no-evidence", "--epochs", 3
    reported = json.loads(cli("evaluate", splits, "--json", *options).stdout)
    cli("ingest", splits / "train.txt")
    cli("train", *options)
    test = [
        [f"<urn:name:{name}>" for name in line.split(",")] for line in (splits / "test.txt").read_text().splitlines()
    ]
    cases = [({"s": s, "p": p}, o) for s, p, o in test] + [({"p": p, "o": o}, s) for s, p, o in test]
    scores = []
    for (question, answer), reply in zip(
        cases, workspace.predict_batch((json.dumps(q) for q, _ in cases), top=999), strict=True
    ):
        others = {true for asked, true in cases if asked == question} - {answer}
        terms = [found["term"] for found in json.loads(reply)["answers"] if found["term"] not in others]
        scores.append(1 / (terms.index(answer) + 1) if answer in terms else 0)
    assert 0.1 < reported["mrr"] < 0.95
    assert reported["mrr"] == pytest.approx(np.mean(scores), abs=0.005)
    assert {row["questions"]: row["count"] for row in reported["rows"]}["known terms"] == len(cases) - 2


def test_evidence_beats_the_ensemble_of_embeddings_alone(workspace, splits):
    overall = workspace.evaluate(splits, "ensemble", epochs=2).query("questions == 'all'").set_index("ranking")["mrr"]
    assert overall["evidence"] > max(overall["embedding"], 0.85)


def test_test_statements_reach_nothing_that_is_trained(splits, tmp_path):
    (tmp_path / "train.txt").write_bytes((splits / "train.txt").read_bytes())
    (tmp_path / "test.txt").write_text("e5,likes,e7,level,unseen")
    one, other = (load_benchmark(folder)[0] for folder in (splits, tmp_path))
    assert (one.entities, one.relations) == (other.entities, other.relations)
    assert np.array_equal(one.facts.triples, other.facts.triples)
    assert np.array_equal(one.facts.pairs, other.facts.pairs)


def test_hidden_statements_reach_neither_embedding_nor_rules_nor_features(splits):
    """Rewriting every hidden statement changes nothing that a rehearsal knows."""
    from kgstar.completion.gaps import open_ends
    from kgstar.completion.rehearsal import hidings
    from kgstar.completion.search import shortlists

    encoding, seen = load_benchmark(splits)[0], []
    hiding = hidings(encoding.facts, 0)[0]
    for _ in range(2):
        knowledge = Trained(encoding, Options(epochs=6), find_device()).rehearsal(hiding, "rehearsal").knowledge
        seen.append(
            (
                knowledge.rules.hits,
                shortlists(knowledge, (gaps := open_ends(knowledge)).questions(np.arange(len(gaps)))).features,
            )
        )
        encoding.facts.triples[hiding.triples, 1] = len(encoding.relations) - 1
        encoding.facts.triples[hiding.triples, 2] = encoding.facts.triples[hiding.triples, 2][::-1]
    for before, after in zip(*seen, strict=True):
        assert before.any()
        assert np.array_equal(before, after)


def test_rules_read_each_kind_of_pattern_from_an_ensemble(cli, workspace, splits):
    workspace.ingest(splits / "train.txt")
    workspace.train("ensemble", evidence=False, parts=1)
    found = {row["rule"]: row["pattern"] for row in json.loads(cli("rules", "--json", "--top", 99).stdout)}
    expected = {
        "?x spouse ?y => ?y spouse ?x": "symmetry",
        "?x boss ?y => not ?y boss ?x": "anti-symmetry",
        "?x reports ?y => ?y boss ?x": "inversion",
        "?x member ?y => ?x captain ?y": "hierarchy",
        "?x home ?y and ?y town ?z => ?x region ?z": "composition",
        "?x plays ?y and ?x teaches ?y => ?x coaches ?y": "intersection",
        "?x likes ?y => not ?x shuns ?y": "exclusion",
        f"won: level e{GOLD} => kind e{MEDAL}": "qualifier implication",
        f"won: level e{GOLD} => not kind e{RIBBON}": "qualifier exclusion",
    }
    assert {rule: found.get(rule) for rule in expected} == expected, "\n".join(found)
