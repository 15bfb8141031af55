"""The ways of a large graph, on a small one with the thresholds lowered."""

import numpy as np
import pytest
import torch

from benchmarks.generate import write
from kgstar import Workspace
from kgstar.completion import cells, finders, gaps, shortlist
from kgstar.completion.gaps import open_ends, open_keys
from kgstar.evidence import census
from kgstar.graph.columns import sorted_order
from kgstar.graph.hashes import hashed, occur_in
from kgstar.graph.questions import Answers, claims
from kgstar.training.ensemble import exclude_filed
from tests.models.planted import DEVICES


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    write(6000, folder)
    workspace = Workspace(folder / "workspace")
    workspace.ingest(folder / "graph.ttls")
    workspace.train(epochs=8, dimension=32, parts=1, device="cpu")
    return folder


@pytest.fixture
def trained(generated):
    return Workspace(generated / "workspace")._ready(None, "cpu")


def test_the_generator_is_seeded_and_has_hubs_and_qualifiers(generated, trained, tmp_path):
    write(6000, tmp_path)
    assert (tmp_path / "graph.ttls").read_bytes() == (generated / "graph.ttls").read_bytes()
    facts, degrees = trained.encoding.facts, trained.knowledge.census.degrees
    assert len(facts) == pytest.approx(6000, rel=0.1)
    assert len(facts.pairs) > 1000
    assert degrees.max() > 50 * np.median(degrees)


def listed(knowledge, questions):
    found = knowledge.shortlist(
        questions, knowledge.stated, claims(questions, knowledge.relations), (8, 4), roughly=True
    )
    return found.candidates, found.features[..., shortlist.DISTANCE]


@pytest.mark.parametrize("opened", [3, 1000])
def test_cells_give_the_exact_distances_and_most_of_the_nearest(trained, monkeypatch, opened):
    knowledge, random = trained.knowledge, np.random.default_rng(0)
    ends, keys = (
        some.questions(random.permutation(len(some))[:300])
        for some in (open_ends(knowledge), open_keys(knowledge, knowledge.facts))
    )
    monkeypatch.setattr(shortlist, "fast_precision", lambda device: torch.float32)
    exact, far = listed(knowledge, ends + keys)
    for module, name, value in ((shortlist, "FEWEST_ENTITIES", 0), (cells, "POPULAR", 128), (cells, "OPENED", opened)):
        monkeypatch.setattr(module, name, value)
    del knowledge.cells
    rough, near = listed(knowledge, ends + keys)
    assert sorted(knowledge.cells.members[knowledge.cells.members >= 0]) == np.flatnonzero(knowledge._allowed).tolist()
    np.testing.assert_allclose(near[rough == exact], far[rough == exact], atol=2e-3)
    assert (rough[:, 0] == exact[:, 0]).mean() > (0.98 if opened > 3 else 0.8)
    assert (rough == exact).mean() > 0.98 or opened == 3
    rows, known = knowledge.stated.under(claims(ends + keys, knowledge.relations)).listed()
    assert not (rough[rows] == known[:, None]).any()


def test_several_threads_list_the_same_candidates_with_the_same_features(generated, request):
    def found():
        knowledge = Workspace(generated / "workspace")._ready(None, "cpu").knowledge
        questions = open_ends(knowledge).questions(np.arange(0, 3000, 10))
        return knowledge.shortlist(questions, knowledge.stated, claims(questions, knowledge.relations), (8, 4))

    alone = found()
    request.getfixturevalue("several_threads")
    together = found()
    same = alone.candidates == together.candidates
    assert same.mean() > 0.99  # sums in another order may swap a near tie
    np.testing.assert_allclose(together.features[same], alone.features[same], atol=0.02)


def test_working_in_pieces_asks_the_same_questions(generated, trained, monkeypatch):
    def asked(knowledge):
        both = open_ends(knowledge), open_keys(knowledge, knowledge.facts)
        return [sorted(hashed(some.owners, some.sorts).tolist()) for some in both], knowledge.census.affinity.tolist()

    whole = asked(trained.knowledge)
    for module in (gaps, census):
        monkeypatch.setattr(module, "_AT_A_TIME", 100)
    assert asked(Workspace(generated / "workspace")._ready(None, "cpu").knowledge) == whole


def test_a_sampled_rehearsal_reports_the_recall_of_a_whole_one(trained, monkeypatch):
    def recall():
        finder = finders.fit_finder(
            finders.STATEMENTS, trained.rehearsals, 0, lambda share: None, trained.shelf.budget, 1
        )
        return finder.hits.sum() / finder.hidden.sum(), len(finder.hits)

    whole, claims_of_whole = recall()
    monkeypatch.setattr(finders, "MOST_QUESTIONS", len(open_ends(trained.knowledge)) // 3)
    sampled, claims_of_sample = recall()
    assert claims_of_sample < 0.6 * claims_of_whole
    assert sampled == pytest.approx(whole, rel=0.15)


@pytest.mark.parametrize("bounds", [(1,), (5, 3), (2**62, 2), (3, 2**40, 2**30, 7)])
def test_sorted_order_is_lexsort(bounds):
    random = np.random.default_rng(0)
    columns = [random.choice(random.integers(bound, size=9), 5000) for bound in bounds]
    assert np.array_equal(sorted_order(*columns), np.lexsort(columns[::-1]))


@pytest.mark.parametrize("size", [0, 1, 40_000])
def test_occur_in_is_isin(size):
    random = np.random.default_rng(size)
    hashes, others = hashed(random.integers(30_000, size=35_000)), hashed(random.integers(30_000, size=size))
    assert np.array_equal(occur_in(hashes, others), np.isin(hashes, others))


@pytest.mark.parametrize("device", DEVICES)
def test_known_answers_are_ruled_out_alike_for_hubs_and_others(device):
    random = np.random.default_rng(0)
    known = random.random((6, 5000)) < np.array([0.9, 0, 0.5, 0.01, 0.3, 0.8])[:, None]
    keys, entities = np.nonzero(known)
    asked = random.integers(6, size=40)
    squares = torch.zeros(40, 5000, device=device)
    exclude_filed(squares, Answers(keys.astype(np.uint64), entities).under(asked.astype(np.uint64)))
    assert np.array_equal(squares.cpu().numpy() > 0, known[asked])
