"""Ranks, nearest entities and single cells of a table of squared distances: the references."""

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


def _dots(left: Tensor, right: Tensor, chosen: Tensor) -> tuple[Tensor]:
    """Each row of `left` times the rows of `right` that are chosen for it."""
    return ((left[:, None].float() * right[chosen].float()).sum(2),)


def _dots_example(random: torch.Generator, rows: int = 5, width: int = 37) -> list[Any]:
    left, right = torch.randn(rows, width, generator=random), torch.randn(9, width, generator=random)
    return [left, right, torch.randint(9, (rows, 3), generator=random)]


def _ranks_example(random: torch.Generator, rows: int = 5, columns: int = 301) -> list[Any]:
    squares = torch.randint(40, (rows, columns), generator=random).float()
    return [squares, squares[:, 0].clone()]


def _nearest_example(random: torch.Generator, rows: int = 5, columns: int = 301, count: int = 7) -> list[Any]:
    return [torch.randperm(rows * columns, generator=random).view(rows, columns) / 7 + 1, count]


mean_ranks = Twinned(_mean_ranks, _ranks_example, cpu="kgstar.kernels.select_cpu:mean_ranks")
nearest = Twinned(
    _nearest, _nearest_example, cpu="kgstar.kernels.select_cpu:nearest", cuda="kgstar.kernels.select_gpu:nearest"
)
dots = Twinned(_dots, _dots_example, cpu="kgstar.kernels.select_cpu:dots")
