"""The Numba twins of `mean_ranks`, `nearest` and `dots`."""

import numpy as np
import torch
from torch import Tensor

from kgstar.kernels.compiled import ZERO, Array, array_of, exp, f32, inner, load, prange, threaded
from kgstar.kernels.softmax import LEAST_SQUARE


def mean_ranks(squares: Tensor, true: Tensor) -> tuple[Tensor]:
    ranks = torch.empty(len(true))
    _ranks(array_of(squares), array_of(true), ranks.numpy())
    return (ranks,)


def nearest(squares: Tensor, count: int) -> tuple[Tensor, Tensor]:
    columns, totals = torch.empty(len(squares), count, dtype=torch.long), torch.empty(len(squares))
    _nearest(array_of(squares), columns.numpy(), totals.numpy())
    return columns, totals


def dots(left: Tensor, right: Tensor, chosen: Tensor) -> tuple[Tensor]:
    products = torch.empty(chosen.shape)
    _dots(array_of(left), array_of(right), array_of(chosen), products.numpy())
    return (products,)


@threaded
def _dots(left: Array, right: Array, chosen: Array, products: Array) -> None:
    for q in prange(len(left)):
        for place in range(chosen.shape[1]):
            one, other, total = left[q], right[chosen[q, place]], ZERO
            for i in range(len(one)):
                total += load(one, i) * load(other, i)
            products[q, place] = total


@threaded
def _ranks(squares: Array, true: Array, ranks: Array) -> None:
    for q in prange(len(true)):
        row, halves = squares[q], 0
        for c in range(len(row)):
            halves += int(row[c] < true[q]) + int(row[c] <= true[q])
        ranks[q] = 1 + halves / 2


@threaded
def _nearest(squares: Array, columns: Array, totals: Array) -> None:
    for q in prange(len(squares)):
        _nearest_in_row(squares[q], columns[q])
        totals[q] = _log_sum(squares[q], columns[q, 0])


@inner
def _nearest_in_row(row: Array, columns: Array) -> None:
    """Deal the row into stripes. The k-th least of their minima bounds the k least values, and few stripes reach it."""
    count = len(columns)
    stripes = min(len(row), max(64 * int(np.sqrt(len(row) * count) / 64 + 1), 4 * count))
    least = np.full(stripes, f32(3e38))
    for start in range(0, len(row), stripes):
        part = row[start : start + stripes]
        for c in range(len(part)):
            least[c] = min(least[c], load(part, c))
    bound = np.partition(least, count - 1)[count - 1]
    reaching = np.flatnonzero(least <= bound)
    found, values, size = np.empty(len(reaching) * -(-len(row) // stripes), np.int64), np.empty(len(row), f32), 0
    for start in range(0, len(row), stripes):
        for stripe in reaching:
            if start + stripe < len(row) and load(row, start + stripe) <= bound:
                found[size], values[size] = start + stripe, load(row, start + stripe)
                size += 1
    order = np.argsort(values[:size], kind="mergesort")
    for place in range(count):
        columns[place] = found[order[place]] if place < size else 0


@inner
def _log_sum(row: Array, nearest: int) -> np.float32:
    base, total = np.sqrt(max(load(row, nearest), f32(LEAST_SQUARE))), ZERO
    for c in range(len(row)):
        total += exp(base - np.sqrt(max(load(row, c), f32(LEAST_SQUARE))))
    return f32(np.log(total) - base)
