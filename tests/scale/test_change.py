import numpy as np
import pytest
import torch

from kgstar.budget import Budget
from kgstar.completion.continuing import Change
from kgstar.graph.encoding import encode
from kgstar.kernels.adam import DenseAdam, Weights
from kgstar.kernels.adam_cpu import LazyAdam
from kgstar.readers import read_statements
from kgstar.training.running import Oversight, train
from tests.graphs import HEAD, QUICK, staff
from tests.models.planted import job, object_ranks, planted


@pytest.fixture
def staffed(cli, tmp_path):
    (tmp_path / "graph.ttls").write_text(staff(0, 200))
    cli("complete", "graph.ttls", *QUICK)
    return tmp_path / "graph.ttls"


def test_a_small_change_continues_the_model_new_terms_included(cli, workspace, staffed):
    """The new statements come first, so that every id moves."""
    staffed.write_text(HEAD + ":p1 :likes :p2 {| :why :role0 |} ." + staff(200, 211) + staff(0, 200))
    said = cli("complete", staffed).stderr
    assert "Continuing shrinke, part 2 of 2" in said
    assert "Rehearsing" not in said
    found = workspace.proposals().query("confidence > 0.5").set_index("subject_label")["object_label"]
    assert found.to_dict() == {f":p{n}": f":town{n % 9}" for n in range(0, 211, 10)}
    assert set(workspace.rehearsal()["relation"].dropna()) <= {":livesIn", ":worksIn", ":as"}
    assert "Searching" not in cli("complete").stderr
    assert "Training shrinke, part 1" in cli("complete", "--fresh").stderr
    assert "Searching" not in cli("complete", "--fresh").stderr


def test_small_changes_add_up_to_a_fresh_run_and_leave_no_earlier_parts(cli, workspace, staffed):
    stages = len(workspace._storage.stages())
    for people, how in ((214, "Continuing"), (228, "Training")):
        staffed.write_text(staff(0, people))
        assert f"{how} shrinke, part 1" in cli("complete", staffed).stderr
    assert len(workspace._storage.stages()) == stages


def test_what_was_removed_is_forgotten_and_a_moved_range_is_not_new(tmp_path):
    def encoded(*lines):
        (tmp_path / "graph.ttls").write_text(staff(0, 100) + "\n".join(lines))
        return encode(read_statements([tmp_path / "graph.ttls"]))

    heights = [f":p{n} :height {1.5 + n / 100} ." for n in range(90)]
    old = encoded(":p1 :owes :town2 .", ":p2 :owes :town2 {| :via :town3 |} .", *heights)
    new = encoded(":p2 :owes :town2 .", *heights, ":p95 :height 0.5 .")
    change = Change.between(old, new)
    assert set(old.entities) != set(new.entities)
    assert {new.entities[n] for n in np.flatnonzero(change.entities < 0)} == {
        f"<http://example.org/p{n}>" for n in (1, 2)
    }
    assert change.share < 0.08


@pytest.mark.parametrize("optimiser", [DenseAdam, LazyAdam])
def test_an_optimiser_that_takes_over_anothers_state_goes_on_alike(optimiser):
    def step(adam, number):
        adam.rows("table", torch.tensor([number % 5, 3])).square().sum().backward()
        adam.step()

    one, other = (optimiser({"table": Weights(torch.randn(5, 4), 0.1, 0.2)}, torch.ones(12)) for _ in range(2))
    for number in range(4):
        step(one, number)
    for field, rows in other.state()["table"].items():
        rows.copy_(one.state()["table"][field])
    halfway, shorter = one.state()["table"]["values"].clone(), torch.cat([torch.ones(4), torch.linspace(1, 0.1, 4)])
    for adam in (one, other):
        adam.resume(4, shorter)
        for number in range(4, 8):
            step(adam, number)
    ends = [adam.finish()["table"] for adam in (one, other)]
    assert ends[0].equal(ends[1])
    assert not ends[0].equal(halfway)


def test_training_anneals_by_its_deadline():
    budget, shares = Budget(1), []
    oversight = Oversight(shares.append, budget=budget, deadline=budget.deadline(1))
    embedding = train(job("shrinke", epochs=20_000), torch.device("cpu"), oversight)
    assert budget.hurried
    assert len(shares) < 2000  # of 40,000 without a deadline
    assert np.mean(1 / object_ranks(embedding, planted()[0])) > 0.2


def test_what_a_time_budget_cut_short_serves_until_there_is_more_time(cli, workspace, tmp_path):
    (tmp_path / "graph.ttls").write_text(staff(0, 200))
    said = cli("complete", "graph.ttls", *QUICK, "--time-budget", "0.01s").stderr
    assert "cut some steps short" in said
    assert "part 2" not in said
    assert workspace.predict(":p10", ":livesIn")["label"][0] == ":town1"
    assert "Training" not in cli("complete", "--time-budget", "0.01").stderr
    said = cli("complete", "--time-budget", "2h").stderr
    assert "part 2 of 2" in said
    assert "cut some steps short" not in said
    assert "no duration" in cli("complete", "--time-budget", "soon").stderr
    assert "above 0" in cli("train", "--time-budget", "0").stderr


@pytest.mark.parametrize(("foreseen", "share"), [(0, 0.25), (1e4, 0.8), (4e5, 0.6), (5e6, 0.25)])
def test_training_gets_the_time_that_the_search_is_not_expected_to_need(foreseen, share):
    budget = Budget(1e6)
    budget.foreseen = foreseen
    assert budget.spare_share(0.25, 0.8) == pytest.approx(share, abs=1e-3)
