"""Distances from one or more embeddings of a graph, laid side by side as one."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from kgstar.graph.facts import Ids
from kgstar.graph.questions import Questions
from kgstar.kernels.softmax import LEAST_SQUARE
from kgstar.progress import Report
from kgstar.training.devices import within_memory
from kgstar.training.embedding import Embedding
from kgstar.training.layout import Batch

FAR = 1e30  # the squared distance of an entity that cannot be the answer
Result = TypeVar("Result")


class Ensemble:
    """A squared distance is the mean of the members'."""

    def __init__(self, members: Sequence[Embedding]) -> None:
        self.members = members
        self.device, self.entities = members[0].device, members[0].layout.entities
        self.answers_values = all(member.settings.value_questions for member in members)
        self._prepared: dict[torch.dtype, Tensor] = {}

    def squares(self, questions: Questions, precision: torch.dtype = torch.float32) -> Tensor:
        """Squared distances, as questions x entities. A question's own terms lie further by their log odds."""
        batch = Batch.of(questions, self.device)
        regions, (own_odds, *_) = zip(*(member.region(batch) for member in self.members), strict=True)
        region = regions[0].beside(regions[1:]) if regions[1:] else regions[0]
        if precision not in self._prepared:
            points = torch.cat([member.points() for member in self.members], 1)
            self._prepared[precision] = region.prepare(points, precision)
        squares: Tensor = region.squares(self._prepared[precision])
        rows = torch.cat([torch.arange(len(questions), device=self.device), batch.owner])
        own = rows * squares.shape[1] + torch.cat([batch.anchor, batch.value])
        further = (distances(squares.view(-1)[own]) - own_odds.log()).square().clamp(max=FAR)
        squares.view(-1).scatter_reduce_(0, own, further.to(squares.dtype), "amax")
        return squares

    def paired(self, questions: Questions) -> Tensor:
        """The squared distance of each question's own answer."""
        batch = Batch.of(questions, self.device)
        squares = [member.region(batch)[0].paired(member.points(batch.answer)[:, None]) for member in self.members]
        return torch.cat(squares, 1).mean(1)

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


def distances(squares: Tensor) -> Tensor:
    return squares.float().clamp(min=LEAST_SQUARE).sqrt()


def exclude(squares: Tensor, rows: Ids, entities: Ids) -> None:
    cells = torch.from_numpy(rows.astype(np.int64) * squares.shape[1] + entities).to(squares.device)
    squares.view(-1).index_fill_(0, cells, FAR)
