import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from kgstar.models import find_model
from kgstar.training.embedding import Embedding
from kgstar.training.ensemble import Ensemble
from kgstar.training.team import ALONE, Team
from kgstar.training.tensors import load_tensors
from tests.graphs import QUICK, staff
from tests.models.planted import ENTITIES, fit, object_questions, object_ranks, planted
from tests.scale.worker import CPU, exactly, first_steps


def torchrun(module, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port} -m".split()
    loopback = socket.if_indextoname(1)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "GLOO_SOCKET_IFNAME": loopback}
    command = [sys.executable, *launch, module, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240)


@pytest.mark.parametrize("size", [1, 2, 3, 7])
def test_workers_own_each_entity_once(size):
    for rank in range(size):
        owned = np.arange(rank, 50, size)
        for start, stop in ((0, 50), (5, 17), (49, 50)):
            among_all, among_own = Team(rank, size).share(start, stop)
            assert np.arange(start, stop)[among_all].tolist() == owned[among_own].tolist()


def test_two_workers_hold_half_each_and_get_one_workers_gradients_loss_and_ranks(tmp_path, monkeypatch):
    done = torchrun("tests.scale.worker", "compare", tmp_path)
    assert done.returncode == 0, done.stderr
    exactly(monkeypatch.setattr)
    alone = first_steps(ALONE)
    assert alone.pop("held") == ENTITIES
    for rank in range(2):
        together = load_tensors(tmp_path / f"steps{rank}.safetensors")
        assert together.pop("held") == ENTITIES // 2
        for key in (key for key in alone if key.endswith((".momentum", ".variance"))):
            assert (together[key] - alone[key]).norm() <= 2e-3 * alone[key].norm() + 1e-6, key
    assert alone["shrinke default entity.momentum"].norm() > 0.1
    pair = fit("shrinke", epochs=10), Embedding.load(tmp_path / "trained", find_model("shrinke"), CPU)
    withheld = planted()[1]["composition"] + planted()[1]["hierarchy"]
    questions = object_questions(withheld)
    scores = [-Ensemble([embedding]).squares(questions).sqrt() for embedding in pair]
    one, two = (
        float(torch.nn.functional.cross_entropy(each, torch.tensor(questions.answers).long())) for each in scores
    )
    assert two == pytest.approx(one, rel=0.01)
    one, two = (np.mean(1 / object_ranks(embedding, withheld)) for embedding in pair)
    assert one > 0.3
    assert two == pytest.approx(one, abs=0.01)


def test_a_lost_worker_is_named_and_the_job_resumes_with_another_number(cli, workspace, tmp_path):
    (tmp_path / "graph.ttls").write_text(staff(0, 200))
    cli("ingest", "graph.ttls")
    lost = torchrun("tests.scale.worker", "train", *QUICK)
    assert lost.returncode != 0
    assert "Error: A worker was lost" in lost.stderr
    assert "Resuming" in cli("train", *QUICK).stderr
    assert workspace.predict(":p10", ":livesIn")["label"][0] == ":town1"


def test_two_workers_complete_a_graph(cli, workspace, tmp_path):
    (tmp_path / "graph.ttls").write_text(staff(0, 200))
    done = torchrun("kgstar", "complete", "graph.ttls", *QUICK)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Wrote") == 1
    found = workspace.proposals().query("confidence > 0.5")
    assert set(found["subject_label"]) == {f":p{n}" for n in range(0, 200, 10)}
