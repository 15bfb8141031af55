import numpy as np
import pytest
import torch

from kgstar.completion.nearness import Exact
from kgstar.completion.ranking import SIZES, _tail
from kgstar.completion.rehearsal import Rehearsal, hidings
from kgstar.completion.shortlist import Shortlist
from kgstar.graph.facts import Facts
from kgstar.models.regions import product


def test_among_many_equal_answers_the_unlisted_pass_only_the_weak_candidates():
    own, others = SIZES
    candidates = np.append(np.arange(own), np.arange(200, 200 + others))[None]
    shares = np.concatenate([np.linspace(0.011, 0.009, own), np.full(others, 1e-4), [0.598]])[None].astype(np.float32)
    squares = torch.cat([torch.ones(1, 100), torch.full((1, 200), 400.0)], 1)
    tail, tail_shares = _tail(Shortlist(candidates, None, None, Exact(squares)), shares, 60)
    assert set(tail[0]) == set(range(own, 100))
    assert np.allclose(tail_shares, 0.598 / 60, rtol=0.01)
    assert tail_shares.max() <= shares[0, own // 2]


@pytest.mark.parametrize(("questions", "points"), [(0, 4100), (1, 61), (1, 4100), (24, 4100), (70, 61), (70, 4100)])
def test_the_product_is_the_plain_one_in_any_shape(questions, points):
    random = torch.Generator().manual_seed(0)
    left, right = torch.randn(questions, 37, generator=random), torch.randn(points, 37, generator=random)
    found = product(left, right)
    assert found.is_contiguous()  # distances are changed in place, through flat views
    torch.testing.assert_close(found, left @ right.T, atol=1e-4, rtol=1e-4)


def test_the_ranker_rehearses_on_no_statement_whose_siblings_were_hidden_with_it():
    facts = Facts.of(((n, 0, n + 1), [(1, value)]) for n in range(300) for value in range(1 + 2 * (n % 2)))
    rehearsal = Rehearsal(facts, hiding := hidings(facts, 0)[0], None)
    vars(rehearsal)["present"] = np.ones(301, np.bool_)
    asked, visible = rehearsal.hidden_singly().triples[:, 0], set(hiding.visible(facts).triples[:, 0])
    assert {(n % 2, n in visible) for n in asked} == {(0, False), (1, True)}
