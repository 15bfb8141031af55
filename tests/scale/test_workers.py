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
from tests.models.planted import DEVICES, ENTITIES, fit, object_questions, object_ranks, planted
from tests.scale.worker import exactly, first_steps


def torchrun(module, *arguments, workers=2):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = f"-m torch.distributed.run --nproc-per-node {workers} --master-addr 127.0.0.1 --master-port {port} -m"
    loopback = dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), socket.if_indextoname(1))
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])} | loopback
    command = [sys.executable, *launch.split(), module, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240)


@pytest.mark.parametrize("size", [1, 2, 3, 7])
def test_workers_own_each_entity_once(size):
    for rank in range(size):
        owned = np.arange(rank, 50, size)
        for start, stop in ((0, 50), (5, 17), (49, 50)):
            among_all, among_own = Team(rank, size).share(start, stop)
            assert np.arange(start, stop)[among_all].tolist() == owned[among_own].tolist()


@pytest.mark.parametrize("device", DEVICES)
def test_two_workers_hold_half_each_and_get_one_workers_gradients_loss_and_ranks(tmp_path, monkeypatch, device):
    done = torchrun("tests.scale.worker", "compare", tmp_path, device)
    assert done.returncode == 0, done.stderr
    exactly(monkeypatch.setattr)
    alone = first_steps(ALONE, torch.device(device))
    assert alone.pop("held") == ENTITIES
    for rank in range(2):
        together = load_tensors(tmp_path / f"steps{rank}.safetensors")
        assert together.pop("held") == ENTITIES // 2
        for key in (key for key in alone if key.endswith((".momentum", ".variance"))):
            assert (together[key] - alone[key]).norm() <= 2e-3 * alone[key].norm() + 1e-6, key
    assert alone["shrinke default entity.momentum"].norm() > 0.1
    trained = Embedding.load(tmp_path / "trained", find_model("shrinke"), torch.device(device))
    pair = fit("shrinke", device=device, epochs=10), trained
    withheld = planted()[1]["composition"] + planted()[1]["hierarchy"]
    questions = object_questions(withheld)
    scores = [-Ensemble([embedding]).squares(questions).sqrt().cpu() for embedding in pair]
    one, two = (
        float(torch.nn.functional.cross_entropy(each, torch.tensor(questions.answers).long())) for each in scores
    )
    assert two == pytest.approx(one, rel=0.01)
    one, two = (np.mean(1 / object_ranks(embedding, withheld)) for embedding in pair)
    assert one > 0.3
    assert two == pytest.approx(one, abs=0.01)


@pytest.mark.parametrize("device", DEVICES)
def test_a_lost_worker_is_named_and_the_job_resumes_with_another_number(cli, workspace, tmp_path, device):
    (tmp_path / "graph.ttls").write_text(staff(0, 200))
    cli("ingest", "graph.ttls")
    lost = torchrun("tests.scale.worker", "lose", "train", *QUICK, "--device", device)
    assert lost.returncode != 0
    assert "Error: A worker was lost" in lost.stderr, lost.stderr
    assert "Resuming" in cli("train", *QUICK, "--device", device).stderr
    assert workspace.predict(":p10", ":livesIn")["label"][0] == ":town1"


@pytest.mark.parametrize("device", DEVICES)
def test_two_workers_complete_a_graph(cli, workspace, tmp_path, device):
    (tmp_path / "graph.ttls").write_text(staff(0, 200))
    program = ["kgstar"] if device == "cpu" else ["tests.scale.worker", "run"]
    done = torchrun(*program, "complete", "graph.ttls", *QUICK, "--device", device)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Wrote") == 1
    assert "Warning" not in done.stderr
    found = workspace.proposals().query("confidence > 0.5")
    assert set(found["subject_label"]) == {f":p{n}" for n in range(0, 200, 10)}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_more_workers_than_gpus_are_refused(cli, tmp_path):
    (tmp_path / "graph.ttls").write_text(staff(0, 200))
    gpus = torch.cuda.device_count()
    done = torchrun("kgstar", "complete", "graph.ttls", *QUICK, workers=gpus + 1)
    assert done.returncode != 0
    assert f"Error: Each worker needs a GPU of its own, and {gpus + 1} workers have {gpus}." in done.stderr
