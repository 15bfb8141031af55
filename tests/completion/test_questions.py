import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kgstar.completion.rehearsal import hidings
from kgstar.graph.facts import Facts
from kgstar.graph.questions import MOST_PAIRS, all_questions, answered, value_questions
from tests.models.planted import planted

RELATIONS = 3
entity, relation = st.integers(0, 3), st.integers(0, RELATIONS - 1)
graphs = st.lists(
    st.tuples(st.tuples(entity, relation, entity), st.lists(st.tuples(relation, entity), max_size=3)), min_size=1
).map(Facts.of)


def rows_of(facts):
    pairs = np.split(facts.pairs, facts.offsets[1:-1])
    return [
        (tuple(triple), frozenset(map(tuple, own.tolist())))
        for triple, own in zip(facts.triples.tolist(), pairs, strict=True)
    ]


@given(graphs)
def test_a_question_with_its_answer_is_its_fact_again(facts):
    questions, rows = all_questions(facts, RELATIONS), rows_of(facts)
    assert rows_of(answered(questions, questions.answers, RELATIONS)) == rows * 2 + [
        rows[owner] for owner in facts.owners
    ]


@given(graphs)
def test_questions_have_one_identity_exactly_if_they_differ_at_most_in_the_answer(facts):
    questions = all_questions(facts, RELATIONS)
    asked = [(triple[:2], pairs) for triple, pairs in rows_of(questions.rows)]
    assert len(set(asked)) == len(set(questions.identity)) == len(set(zip(asked, questions.identity, strict=True)))


def test_a_statement_with_very_many_qualifiers_costs_no_square():
    questions = value_questions(Facts.of([((0, 0, 1), [(1, value) for value in range(2, 5002)])]), 2)
    assert len(questions.rows.pairs) == 5000 * MOST_PAIRS
    assert not (questions.rows.pairs[:, 1] == questions.answers[questions.rows.owners]).any()


def test_nothing_that_a_rehearsal_hides_stays_visible_through_a_sibling():
    facts = planted()[0]
    facts += Facts(facts.triples, facts.offsets, facts.pairs).with_first(np.tile([0, 0], (len(facts), 1)))
    for hiding in hidings(facts, seed=0):
        visible = rows_of(hiding.visible(facts))
        triples, pairs = (
            {triple for triple, _ in visible},
            {(*triple, *pair) for triple, own in visible for pair in own},
        )
        assert 0.09 < hiding.triples.mean() < 0.11
        assert triples == set(map(tuple, facts.triples[~hiding.triples].tolist()))
        hidden_pairs = set(map(tuple, np.hstack([facts.triples[facts.owners], facts.pairs])[hiding.pairs].tolist()))
        assert hidden_pairs
        assert not hidden_pairs & pairs
