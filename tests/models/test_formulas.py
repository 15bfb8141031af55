"""The papers' formulas, worked by hand on one or two dimensions."""

import math

import numpy as np
import pytest
import torch

from kgstar.graph.facts import Facts
from kgstar.graph.questions import end_questions
from kgstar.models import find_model
from kgstar.models.regions import Ellipsoid
from kgstar.training.embedding import Embedding
from kgstar.training.ensemble import Ensemble
from kgstar.training.layout import Batch, Layout
from kgstar.training.losses import BinaryCrossEntropy, SelfAdversarial, Step
from kgstar.training.settings import Settings

CPU = torch.device("cpu")


def distances(name, recipe, points, pairs=(), **tables):
    """Of entity 1 from entity 0's region, then of 0 from 1's as subject. Tables that are not given hold zeros."""
    model, questions = find_model(name, recipe), end_questions(Facts.of([((0, 0, 1), pairs)]), 1)
    layout, dimension = Layout.of(Batch.of(questions, CPU), len(points), 1, model, False), len(points[0])
    values = {key: torch.zeros(layout.shape_of(table)) for key, table in model.tables(dimension).items()}
    for key, numbers in (tables | {"entity": points}).items():
        values[key] += torch.tensor(numbers)
    squares = Ensemble([Embedding(model, Settings(dimension, 1, 1, 1, "binary"), layout, values)]).squares(questions)
    return math.sqrt(squares[0, 1]), math.sqrt(squares[1, 0])


# A quarter turn takes (1, 0) to (0, 1) and the shift to (1, 1); with a span of 1 the box is [0, 2] x [0, 2].
SQUARE = {"angle": [math.pi / 2], "shift": [1.0, 0], "span": [math.log(math.e - 1)] * 2}


@pytest.mark.parametrize(("point", "expected"), [((1.5, 1.0), 0.5 / 4 + 0), ((4.0, 1.0), 3 / 4 + (5 + 3 - 4) ** 2)])
def test_shrinke_point_to_box(point, expected):
    assert distances("shrinke", "paper", [(1.0, 0.0), point], **SQUARE)[0] == pytest.approx(expected, rel=1e-4)


def test_shrinke_shrinks_and_intersects():
    # Value 2 cuts (1/2, 1/4) from below and 1/4 from above; value 3 cuts 1/4 from below and (1/4, 1/2) from above.
    layer = np.zeros((6, 4), np.float32)
    layer[4, 0] = layer[5, 3] = math.log(3)
    points, shrinking = [(1.0, 0.0), (2.0, 2.0), (1.0, 0.0), (0.0, 1.0)], {"layer": layer, "layer_bias": [-math.log(3)]}
    found = distances("shrinke", "paper", points, [(0, 2), (0, 3)], **SQUARE, **shrinking)[0]
    # The box is [1, 1.5] x [0.5, 1], with centre (1.25, 0.75) and size 1.
    assert found == pytest.approx((0.75 + 1.25) / 1 + ((1 + 1.5) + (0.5 + 1) - 1) ** 2, rel=1e-4)


# Head 0.5 and tail -0.25, with r_t = 2, r_h = 3, c_h = 0.8 and c_t = 0.25: the gaps are 0.2 and 2.
ENDS, BANDS = [(math.atanh(0.5),), (math.atanh(-0.25),)], {"slopes": [2.0, 3], "centres": [0.8, 0.25]}


def test_expressive_is_gentle_inside_a_band_and_steep_outside():
    # With width 0.5, w = 2 and k = 0.75.
    expected = math.hypot(0.2 / 2, 2 * 2 - 0.75)
    assert distances("expressive", "paper", ENDS, **BANDS, width=[0.5]) == pytest.approx((expected,) * 2, rel=1e-4)


def test_functional_expressive_is_the_norm_of_the_gaps():
    assert distances("expressive", "paper-functional", ENDS, **BANDS) == pytest.approx(
        (math.hypot(0.2, 2),) * 2, rel=1e-4
    )


@pytest.mark.parametrize(
    ("recipe", "more", "gaps"), [("default", {}, (0.2, 2)), ("base", {"width": [0.5]}, (0.1, 3.25))]
)
def test_the_default_expressive_has_the_same_geometry_above_a_floor(recipe, more, gaps):
    found = distances("expressive", recipe, [(0.5,), (-0.25,)], r_t=[2.0], r_h=[3.0], c_h=[0.8], c_t=[0.25], **more)
    assert found[0] == pytest.approx(math.hypot(1, *gaps), rel=1e-4)


def loss_at(kind, settings, facts, positions):
    """The loss of the first question, whose region is the origin, among points on a line."""
    loss = kind(len(positions), settings, CPU)
    region, chosen = Ellipsoid(torch.zeros(1, 1), torch.ones(1, 1), 0.0), torch.tensor([0])
    batch, points = Batch.of(loss.prepare(end_questions(facts, 1)), CPU).take(chosen), torch.tensor(positions)[:, None]
    return float(loss.losses(Step(chosen, batch, None, None, loss.candidates(batch), points, region, torch.ones(1))))


def log_sigmoid(x):
    return -math.log1p(math.exp(-x))


def test_binary_cross_entropy_counts_every_known_answer_as_true():
    facts = Facts.of([((0, 0, 1), ()), ((0, 0, 2), ())])
    truths = {3: 0.1, 1: 0.8, 2: 0.8}  # 0.7 for an answer, and 0.3 shared by all three
    expected = -sum(y * log_sigmoid(-far) + (1 - y) * log_sigmoid(far) for far, y in truths.items())
    found = loss_at(BinaryCrossEntropy, Settings(1, 1, 1, 1, "binary", smoothing=0.3), facts, [3.0, 1.0, 2.0])
    assert found == pytest.approx(expected, rel=1e-5)


def test_self_adversarial_loss_weights_near_negatives():
    near = math.exp(-2 * 2) / (math.exp(-2 * 2) + math.exp(-2 * 4))
    expected = -log_sigmoid(3 - 1) - near * log_sigmoid(2 - 3) - (1 - near) * log_sigmoid(4 - 3)
    settings = Settings(1, 1, 1, 1, "adversarial", negatives=2, margin=3, temperature=2)
    assert loss_at(SelfAdversarial, settings, Facts.of([((0, 0, 1), ())]), [1.0, 2.0, 4.0]) == pytest.approx(
        expected, rel=1e-5
    )
