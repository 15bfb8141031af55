import numpy as np
import pytest

from kgstar.completion.calibration import Calibration
from kgstar.evidence import support
from kgstar.evidence.links import known_members, links_of
from kgstar.evidence.paths import COLUMNS, DOUBT, MOST_PATHS, mine, walk
from kgstar.graph.facts import Facts
from kgstar.graph.questions import Filed, end_questions

RELATIONS = 3


def evidence(rows, question, pairs=(), places=1):
    """The best supported objects for a question, their features and their witnesses."""
    facts = Facts.of(rows)
    entities = 1 + int(max(facts.triples.max(), facts.pairs.max(initial=0)))
    links, candidates, none = links_of(facts, entities, RELATIONS), np.full((1, places), -1), np.zeros(0, np.int32)
    asked = end_questions(Facts.of([((*question, 0), pairs)]), RELATIONS).take(np.array([0]))
    barred, roles = Filed(np.zeros(1, np.int64), np.zeros(1, np.int64), none), asked.roles.astype(np.int64)
    found = support.gather(
        links, mine(links), known_members(asked, RELATIONS), roles, barred, np.ones(entities, np.bool_), candidates
    )
    return candidates[0].tolist(), found[0][0], found[1][0]


def test_a_two_step_rule_is_counted_and_followed():
    """Of ten paths 0/1, eight have the shortcut 2, one has another, and one is asked about."""
    rows = [((n, 0, 10 + n), ()) for n in range(10)] + [((10 + n, 1, 20 + n), ()) for n in range(10)]
    rows += [((n, 2, 20 + n), ()) for n in range(8)] + [((8, 2, 30), ())]
    candidates, features, witnesses = evidence(rows, (9, 2))
    assert candidates == [29]
    assert features[0, support.TWO_STEPS] == pytest.approx(8 / (9 + DOUBT))
    assert witnesses[0, support.BY_RULE, :2].tolist() == [8, 9]


def test_a_rule_can_start_from_a_qualifier():
    rows = [((n, 0, 20 + n), [(1, 10 + n)]) for n in range(8)] + [((10 + n, 2, 20 + n), ()) for n in range(9)]
    candidates, features, _ = evidence(rows, (8, 0), [(1, 18)])
    assert candidates == [28]
    assert features[0, support.CONTEXT_ONE_STEP] == pytest.approx(8 / (8 + DOUBT))


def test_no_rule_is_learnt_from_the_statement_that_it_predicts():
    facts = Facts.of(((n, 0, 20 + n), [(1, 40 + n), (2, 60 + n)]) for n in range(20))
    assert mine(links_of(facts, 80, RELATIONS)).hits.sum() == 0


def test_a_walk_through_a_hub_is_as_short_as_one_past_it():
    def paths(spokes):
        links = links_of(Facts.of(((n, 0, 0), ()) for n in range(1, spokes)), spokes, RELATIONS)
        return [
            walk(links, np.zeros(0, np.int64), start, 0, np.empty((MOST_PATHS, COLUMNS), np.int64)) for start in (0, 1)
        ]

    assert paths(4001) == paths(400) == [41, 2]


@pytest.mark.parametrize("missing", [0.05, 0.1, 0.3])
def test_calibration_recovers_the_truth_from_a_rehearsal_that_sees_only_part_of_it(missing):
    random = np.random.default_rng(0)
    logits = random.normal(-2, 2, 60_000).astype(np.float32)
    true = random.random(len(logits)) < 1 / (1 + np.exp(-1.5 * logits - 1))
    hidden = true & (random.random(len(logits)) < 0.1 * (1 - missing) / (0.1 * (1 - missing) + missing))
    stated = Calibration.of(logits, hidden, missing)(logits)[~hidden]  # the real run has the hidden ones as given
    for low in (0.1, 0.4, 0.7):
        band = (stated >= low) & (stated < low + 0.3)
        assert stated[band].mean() == pytest.approx(true[~hidden][band].mean(), abs=0.05)


def test_a_rehearsal_of_only_sure_claims_does_not_vouch_for_a_doubted_one():
    hits = np.arange(400) % 2 == 0  # as many as can be, with a tenth missing
    sure, doubted = Calibration.of(np.zeros(400, np.float32), hits, 0.1)(np.array([0, -3], np.float32))
    assert sure > 0.9
    assert doubted < 0.2
