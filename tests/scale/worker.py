"""What torchrun starts in the tests of several workers."""

import os
import signal
import sys
from pathlib import Path

import torch

from kgstar.cli.main import main
from kgstar.models import all_models
from kgstar.training import crew, losses, running, trainer
from kgstar.training.devices import seeded
from kgstar.training.team import Team
from kgstar.training.tensors import save_tensors
from tests.models.planted import job

RECIPES = [(name, recipe) for name, recipes in all_models().items() for recipe in recipes]
BRIEF = {"dimension": 16, "epochs": 1, "batch_size": 100}


def first_steps(team, device):
    """Each recipe's state after three steps. Its momentum is a sum of their gradients."""
    states = {}
    for name, recipe in RECIPES:
        with seeded(0, device):
            run = trainer.Trainer(job(name, recipe, **BRIEF), device, team)
            for _ in zip(range(3), run.run(), strict=False):
                pass
            blocks = list(run.state())
        for key in blocks[0]:
            states[f"{name} {recipe} {key}"] = torch.cat(
                [each[key].reshape(-1).cpu() for each in blocks if key in each]
            )
    return states | {"held": torch.tensor(len(run._own.state()["entity"]["variance"]))}


def exactly(patch):
    """Small blocks, and no rounding to bfloat16, which depends on how a batch is split. No question is padding."""
    patch(trainer, "BLOCK", 51)
    patch(losses, "fast_precision", lambda device: torch.float32)
    patch(trainer.Trainer, "_padding", lambda self, counts: (None, None))
    patch(trainer, "_Replayed", lambda step: step)


def share_one_gpu():
    """NCCL wants a GPU for each worker of a host, so each worker passes for a host of its own."""
    os.environ.update(NCCL_HOSTID=f"worker{os.environ['RANK']}", LOCAL_RANK="0")


def compare(folder, device):
    exactly(setattr)
    torch.distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    team = Team(torch.distributed.get_rank(), torch.distributed.get_world_size())
    save_tensors(first_steps(team, device), folder / f"steps{team.rank}.safetensors")
    embedding = running.train(job("shrinke", epochs=10), device, team=team)
    if team.rank == 0:
        embedding.save(folder / "trained")
    crew.disband()


def lose_a_worker(arguments):
    def save_then_die(*state):
        drain(*state)
        if next(saved):
            os.kill(os.getpid(), signal.SIGKILL)

    drain, saved = running._drain, iter((False, True))
    running.CHECKPOINT_SECONDS, running.CHECKPOINT_SHARE, running._drain = 0, 1, save_then_die
    main(arguments)


if __name__ == "__main__":
    share_one_gpu()
    task, *arguments = sys.argv[1:]
    if task == "compare":
        compare(Path(arguments[0]), torch.device(arguments[1]))
    else:
        {"lose": lose_a_worker, "run": main}[task](arguments)
