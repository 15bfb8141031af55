"""Distances from one or more embeddings of a graph, laid side by side as one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kgstar.graph.facts import Ids
from kgstar.graph.questions import Filed, Questions
from kgstar.kernels.softmax import LEAST_SQUARE
from kgstar.models.regions import Region
from kgstar.training.devices import within_memory
from kgstar.training.embedding import Embedding
from kgstar.training.layout import Batch

FAR = 1e30  # the squared distance of an entity that cannot be the answer
_IN_CACHE = 2048  # questions
_HUB = 2048  # known answers of one question
_BLOCK = 1 << 17  # entities laid out at a time, so that no second copy of them all is needed


class OwnTerms(NamedTuple):
    """The anchor and the values of each question, with the odds that such a term is its answer."""

    rows: Tensor
    entities: Tensor
    odds: Tensor


class Ensemble:
    """A squared distance is the mean of the members'."""

    def __init__(self, members: Sequence[Embedding]) -> None:
        self.members = members
        self.device, self.entities = members[0].device, members[0].layout.entities
        self.answers_values = all(member.settings.value_questions for member in members)
        self._prepared: dict[torch.dtype, list[Tensor]] = {}

    def points(self, entities: Tensor) -> Tensor:
        return torch.cat([member.points(entities) for member in self.members], 1)

    def region(self, questions: Questions) -> tuple[Region, OwnTerms]:
        batch = Batch.of(questions, self.device)
        regions, (own_odds, *_) = zip(*(member.region(batch) for member in self.members), strict=True)
        rows = torch.cat([torch.arange(len(questions), device=self.device), batch.owner])
        region = regions[0].beside(regions[1:]) if regions[1:] else regions[0]
        return region, OwnTerms(rows, torch.cat([batch.anchor, batch.value]), own_odds)

    def squares(self, questions: Questions, precision: torch.dtype = torch.float32) -> Tensor:
        """Squared distances, as questions x entities."""
        region, own = self.region(questions)
        if precision not in self._prepared:
            blocks = torch.arange(self.entities, device=self.device).split(_BLOCK)
            self._prepared[precision] = [region.prepare(self.points(some), precision) for some in blocks]
        parts = [region.squares(prepared) for prepared in self._prepared[precision]]
        squares = torch.cat(parts, 1) if parts[1:] else parts[0]
        cells = own.rows * squares.shape[1] + own.entities
        raise_to(squares, cells, further(squares.view(-1)[cells], own.odds))
        return squares

    def own_distances(self, questions: Questions) -> NDArray[np.float32]:
        """How far each question's own answer lies."""
        found = np.empty(len(questions), np.float32)
        for start in range(0, len(found), _IN_CACHE):
            batch = Batch.of(questions.take(rows := np.arange(start, min(start + _IN_CACHE, len(found)))), self.device)
            squares = [member.region(batch)[0].paired(member.points(batch.answer)[:, None]) for member in self.members]
            found[rows] = distances(torch.cat(squares, 1).mean(1)).cpu().numpy()
        return found

    @property
    def batch_size(self) -> int:
        """How many questions' distances fit in memory."""
        cells = 2**23 - 2**14  # the allocator reuses blocks under 32 MiB
        if self.device.type == "cuda":
            cells = torch.cuda.get_device_properties(self.device).total_memory // 64
        return min(max(cells // self.entities // 32 * 32, 64), 8192)

    def in_batches[Result](self, count: int, work: Callable[[Ids], Result], most: int = 8192) -> list[Result]:
        return in_batches(count, work, min(self.batch_size, most))


def in_batches[Result](
    count: int, work: Callable[[Ids], Result], size: int, going_on: Callable[[float], bool] = lambda share: True
) -> list[Result]:
    """`work` on consecutive ranges of questions, for as long as it is `going_on` after the share done."""

    def attempt(size: int) -> list[Result]:
        results = []
        for start in range(0, count, size):
            if start and not going_on(start / count):
                break
            results.append(work(np.arange(start, min(start + size, count))))
        return results

    return within_memory(attempt, size)


def further(squares: Tensor, odds: Tensor) -> Tensor:
    """A question's own terms lie further by their log odds."""
    return (distances(squares) - odds.log()).square().clamp(max=FAR)


def raise_to(squares: Tensor, cells: Tensor, floors: Tensor) -> None:
    """Set cells, the greatest floor winning. Reducing within a bfloat16 table would convert all of it."""
    distinct, places = cells.unique(return_inverse=True)
    greatest = floors.new_zeros(len(distinct)).scatter_reduce_(0, places, floors, "amax")
    squares.view(-1)[distinct] = greatest.to(squares.dtype)


def distances(squares: Tensor) -> Tensor:
    return squares.float().clamp(min=LEAST_SQUARE).sqrt()


def exclude(squares: Tensor, rows: Ids, entities: Ids) -> None:
    cells = torch.from_numpy(rows.astype(np.int64) * squares.shape[1] + entities).to(squares.device)
    squares.view(-1).index_fill_(0, cells, FAR)


def exclude_block(squares: Tensor, rows: Ids, entities: Tensor) -> None:
    squares[torch.from_numpy(rows).to(squares.device)[:, None], entities] = FAR


def exclude_filed(squares: Tensor, filed: Filed) -> None:
    """A hub's answers are set once for all its questions: listing them for each would take gigabytes."""
    hubs = filed.counts >= _HUB
    exclude(squares, *filed._replace(counts=filed.counts * ~hubs).listed())
    for start in np.unique(filed.starts[hubs]):
        rows = np.flatnonzero(hubs & (filed.starts == start))
        entities = torch.tensor(filed.entities[start : start + filed.counts[rows[0]]], device=squares.device)
        exclude_block(squares, rows, entities)
