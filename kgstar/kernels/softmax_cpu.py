"""The Numba twin of `softmax_gradient`: each row is read once and overwritten while it is in the cache."""

import numpy as np
import torch
from torch import Tensor

from kgstar.kernels.compiled import HALF, ONE, ZERO, Array, array_of, exp, f32, inner, load, prange, store, threaded
from kgstar.kernels.softmax import LEAST_SQUARE, PULL, TETHER


def softmax_gradient(
    squares: Tensor,
    stands_for: Tensor,
    targets: Tensor,
    own: Tensor,
    own_odds: Tensor,
    owner: Tensor,
    offsets: Tensor,
    smoothing: float,
) -> tuple[Tensor]:
    squares = squares.detach().contiguous()
    arrays = map(array_of, (squares, stands_for, targets, own, own_odds, offsets))
    _gradient(*arrays, f32(smoothing), torch.get_num_threads())
    return (squares,)


@threaded
def _gradient(
    squares: Array,
    stands_for: Array,
    targets: Array,
    own: Array,
    own_odds: Array,
    offsets: Array,
    smoothing: np.float32,
    threads: int,
) -> None:
    count, width = squares.shape
    for thread in prange(threads):
        scratch = np.empty((3, width), f32)
        weights = scratch[0]
        for q in range(thread * count // threads, (thread + 1) * count // threads):
            for c in range(width):
                weights[c] = stands_for[c]
            weights[targets[q]] = ONE
            weights[own[q]] *= own_odds[q]
            for p in range(count + offsets[q], count + offsets[q + 1]):
                whole = ONE if own[p] == targets[q] else stands_for[own[p]]
                weights[own[p]] = min(weights[own[p]], whole * own_odds[p])
            _row(squares[q], weights, scratch[1], scratch[2], targets[q], smoothing)


@inner
def _row(row: Array, weights: Array, distances: Array, beliefs: Array, target: int, smoothing: np.float32) -> None:
    # Relative to the target the sum cannot vanish, and `exp` clamps before it overflows.
    base = np.sqrt(max(load(row, target), f32(LEAST_SQUARE)))
    total_belief = total_weight = ZERO
    for c in range(len(row)):
        distances[c] = np.sqrt(max(load(row, c), f32(LEAST_SQUARE)))
    for c in range(len(row)):
        beliefs[c] = weights[c] * exp(min(base - distances[c], f32(60)))
        total_belief += beliefs[c]
        total_weight += weights[c]
    beliefs[target] -= (ONE - smoothing + f32(PULL) * max(base - f32(TETHER), ZERO)) * total_belief
    per_belief, per_weight = HALF / total_belief, HALF * smoothing / total_weight
    for c in range(len(row)):
        store(row, c, (weights[c] * per_weight - beliefs[c] * per_belief) / distances[c])
