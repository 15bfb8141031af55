"""The training step that every model shares, on CPU and GPU, alone or in a team."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from kgstar.errors import KgstarError
from kgstar.graph.facts import Ids
from kgstar.graph.hashes import hashed, occur_in
from kgstar.graph.questions import VALUE, all_questions, end_questions
from kgstar.kernels.adam import DenseAdam, Optimiser, Weights
from kgstar.kernels.adam_cpu import LazyAdam
from kgstar.kernels.ragged import pick
from kgstar.models.base import ENTITIES, Table
from kgstar.training.dropout import Dropout
from kgstar.training.embedding import Embedding
from kgstar.training.job import Job
from kgstar.training.layout import Batch, Layout
from kgstar.training.losses import LOSSES, Step
from kgstar.training.sharding import ShardedRows, part_of
from kgstar.training.team import ALONE, Team
from kgstar.training.tensors import Tensors

WARM_UP_STEPS, ANNEALED_SHARE = 30, 0.7
BLOCK = 1 << 15  # entities that are drawn, saved or sent at a time, so that no worker needs room for all
# Continuing an embedding takes its news and a share of all questions each epoch, at a lower rate.
REPLAYED_SHARE, CONTINUING_RATE = 0.06, 0.15
FEWEST_CONTINUING_STEPS = 200  # in fewer, a new entity cannot travel from its start to its place
FARTHEST = 1e4  # from its question, for a known answer. In a sound model the distance is under 50
DIVERGED = "Training diverged, so no model was kept. Try fewer --epochs, or another --seed."


class Trainer:
    """On a GPU a step has fixed shapes and never waits for the host, so it is recorded once and then replayed."""

    def __init__(self, job: Job, device: torch.device, team: Team = ALONE) -> None:
        self._job, self._model, self._device, self._team = job, job.model, device, team
        settings, ask = job.settings, all_questions if job.settings.value_questions else end_questions
        asked = ask(job.facts, job.relations)
        asked = asked.take(asked.roles.argsort(kind="stable"))  # so that sorting a batch sorts it by role
        self._loss = LOSSES[settings.loss](job.entities, settings, device)
        asked, self._news = self._loss.prepare(asked), None
        if job.news is not None:
            news = ask(job.news, job.relations)
            new = occur_in(hashed(asked.identity, asked.answers), hashed(news.identity, news.answers))
            self._news = torch.from_numpy(np.flatnonzero(new)).to(device)
        self._questions = Batch.of(asked, device)
        self.layout = Layout.of(self._questions, job.entities, job.relations, self._model, settings.loss == "softmax")
        self._replayed = int(np.ceil(REPLAYED_SHARE * len(asked)))
        self.done, self.planned = 0, -(-settings.epochs * len(asked) // settings.batch_size)
        if self._news is not None:
            continuing = -(-settings.epochs * (len(self._news) + self._replayed) // settings.batch_size)
            self.planned = max(continuing, min(self.planned, FEWEST_CONTINUING_STEPS))
        self._schedule = self._schedule_of(self.planned)
        self._own = self._optimiser()
        self._rows = ShardedRows(self._own, team) if team.size > 1 else self._own
        self._point_dropout = Dropout(settings.point_dropout)
        self._dimension_dropout = Dropout(settings.dimension_dropout)
        self._capacity, self._counted = self._padding(asked.rows.counts)

    @property
    def steps(self) -> int:
        return len(self._schedule)

    def run(self) -> Iterator[int]:
        """Train, and yield the number of steps done after each."""
        step = _Replayed(self.step) if self._device.type == "cuda" and self._team.size == 1 else self.step
        for chosen in islice(self.batches(), self.done, None):
            if self.done >= self.steps:
                return
            step(chosen)
            self.done += 1
            yield self.done

    def end_after(self, steps: int) -> None:
        """Anneal the rate to zero by this step, which is at most the planned last one."""
        self._schedule = torch.cat([self._schedule[: self.done], self._schedule_of(steps)[self.done :]])
        self._own.resume(self.done, self._schedule)

    def state(self) -> Iterator[Tensors]:
        """All that a run needs to go on, the same for any team: the entities block by block, the rest in the first."""
        held, cuda = self._own.state(), self._device.type == "cuda"
        rest = {f"{name}.{field}": rows for name in held if name != ENTITIES for field, rows in held[name].items()}
        rest |= {"done": torch.tensor(self.done), "schedule": self._schedule}
        rest["random"] = torch.cuda.get_rng_state(self._device) if cuda else torch.get_rng_state()
        for start, stop in blocks(self._job.entities):
            fields = held[ENTITIES].items()
            yield _finite(
                {f"{ENTITIES}.{field}": self._team.joined(rows, start, stop) for field, rows in fields} | rest
            )
            rest = {}

    def restore(self, state: Iterator[Tensors]) -> None:
        """Take up what the leader has of a `state`. Numbers that it lacks, or gives as NaN, stay as they started."""
        held = self._own.state()
        for start, stop in blocks(self._job.entities):
            block = self._team.told(next(state, {}))
            for name, fields in held.items():
                among_all, among_own = self._team.share(start, stop) if name == ENTITIES else (slice(None),) * 2
                for field, rows in fields.items():
                    if (given := block.get(f"{name}.{field}")) is not None:
                        given = given[among_all].to(self._device)
                        rows[among_own] = rows[among_own].where(given.isnan(), given)
            if "done" in block:
                self.done, self._schedule = int(block["done"]), block["schedule"].to(self._device)
                self._own.resume(self.done, self._schedule)
                if self._device.type == "cuda":
                    torch.cuda.set_rng_state(block["random"], self._device)
                else:
                    torch.set_rng_state(block["random"])

    def finish(self) -> Embedding:
        """Only the leader gets the entities."""
        tables, team, entities = self._own.finish(), self._team, self._job.entities
        if team.size > 1:
            owned, whole = tables[ENTITIES], entities * (team.rank == 0)
            tables[ENTITIES] = owned.new_empty(whole, owned.shape[1])
            for start, stop in blocks(entities):
                tables[ENTITIES][start:stop] = team.joined(owned, start, stop)[:whole]
        embedding = Embedding(self._model, self._job.settings, self.layout, _finite(tables))
        if team.rank == 0:  # a run that blew up can still end on finite numbers
            count = len(self._questions.role)
            some = self._questions.take(torch.arange(0, count, 1 + count // 2048, device=self._device))
            if not embedding.region(some)[0].paired(embedding.points(some.answer)[:, None]).max() < FARTHEST**2:
                raise KgstarError(DIVERGED)
        return embedding

    def batches(self) -> Iterator[Tensor]:
        size, count, device = self._job.settings.batch_size, len(self._questions.role), self._device
        random = torch.Generator(device).manual_seed(self._job.seed + 1)  # its own, so that resuming can replay it
        waiting = torch.empty(0, dtype=torch.long, device=device)
        while True:
            epoch = torch.randperm(count, generator=random, device=device)
            if self._news is not None:
                epoch = torch.cat([self._news, epoch[: self._replayed]])
                epoch = epoch[torch.randperm(len(epoch), generator=random, device=device)]
            waiting = torch.cat([waiting, epoch])
            whole = len(waiting) // size * size
            batches, waiting = waiting[:whole].view(-1, size), waiting[whole:]
            yield from batches if batches.is_cuda else batches.sort(1).values

    def step(self, chosen: Tensor) -> None:
        model, settings, team, bare, mine = self._model, self._job.settings, self._team, None, None
        if settings.bare_share and len(self._questions.key):
            bare = torch.rand(len(chosen), device=self._device) < settings.bare_share
            bare &= self._questions.role[chosen] < VALUE * self.layout.relations
        batch = self._questions.take(chosen, self._capacity, bare)
        candidates = self._loss.candidates(batch)
        rows = self._rows.rows(ENTITIES, torch.cat([candidates, batch.anchor, batch.value]))
        points, anchors, values = model.points(rows).split([len(candidates), len(chosen), len(batch.value)])
        anchors, values = self._point_dropout(anchors), self._point_dropout(values)
        asked, own_odds = self.layout.look_up(model, settings.dimension, batch, anchors, values, self._rows.rows)
        if team.size > 1:
            mine = torch.arange(team.rank, len(chosen), team.size, device=self._device)
            (asked, own_odds), batch, chosen = part_of(asked, own_odds, mine), batch.take(mine), chosen[mine]
        region = model.region(asked)
        if settings.dimension_dropout:
            region = region.thinned(pick(self._dimension_dropout.mask(anchors), mine))
        self._loss.backward(Step(chosen, batch, mine, self._counted, candidates, points, region, own_odds))
        self._rows.step()

    def _optimiser(self) -> Optimiser:
        settings = self._job.settings
        rate = settings.rate * (1 if self._news is None else CONTINUING_RATE)
        weights = {
            name: Weights(
                self._drawn(table, self._team if name == ENTITIES else ALONE),
                rate * (settings.gain_rate if table.gain else 1),
                0 if table.gain else settings.decay,
            )
            for name, table in self._model.tables(settings.dimension).items()
        }
        return (DenseAdam if self._device.type == "cuda" else LazyAdam)(weights, self._schedule)

    def _drawn(self, table: Table, owners: Team) -> Tensor:
        count, width = self.layout.shape_of(table)
        rows = torch.empty(owners.share(0, count)[1].stop, width, device=self._device)
        for start, stop in blocks(count):
            among_all, among_own = owners.share(start, stop)
            rows[among_own] = torch.randn(stop - start, width, device=self._device)[among_all]
        return rows.mul_(table.spread).add_(table.mean)

    def _schedule_of(self, steps: int) -> Tensor:
        step = torch.arange(steps, device=self._device)
        if not self._job.settings.anneal:
            return torch.ones(steps, device=self._device)
        return ((step + 1) / WARM_UP_STEPS).clamp(max=1) * ((1 - step / steps) / ANNEALED_SHARE).clamp(max=1)

    def _padding(self, counts: Ids) -> tuple[int | None, Tensor | None]:
        """On a GPU, room for a batch's pairs, up to six standard deviations. Its last question takes the padding."""
        if self._device.type != "cuda" or self._team.size > 1:
            return None, None
        size = self._job.settings.batch_size
        drawn = [counts] if self._news is None or not len(self._news) else [counts, counts[self._news.cpu().numpy()]]
        capacity = max(size * some.mean() + 6 * size**0.5 * some.std() for some in drawn)
        return 32 * -int(-capacity // 32), (torch.arange(size, device=self._device) < size - 1)[:, None]


def blocks(count: int) -> list[tuple[int, int]]:
    return [(start, min(start + BLOCK, count)) for start in range(0, count, BLOCK)]


def _finite(tensors: Tensors) -> Tensors:
    if not all(tensor.sum().isfinite() for tensor in tensors.values()):
        raise KgstarError(DIVERGED)
    return tensors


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
