"""Rows picked by index and reduced by owner, in ways that give the same bits on every run, on a GPU too."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def pick(table: Tensor, index: Tensor | None) -> Tensor:
    """`table[index]`, or all of it. On a GPU the gradient of `index_select` adds in no fixed order."""
    if index is None:
        return table
    return functional.embedding(index, table) if table.is_cuda else table.index_select(0, index)


def largest(rows: Tensor, owner: Tensor, owners: int) -> Tensor:
    """For each owner, the greatest of its rows and zero."""
    return rows.new_zeros(owners, rows.shape[1]).scatter_reduce(0, owner[:, None].expand_as(rows), rows, "amax")


def summed(rows: Tensor, owner: Tensor, offsets: Tensor) -> Tensor:
    total: Tensor = _Summed.apply(rows, owner, offsets)
    return total


class _Summed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, owner: Tensor, offsets: Tensor) -> Tensor:
        ctx.owner = owner
        return functional.embedding_bag(torch.arange(len(rows), device=rows.device), rows, offsets[:-1], mode="sum")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.index_select(0, ctx.owner), None, None


def members(
    offsets: Tensor, rows: Tensor, capacity: int | None = None, empty: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """The members of some rows of a ragged array: their positions in it, their owners, and the new offsets.

    With a `capacity` there are exactly so many, so the host need not wait for a count: the last row gets the padding.
    Rows marked `empty` give none.
    """
    starts = offsets[rows]
    counts = offsets[rows + 1] - starts
    new_offsets = functional.pad((counts if empty is None else counts * ~empty).cumsum(0), (1, 0))
    if capacity is not None:
        new_offsets.clamp_(max=capacity)[-1:].fill_(capacity)
    places = torch.arange(int(new_offsets[-1]) if capacity is None else capacity, device=rows.device)
    owner = torch.searchsorted(new_offsets[1:], places, right=True)
    return (places + (starts - new_offsets[:-1])[owner]) % offsets[-1], owner, new_offsets


def example_offsets(random: torch.Generator, owners: int) -> tuple[Tensor, Tensor]:
    """Owners and offsets with empty rows among them, for checking kernels."""
    counts = torch.randint(4, (owners,), generator=random)
    return torch.repeat_interleave(counts), functional.pad(counts.cumsum(0), (1, 0))
