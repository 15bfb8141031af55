"""What every model and recipe must do. One that is added to `kgstar/models` inherits these tests."""

import numpy as np
import pytest
import torch

from kgstar import KgstarError
from kgstar.graph.facts import Facts
from kgstar.models import all_models
from kgstar.training.embedding import Embedding
from kgstar.training.ensemble import Ensemble
from kgstar.training.layout import Batch
from kgstar.training.settings import Shape, default_settings
from tests.models.planted import (
    DEVICES,
    GOLD,
    KIND,
    LEVEL,
    MEDAL,
    WON,
    fit,
    fitted,
    object_questions,
    object_ranks,
    planted,
)

BRIEF = {"dimension": 32, "epochs": 25, "batch_size": 128, "rate": 0.01}


@pytest.fixture(params=[(name, recipe) for name, recipes in all_models().items() for recipe in recipes], ids="-".join)
def model(request):
    return request.param


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture
def embedding(model, device):
    return fitted(*model, device, **BRIEF)


def test_it_learns_its_graph(embedding):
    assert np.mean(1 / object_ranks(embedding, planted()[0])) > 0.5  # chance is 0.03


def test_the_same_seed_gives_the_same_numbers_and_leaves_the_callers_randomness(model, device):
    before = torch.get_rng_state()
    first, again, other = (fit(*model, device, seed, **BRIEF | {"epochs": 1}).tables["entity"] for seed in (1, 1, 2))
    assert first.equal(again)
    assert not first.equal(other)
    assert torch.get_rng_state().equal(before)


def test_qualifiers_count_but_their_order_does_not(embedding):
    pairs = np.array([(LEVEL, GOLD), (KIND, MEDAL), (KIND, MEDAL), (LEVEL, GOLD)])
    facts = Facts(np.array([(0, WON, 1)] * 3), np.array([0, 2, 4, 4]), pairs)
    one, other, without = Ensemble([embedding]).own_distances(object_questions(facts)).tolist()
    assert one == pytest.approx(other, rel=1e-5)
    assert one != pytest.approx(without, rel=1e-3)


def test_all_distances_at_once_are_the_distances_one_by_one(embedding):
    questions = object_questions(planted()[0].take(np.arange(70)))
    region, points = embedding.region(Batch.of(questions, embedding.device))[0], embedding.points()
    together = region.squares(region.prepare(points, torch.float32))
    torch.testing.assert_close(together, region.paired(points.expand(70, -1, -1)), rtol=2e-3, atol=2e-3)


def test_a_question_gets_the_same_distances_alone(embedding):
    questions = object_questions(planted()[0])
    for row in (0, len(questions) - 1):
        alone = Ensemble([embedding]).squares(questions.take(np.array([row])))[0]
        torch.testing.assert_close(alone, Ensemble([embedding]).squares(questions)[row], rtol=2e-3, atol=2e-3)


def test_it_loads_on_a_cpu_as_it_was_saved(embedding, tmp_path):
    embedding.save(tmp_path / "model")
    loaded, questions = (
        Embedding.load(tmp_path / "model", embedding.model, torch.device("cpu")),
        object_questions(planted()[0]),
    )
    torch.testing.assert_close(
        Ensemble([loaded]).squares(questions), Ensemble([embedding]).squares(questions).cpu(), rtol=2e-3, atol=2e-3
    )


@pytest.mark.parametrize(("name", "rate"), [("expressive", 1e30), ("shrinke", 3.0)], ids=["overflowing", "finite"])
def test_a_run_that_diverges_gives_no_model(name, rate):
    with pytest.raises(KgstarError, match="diverged"):
        fit(name, epochs=1, rate=rate, decay=0.0, anneal=False)


def test_decay_leaves_a_rare_entity_as_much_on_a_large_graph_as_on_a_middling_one():
    def lost_in_an_epoch(facts):
        settings = default_settings(shape := Shape(facts, 0, facts // 5, 100))
        return settings.rate * settings.decay * shape.questions / settings.batch_size

    assert lost_in_an_epoch(10**7) == pytest.approx(lost_in_an_epoch(10**6))
    assert lost_in_an_epoch(10**6) < 1.1 * lost_in_an_epoch(300_000)


def test_an_ensembles_squared_distance_is_the_mean_of_its_members():
    members, questions = [fitted("shrinke"), fitted("expressive")], object_questions(planted()[0].take(np.arange(70)))
    apart = torch.stack([Ensemble([member]).squares(questions) for member in members])
    torch.testing.assert_close(Ensemble(members).squares(questions), apart.mean(0), rtol=1e-3, atol=1e-3)
