"""The training loop that every model shares, on CPU and GPU."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from kgstar.errors import KgstarError
from kgstar.graph.facts import Facts
from kgstar.graph.questions import VALUE, all_questions, end_questions
from kgstar.kernels.adam import DenseAdam, Weights
from kgstar.kernels.adam_cpu import LazyAdam
from kgstar.models.base import ENTITIES, Model
from kgstar.progress import Report
from kgstar.training.devices import seeded, within_memory
from kgstar.training.dropout import Dropout
from kgstar.training.embedding import Embedding
from kgstar.training.layout import Batch, Layout
from kgstar.training.losses import LOSSES, Step
from kgstar.training.settings import Settings

WARM_UP_STEPS, ANNEALED_SHARE = 30, 0.7


def train_parts(
    model: Model,
    facts: Facts,
    entities: int,
    relations: int,
    settings: Settings,
    device: torch.device,
    seed: int,
    report: Report,
) -> list[Embedding]:
    """A few short runs from different seeds rank better together than one long run that costs as much."""
    parts: list[Embedding] = []

    def overall(share: float) -> None:
        report((len(parts) + share) / settings.parts)

    for own_seed in np.random.SeedSequence(seed).generate_state(settings.parts).tolist():
        parts.append(train(model, facts, entities, relations, settings, device, own_seed, overall))
    return parts


def train(
    model: Model,
    facts: Facts,
    entities: int,
    relations: int,
    settings: Settings,
    device: torch.device,
    seed: int = 0,
    report: Report = lambda share: None,
) -> Embedding:
    """Training stops when the rate has annealed to zero, after epochs that follow from the graph's size."""

    def attempt(batch_size: int) -> Embedding:
        negatives = settings.negatives * batch_size // settings.batch_size if settings.loss == "softmax" else None
        fitting = replace(settings, batch_size=batch_size, negatives=negatives or settings.negatives)
        with seeded(seed, device):
            trainer = Trainer(model, facts, entities, relations, fitting, device)
            for done in trainer.run():
                report(done / trainer.steps)
            return trainer.finish()

    return within_memory(attempt, settings.batch_size, least=8)


class Trainer:
    """On a GPU a step has fixed shapes and never waits for the host, so it is recorded once and then replayed."""

    def __init__(
        self, model: Model, facts: Facts, entities: int, relations: int, settings: Settings, device: torch.device
    ) -> None:
        self._model, self._settings, self._device = model, settings, device
        asked = (all_questions if settings.value_questions else end_questions)(facts, relations)
        asked = asked.take(asked.roles.argsort(kind="stable"))  # so that sorting a batch sorts it by role
        self._loss = LOSSES[settings.loss](asked, entities, settings, device)
        self._questions = Batch.of(self._loss.questions, device)
        self._layout = Layout.of(self._questions, entities, relations, model, own_odds=settings.loss == "softmax")
        self.steps = -(-settings.epochs * len(self._loss.questions) // settings.batch_size)
        self._weights = {
            name: Weights(
                table.mean + table.spread * torch.randn(self._layout.shape_of(table), device=device),
                settings.rate * (settings.gain_rate if table.gain else 1),
                0 if table.gain else settings.decay,
            )
            for name, table in model.tables(settings.dimension).items()
        }
        self._optimiser = (DenseAdam if device.type == "cuda" else LazyAdam)(self._weights, self._schedule())
        self._point_dropout, self._dimension_dropout = (
            Dropout(settings.point_dropout),
            Dropout(settings.dimension_dropout),
        )
        self._capacity, self._counted = self._padding()

    def run(self) -> Iterator[int]:
        """Train, and yield the number of steps done after each."""
        step = _Replayed(self.step) if self._device.type == "cuda" else self.step
        for done, chosen in zip(range(1, self.steps + 1), self.batches(), strict=False):
            step(chosen)
            yield done

    def finish(self) -> Embedding:
        self._optimiser.finish()
        tables = {name: weights.values for name, weights in self._weights.items()}
        if not all(table.isfinite().all() for table in tables.values()):
            raise KgstarError("Training diverged, so no model was kept. Try another --seed or --recipe.")
        return Embedding(self._model, self._settings, self._layout, tables)

    def batches(self) -> Iterator[Tensor]:
        size, count = self._settings.batch_size, len(self._loss.questions)
        waiting = torch.empty(0, dtype=torch.long, device=self._device)
        while True:
            waiting = torch.cat([waiting, torch.randperm(count, device=self._device)])
            whole = len(waiting) // size * size
            batches, waiting = waiting[:whole].view(-1, size), waiting[whole:]
            yield from batches if batches.is_cuda else batches.sort(1).values

    def step(self, chosen: Tensor) -> None:
        model, settings, bare = self._model, self._settings, None
        if settings.bare_share and len(self._questions.key):
            bare = torch.rand(len(chosen), device=self._device) < settings.bare_share
            bare &= self._questions.role[chosen] < VALUE * self._layout.relations
        batch = self._questions.take(chosen, self._capacity, bare)
        candidates = self._loss.candidates(batch)
        rows = self._optimiser.rows(ENTITIES, torch.cat([candidates, batch.anchor, batch.value]))
        points, anchors, values = model.points(rows).split([len(candidates), len(chosen), len(batch.value)])
        anchors, values = self._point_dropout(anchors), self._point_dropout(values)
        asked, own_odds = self._layout.look_up(model, settings.dimension, batch, anchors, values, self._optimiser.rows)
        region = model.region(asked)
        if settings.dimension_dropout:
            region = region.thinned(self._dimension_dropout.mask(anchors))
        self._loss.backward(Step(chosen, batch, self._counted, candidates, points, region, own_odds))
        self._optimiser.step()

    def _schedule(self) -> Tensor:
        step = torch.arange(self.steps, device=self._device)
        if not self._settings.anneal:
            return torch.ones(self.steps, device=self._device)
        return ((step + 1) / WARM_UP_STEPS).clamp(max=1) * ((1 - step / self.steps) / ANNEALED_SHARE).clamp(max=1)

    def _padding(self) -> tuple[int | None, Tensor | None]:
        """On a GPU, room for a batch's pairs, up to six standard deviations. Its last question takes the padding."""
        if self._device.type != "cuda":
            return None, None
        size, counts = self._settings.batch_size, self._loss.questions.rows.counts
        capacity = size * counts.mean() + 6 * size**0.5 * counts.std()
        return 32 * -int(-capacity // 32), (torch.arange(size, device=self._device) < size - 1)[:, None]


class _Replayed:
    """A step as a CUDA graph. The first runs are plain, so that kernels are checked and libraries have set up."""

    def __init__(self, step: Callable[[Tensor], None]) -> None:
        self._step, self._plain_runs = step, 2
        self._recording: tuple[torch.cuda.CUDAGraph, Tensor] | None = None

    def __call__(self, chosen: Tensor) -> None:
        if self._plain_runs:
            self._plain_runs -= 1
            return self._step(chosen)
        if self._recording is None:
            self._recording = torch.cuda.CUDAGraph(), chosen.clone()
            with torch.cuda.graph(self._recording[0]):
                self._step(self._recording[1])
        graph, given = self._recording
        given.copy_(chosen)
        graph.replay()
