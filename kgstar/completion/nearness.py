"""How far each entity lies from each of some questions, for all entities or only for the likely ones."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kgstar.graph.facts import Ids
from kgstar.kernels.select import nearest
from kgstar.training.ensemble import FAR, distances

type Numbers = NDArray[np.float32]
RULED_OUT = (FAR / 8) ** 0.5  # any greater distance


class Nearness(Protocol):
    def nearest(self, count: int) -> tuple[Ids, Numbers]:
        """Each question's nearest entities, padded with -1, and the log of its total belief in all entities."""

    def distances(self, entities: Ids) -> Numbers:
        """Of entities given as questions x places."""


@dataclass(frozen=True)
class Exact:
    squares: Tensor  # of all entities, with those ruled out at FAR

    def nearest(self, count: int) -> tuple[Ids, Numbers]:
        columns, log_total = nearest(self.squares, min(count, self.squares.shape[1]))
        return columns.masked_fill(self.squares.gather(1, columns) > FAR / 8, -1).cpu().numpy(), log_total.cpu().numpy()

    def distances(self, entities: Ids) -> Numbers:
        return distances(self.squares.gather(1, torch.from_numpy(entities).to(self.squares.device))).cpu().numpy()
