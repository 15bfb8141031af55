"""A trained model: its numbers, their files, and the distances that they give."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
import torch
from torch import Tensor

from kgstar.graph.facts import Ids
from kgstar.graph.questions import Questions
from kgstar.kernels.ragged import pick
from kgstar.kernels.softmax import LEAST_SQUARE
from kgstar.models.base import ENTITIES, Model
from kgstar.models.regions import Region
from kgstar.progress import Report
from kgstar.training.devices import within_memory
from kgstar.training.layout import Batch, Layout
from kgstar.training.settings import Settings
from kgstar.training.tensors import load_tensors, save_tensors

FAR = 1e30  # the squared distance of an entity that cannot be the answer
Result = TypeVar("Result")


@dataclass(frozen=True)
class Embedding:
    model: Model
    settings: Settings
    layout: Layout
    tables: dict[str, Tensor]
    _prepared: dict[torch.dtype, Tensor] = field(default_factory=dict)

    @property
    def device(self) -> torch.device:
        return self.tables[ENTITIES].device

    def save(self, stem: Path) -> None:
        layout = {f"layout.{name}": tensor for name, tensor in self.layout.tensors().items()}
        save_tensors(self.tables | layout, stem.with_suffix(".safetensors"))
        stem.with_suffix(".json").write_bytes(msgspec.json.encode(self.settings))

    @classmethod
    def load(cls, stem: Path, model: Model, device: torch.device) -> "Embedding":
        settings = msgspec.json.decode(stem.with_suffix(".json").read_bytes(), type=Settings)
        stored = load_tensors(stem.with_suffix(".safetensors"))
        parts = (stored[f"layout.{name}"].to(device) for name in ("pair_codes", "anchor_odds", "value_odds"))
        tables = {name: stored[name].to(device) for name in model.tables(settings.dimension)}
        return cls(model, settings, Layout(stored["layout.sizes"], *parts), tables)

    def points(self, entities: Tensor | None = None) -> Tensor:
        return self.model.points(pick(self.tables[ENTITIES], entities))

    def region(self, batch: Batch, anchors: Tensor | None = None) -> tuple[Region, Tensor]:
        """The questions' regions, and the odds of their own terms. Any points can stand in for the anchors."""
        anchors, values = self.points(batch.anchor) if anchors is None else anchors, self.points(batch.value)
        asked, own_odds = self.layout.look_up(
            self.model, self.settings.dimension, batch, anchors, values, lambda name, ids: pick(self.tables[name], ids)
        )
        return self.model.region(asked), own_odds

    def squares(self, questions: Questions, precision: torch.dtype = torch.float32) -> Tensor:
        """Squared distances, as questions x entities. A question's own terms lie further by their log odds."""
        batch = Batch.of(questions, self.device)
        region, own_odds = self.region(batch)
        if precision not in self._prepared:
            self._prepared[precision] = region.prepare(self.points(), precision)
        squares = region.squares(self._prepared[precision])
        rows = torch.cat([torch.arange(len(questions), device=self.device), batch.owner])
        own = rows * squares.shape[1] + torch.cat([batch.anchor, batch.value])
        further = (distances(squares.view(-1)[own]) - own_odds.log()).square().clamp(max=FAR)
        squares.view(-1).scatter_reduce_(0, own, further.to(squares.dtype), "amax")
        return squares

    def paired(self, questions: Questions) -> Tensor:
        """The squared distance of each question's own answer."""
        batch = Batch.of(questions, self.device)
        return self.region(batch)[0].paired(self.points(batch.answer)[:, None])[:, 0]


class Ensemble:
    """One or more embeddings of a graph, whose squared distances are averaged."""

    def __init__(self, members: Sequence[Embedding]) -> None:
        self.members = members
        self.device, self.entities = members[0].device, members[0].layout.entities
        self.answers_values = all(member.settings.value_questions for member in members)

    def squares(self, questions: Questions, precision: torch.dtype = torch.float32) -> Tensor:
        return self._mean(member.squares(questions, precision) for member in self.members)

    def paired(self, questions: Questions) -> Tensor:
        return self._mean(member.paired(questions) for member in self.members)

    def in_batches(
        self, count: int, work: Callable[[Ids], Result], most: int = 8192, report: Report = lambda share: None
    ) -> list[Result]:
        """`work` on consecutive ranges of questions, each small enough that its distances fit in memory."""
        cells = 2**27 if self.device.type == "cuda" else 2**23 - 2**14  # the allocator reuses blocks under 32 MiB

        def attempt(size: int) -> list[Result]:
            results = []
            for start in range(0, count, size):
                results.append(work(np.arange(start, min(start + size, count))))
                report(min(start + size, count) / count)
            return results

        return within_memory(attempt, min(max(cells // self.entities // 32 * 32, 64), most))

    @staticmethod
    def _mean(tensors: Iterator[Tensor]) -> Tensor:
        mean = next(tensors)
        for count, tensor in enumerate(tensors, 2):
            mean.lerp_(tensor.to(mean.dtype), 1 / count)
        return mean


def distances(squares: Tensor) -> Tensor:
    return squares.float().clamp(min=LEAST_SQUARE).sqrt()


def exclude(squares: Tensor, rows: Ids, entities: Ids) -> None:
    cells = torch.from_numpy(rows.astype(np.int64) * squares.shape[1] + entities).to(squares.device)
    squares.view(-1).index_fill_(0, cells, FAR)
