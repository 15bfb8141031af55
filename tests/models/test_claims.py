"""The patterns that the papers say their models can infer, on facts that training never saw."""

import numpy as np
import pytest
import torch

from kgstar.graph.facts import Facts
from kgstar.graph.questions import first_value_questions
from kgstar.training.ensemble import Ensemble
from kgstar.training.layout import Batch
from tests.models import planted as graph
from tests.models.planted import (
    GOLD,
    KIND,
    LEVEL,
    MEDAL,
    PRIZES,
    RIBBON,
    SILVER,
    WON,
    fitted,
    object_questions,
    object_ranks,
    planted,
)
from tests.models.test_every_model import BRIEF

PEOPLE = range(0, graph.PEOPLE, 3)


@pytest.fixture(params=["shrinke", "expressive"])
def embedding(request):
    return fitted(request.param)


def given(relation):
    triples = planted()[0].triples
    return triples[triples[:, 1] == relation]


def as_facts(triples):
    return Facts.of((triple, ()) for triple in triples)


@pytest.mark.parametrize("pattern", ["symmetry", "inversion", "composition", "hierarchy", "intersection"])
def test_withheld_conclusions_come_first(embedding, pattern):
    assert np.mean(object_ranks(embedding, planted()[1][pattern]) == 1) >= 0.8


def test_anti_symmetry(embedding):
    """Among those who both have a boss and are one, the reverse of a fact lies well outside the region."""
    true = given(graph.BOSS)
    middle = true[np.isin(true[:, 2], true[:, 0])]
    forward, backward = (
        Ensemble([embedding]).own_distances(object_questions(as_facts(rows))) for rows in (middle, middle[:, ::-1])
    )
    assert len(middle) == 60
    assert (backward**2 > 1.25 * forward**2).mean() >= 0.9


def test_exclusion(embedding):
    liked = given(graph.LIKES)
    as_shunned = as_facts([(person, graph.SHUNS, food) for person, _, food in liked])
    true = as_facts(given(graph.SHUNS))
    assert (
        Ensemble([embedding]).own_distances(object_questions(as_shunned))
        > Ensemble([embedding]).own_distances(object_questions(true))
    ).all()
    assert np.mean(object_ranks(embedding, as_shunned) == 1) < 0.25


def winning(pairs):
    return Facts.of(((person, WON, PRIZES[0]), pairs) for person in PEOPLE)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_qualifier_monotonicity_each_box_lies_in_that_of_fewer_qualifiers(recipe):
    embedding = fitted("shrinke", recipe, "cpu", **BRIEF)
    contexts = [], [(KIND, MEDAL)], [(KIND, MEDAL), (LEVEL, GOLD)], [(KIND, MEDAL), (LEVEL, GOLD), (LEVEL, SILVER)]
    regions = [embedding.region(Batch.of(object_questions(winning(pairs)), embedding.device))[0] for pairs in contexts]
    # The default's weight is exp(-half width), times a constant.
    halves = [region.half_width if recipe == "paper" else -region.weight.log() for region in regions]
    lows, highs = (
        torch.stack([box.centre + sign * half for box, half in zip(regions, halves, strict=True)]) for sign in (-1, 1)
    )
    assert (lows.diff(dim=0) >= -1e-5).all()
    assert (highs.diff(dim=0) <= 1e-5).all()
    assert halves[-1].sum() < halves[0].sum()


def test_qualifier_implication(embedding):
    """Gold implies a medal, though it never came alone in training."""
    asked = winning([(LEVEL, GOLD)]).with_first(np.tile([KIND, MEDAL], (len(PEOPLE), 1)))
    assert (Ensemble([embedding]).squares(first_value_questions(asked, len(graph.RELATIONS))).argmin(1) == MEDAL).all()
    prizes = Ensemble([embedding]).squares(object_questions(winning([(LEVEL, GOLD)]))).argmin(1)
    assert np.isin(prizes, PRIZES[:4]).mean() >= 0.9


def test_qualifier_exclusion():
    """No prize is a gold ribbon, so the gold prizes stand out less for that question than for a gold medal."""
    embedding = Ensemble([fitted("shrinke")])
    medal, ribbon = (
        (-embedding.squares(object_questions(winning([(LEVEL, GOLD), (KIND, kind)]))).sqrt())
        .softmax(1)[:, PRIZES[:4]]
        .sum(1)
        for kind in (MEDAL, RIBBON)
    )
    assert (medal > ribbon).float().mean() >= 0.9
