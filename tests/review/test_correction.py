"""The correction of confidences, on simulated curators."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgstar.review.correction import Correction

LEVELS = np.array([0.2, 0.5, 0.8, 0.95])


def corrected(correction, relation, stated=LEVELS):
    return correction(stated, [relation], np.zeros(len(stated), np.int32))


def shifted(stated, shift):
    return 1 / (1 + (1 / stated - 1) * np.exp(-shift))


def simulated(shifts, count, low=0.1, high=0.97):
    chance = np.random.default_rng(0)
    stated, relations = chance.uniform(low, high, count), chance.choice(list(shifts), count).tolist()
    true = shifted(stated, np.array([shifts[relation] for relation in relations]))
    return Correction.of(stated, relations, chance.random(count) < true)


def test_without_decisions_nothing_changes():
    assert corrected(Correction.of([], [], []), "a").tolist() == LEVELS.tolist()


@pytest.mark.parametrize("accepted", [True, False])
def test_one_decision_moves_little(accepted):
    moved = corrected(Correction.of([0.8], ["a"], [accepted]), "a") - LEVELS
    assert ((moved > 0) == accepted).all()
    assert abs(moved).max() < 0.07


def test_it_recovers_each_relations_true_error():
    shifts = {"overrated": -1.5, "fair": 0.0, "underrated": 1.0}
    correction = simulated(shifts, 30_000)
    for relation, shift in shifts.items():
        assert corrected(correction, relation) == pytest.approx(shifted(LEVELS, shift), abs=0.05)


def test_a_curator_who_sees_only_the_top_does_not_lift_the_rest():
    assert corrected(simulated({"a": 0.0}, 500, low=0.9), "a") == pytest.approx(LEVELS, abs=0.04)
    flawless = corrected(Correction.of([0.93] * 200, ["a"] * 200, [True] * 200), "a")
    assert flawless[-1] > 0.98
    assert flawless[0] < 0.26


def test_a_bad_relation_sinks_and_the_others_follow_only_a_little():
    correction = Correction.of([0.8] * 20, ["bad"] * 20, [False] * 20)
    assert corrected(correction, "bad")[2] < 0.3
    assert 0.65 < corrected(correction, "other")[2] < 0.8


def test_an_error_that_all_relations_share_carries_over_to_a_new_one():
    correction = simulated({str(number): -1.5 for number in range(30)}, 3000)
    assert corrected(correction, "new") == pytest.approx(shifted(LEVELS, -1.5), abs=0.09)


@given(st.lists(st.tuples(st.floats(0.001, 1), st.sampled_from("ab"), st.booleans()), min_size=1), st.integers(1, 300))
def test_any_decisions_keep_the_order_and_the_bound(decisions, repeats):
    correction, stated = Correction.of(*zip(*decisions * repeats, strict=True)), np.linspace(0, 1, 101)
    for relation in "abc":
        after = corrected(correction, relation, stated)
        assert (np.diff(after) >= 0).all()
        assert 0 <= after[0] <= after[-1] <= 1
        assert (after[stated < correction.least_before(0.5)] < 0.5).all()
