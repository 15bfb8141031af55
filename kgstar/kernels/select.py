"""Reading ranks and the nearest entities from rows of squared distances: the references."""

from typing import Any

import torch
from torch import Tensor

from kgstar.kernels.softmax import LEAST_SQUARE
from kgstar.kernels.twins import Twinned


def _mean_ranks(squares: Tensor, true: Tensor) -> tuple[Tensor]:
    """The rank that `true` would have in its row, counted from 1, in the middle of those that tie with it."""
    return (1 + ((squares < true[:, None]).sum(1) + (squares <= true[:, None]).sum(1)) / 2,)


def _nearest(squares: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The columns of each row's smallest values, in order, and the row's log-sum-exp of minus the distance."""
    total = (-squares.float().clamp(min=LEAST_SQUARE).sqrt()).logsumexp(1)
    return squares.topk(count, largest=False).indices, total


def _ranks_example(random: torch.Generator, rows: int = 5, columns: int = 301) -> list[Any]:
    squares = torch.randint(40, (rows, columns), generator=random).float()
    return [squares, squares[:, 0].clone()]


def _nearest_example(random: torch.Generator, rows: int = 5, columns: int = 301, count: int = 7) -> list[Any]:
    return [torch.randperm(rows * columns, generator=random).view(rows, columns) / 7 + 1, count]


mean_ranks = Twinned(_mean_ranks, _ranks_example, cpu="kgstar.kernels.select_cpu:mean_ranks")
nearest = Twinned(_nearest, _nearest_example, cpu="kgstar.kernels.select_cpu:nearest")
