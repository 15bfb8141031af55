"""The Numba twin of `shrunken_box`. A thread takes whole roles, so no two add to one row of a gradient."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from kgstar.kernels.compiled import ONE, ZERO, Array, array_of, exp, f32, inner, prange, serial, sigmoid, threaded

type Arrays = tuple[Array, ...]


def shrunken_box(anchors: Tensor, values: Tensor, angle: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
    return tuple(_ShrunkenBox.apply(anchors, values, angle.cos(), angle.sin(), *rest))


class _ShrunkenBox(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *given: Tensor) -> tuple[Tensor, Tensor]:
        inputs, (role, kind, _, offsets) = tuple(map(array_of, given[:-4])), map(array_of, given[-4:])
        count, d = inputs[0].shape
        centre, weight, shares = torch.empty(count, d), torch.empty(count, d), torch.empty(count, 2 * d).numpy()
        winners = torch.empty(count, 2 * d, dtype=torch.int32).numpy()
        ctx.arrays = inputs, (role, kind, offsets), shares, winners, weight.detach().numpy()
        _forward(*ctx.arrays, centre.numpy())
        return centre, weight

    @staticmethod
    def backward(ctx: Any, of_centre: Tensor, of_weight: Tensor) -> tuple[Tensor | None, ...]:
        inputs, (role, _, offsets), *_ = ctx.arrays
        gradients = [torch.zeros(array.shape) for array in inputs]
        outputs = tuple(gradient.numpy() for gradient in gradients)
        bounds = _bounds(role, offsets, torch.get_num_threads())
        _backward(*ctx.arrays, array_of(of_centre), array_of(of_weight), outputs, bounds)
        return *gradients, None, None, None, None


@serial
def _bounds(role: Array, offsets: Array, threads: int) -> Array:
    """Shares of about equal work that end where a role ends."""
    bounds, share = np.full(threads + 1, len(role)), 1
    bounds[0] = 0
    for q in range(1, len(role)):
        if role[q] != role[q - 1] and (2 * q + offsets[q]) * threads >= (2 * len(role) + offsets[-1]) * share:
            bounds[share] = q
            share += 1
    return bounds


@threaded
def _forward(inputs: Arrays, index: Arrays, shares: Array, winners: Array, weight: Array, centre: Array) -> None:
    for q in prange(len(centre)):
        _question_forward(q, inputs, index, shares[q], winners[q], weight[q], centre[q])


@inner
def _question_forward(
    q: int, inputs: Arrays, index: Arrays, shares: Array, winners: Array, weight: Array, centre: Array
) -> None:
    anchors, values, cos, sin, stretch, shift, span, bare, sharpness, gain, gate, push = inputs
    role, kind, offsets = index
    r, x, d = role[q], anchors[q], len(centre)
    shares[:], winners[:] = 0, -1
    for p in range(offsets[q], offsets[q + 1]):
        k = kind[p]
        for i in range(d):
            centre[i] = values[p, i] * gain[k, i] + x[i] * gate[k, i]
        _tighten(shares[:d], winners[:d], push[k, :d], centre, ONE, np.int32(p))
        _tighten(shares[d:], winners[d:], push[k, d:], centre, -ONE, np.int32(p))
    for i in range(2 * d):
        shares[i] = sigmoid(shares[i] + bare[r, i])
    first, second, turned_second = x[: d // 2], x[d // 2 :], centre[d // 2 :]
    for i in range(d // 2):
        centre[i] = first[i] * cos[r, i] - second[i] * sin[r, i]
        turned_second[i] = first[i] * sin[r, i] + second[i] * cos[r, i]
    from_high, sharp = shares[d:], sharpness[r, 0]
    for i in range(d):
        centre[i] = centre[i] * stretch[r, i] + shift[r, i] + (shares[i] - from_high[i]) * span[r, i]
    for i in range(d):
        weight[i] = exp(sharp - (ONE - shares[i] - from_high[i]) * span[r, i])


@inner
def _tighten(most: Array, winners: Array, push: Array, pull: Array, sign: np.float32, pair: np.int32) -> None:
    for i in range(len(most)):
        amount, best, winner = push[i] + sign * pull[i], most[i], winners[i]
        winners[i] = pair if amount > best else winner
        most[i] = max(amount, best)


@threaded
def _backward(
    inputs: Arrays,
    index: Arrays,
    shares: Array,
    winners: Array,
    weight: Array,
    of_centre: Array,
    of_weight: Array,
    gradients: Arrays,
    bounds: Array,
) -> None:
    for thread in prange(len(bounds) - 1):
        of_shares, scratch = np.empty(shares.shape[1], f32), np.empty(weight.shape[1], f32)
        for q in range(bounds[thread], bounds[thread + 1]):
            _box_backward(index[0][q], inputs, shares[q], weight[q], of_centre[q], of_weight[q], gradients, of_shares)
            _centre_backward(q, index[0][q], inputs, of_centre[q], gradients, scratch)
            for p in range(index[2][q], index[2][q + 1]):
                _pair_backward(q, np.int32(p), index[1][p], inputs, winners[q], of_shares, gradients, scratch)


@inner
def _box_backward(
    r: int,
    inputs: Arrays,
    shares: Array,
    weight: Array,
    of_centre: Array,
    of_weight: Array,
    gradients: Arrays,
    of_shares: Array,
) -> None:
    d = len(weight)
    span, of_span, of_bare = inputs[6][r], gradients[6][r], gradients[7][r]
    from_high, of_high, of_sharpness = shares[d:], of_shares[d:], ZERO
    for i in range(d):
        of_exponent, low, high = of_weight[i] * weight[i], shares[i], from_high[i]
        of_sharpness += of_exponent
        of_span[i] += of_centre[i] * (low - high) - of_exponent * (ONE - low - high)
        of_shares[i] = (of_exponent + of_centre[i]) * span[i] * low * (ONE - low)
        of_high[i] = (of_exponent - of_centre[i]) * span[i] * high * (ONE - high)
    gradients[8][r, 0] += of_sharpness
    for i in range(2 * d):
        of_bare[i] += of_shares[i]


@inner
def _centre_backward(q: int, r: int, inputs: Arrays, of_centre: Array, gradients: Arrays, of_turned: Array) -> None:
    half = len(of_centre) // 2
    first, second, cos, sin, stretch = (
        inputs[0][q, :half],
        inputs[0][q, half:],
        inputs[2][r],
        inputs[3][r],
        inputs[4][r],
    )
    of_first, of_second, of_cos, of_sin = (
        gradients[0][q, :half],
        gradients[0][q, half:],
        gradients[2][r],
        gradients[3][r],
    )
    of_stretch, of_shift, of_turned_second = gradients[4][r], gradients[5][r], of_turned[half:]
    for i in range(half):
        of_turned[i] = first[i] * cos[i] - second[i] * sin[i]
        of_turned_second[i] = first[i] * sin[i] + second[i] * cos[i]
    for i in range(2 * half):
        of_stretch[i] += of_centre[i] * of_turned[i]
        of_shift[i] += of_centre[i]
        of_turned[i] = of_centre[i] * stretch[i]
    for i in range(half):
        of_first[i] = of_turned[i] * cos[i] + of_turned_second[i] * sin[i]
        of_second[i] = of_turned_second[i] * cos[i] - of_turned[i] * sin[i]
    for i in range(half):
        of_cos[i] += of_turned[i] * first[i] + of_turned_second[i] * second[i]
        of_sin[i] += of_turned_second[i] * first[i] - of_turned[i] * second[i]


@inner
def _pair_backward(
    q: int, p: np.int32, k: int, inputs: Arrays, winners: Array, of_shares: Array, gradients: Arrays, of_pull: Array
) -> None:
    d = len(of_pull)
    x, value, gain, gate = inputs[0][q], inputs[1][p], inputs[9][k], inputs[10][k]
    of_x, of_value, of_gain, of_gate = gradients[0][q], gradients[1][p], gradients[9][k], gradients[10][k]
    of_low_push, of_high_push, high_winners, of_high = (
        gradients[11][k, :d],
        gradients[11][k, d:],
        winners[d:],
        of_shares[d:],
    )
    for i in range(d):
        low, high = of_shares[i] * f32(winners[i] == p), of_high[i] * f32(high_winners[i] == p)
        of_low_push[i] += low
        of_high_push[i] += high
        of_pull[i] = low - high
    for i in range(d):
        of_value[i] = of_pull[i] * gain[i]
        of_gain[i] += of_pull[i] * value[i]
    for i in range(d):
        of_x[i] += of_pull[i] * gate[i]
        of_gate[i] += of_pull[i] * x[i]
