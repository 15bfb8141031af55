"""A whole run of training: from where it starts, when it is saved, and how it keeps to a deadline."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import torch

from kgstar.budget import Budget
from kgstar.progress import Report
from kgstar.training.devices import seeded, within_memory
from kgstar.training.embedding import Embedding
from kgstar.training.job import Job
from kgstar.training.layout import Layout
from kgstar.training.team import ALONE, Team
from kgstar.training.tensors import Tensors
from kgstar.training.trainer import Trainer

STEPS_BETWEEN_LOOKS, FEWEST_STEPS = 16, 64
CHECKPOINT_SECONDS, CHECKPOINT_SHARE = 30.0, 0.03  # at least so far apart, and at most this share of the time


def _drain(job: Job, state: Iterator[Tensors]) -> None:
    for _ in state:
        pass


@dataclass(frozen=True)
class Oversight:
    """The leader's part in a run. The other workers have the default."""

    report: Report = lambda share: None
    start: Callable[[Job, Layout], Iterator[Tensors]] = lambda job, layout: iter(())
    save: Callable[[Job, Iterator[Tensors]], None] | None = None
    budget: Budget = field(default_factory=Budget)
    deadline: float = math.inf


def train(job: Job, device: torch.device, oversight: Oversight | None = None, team: Team = ALONE) -> Embedding:
    """Training stops when the rate has annealed to zero, after epochs that follow from the graph's size."""
    settings = job.settings

    def attempt(batch_size: int) -> Embedding:
        negatives = settings.negatives * batch_size // settings.batch_size if settings.loss == "softmax" else None
        fitting = replace(settings, batch_size=batch_size, negatives=negatives or settings.negatives)
        # Autograd's own thread for a GPU starts without a CUDA context, and torch warns the user of that.
        with seeded(job.seed, device), torch.autograd.set_multithreading_enabled(False):
            return _run(replace(job, settings=fitting), device, oversight or Oversight(), team)

    return within_memory(attempt, settings.batch_size, least=8 if team.size == 1 else settings.batch_size)


def _run(job: Job, device: torch.device, oversight: Oversight, team: Team) -> Embedding:
    trainer = Trainer(job, device, team)
    trainer.restore(oversight.start(job, trainer.layout))
    warm: tuple[int, float] | None = None  # the first steps compile, and say nothing of the pace
    due = time.monotonic() + CHECKPOINT_SECONDS
    for done in trainer.run():
        if done % STEPS_BETWEEN_LOOKS or done == trainer.steps:
            continue
        now, steps = time.monotonic(), trainer.steps
        if warm and oversight.deadline < math.inf:
            left = (oversight.deadline - now) * (done - warm[0]) / (now - warm[1])
            fitting = int(min(max(done + left, done + 1, FEWEST_STEPS), trainer.planned))
            steps = fitting if abs(fitting - steps) > 0.03 * (steps - done) else steps
        warm = warm or (done, now)
        steps, saving = team.told({"": torch.tensor([steps, bool(oversight.save) and now > due])})[""].tolist()
        if steps != trainer.steps:
            trainer.end_after(steps)
            oversight.budget.hurried = True
        if saving:
            (oversight.save or _drain)(job, trainer.state())
            due = now + max(CHECKPOINT_SECONDS, (time.monotonic() - now) / CHECKPOINT_SHARE)
        oversight.report(done / steps)
    return trainer.finish()
