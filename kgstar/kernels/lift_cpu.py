"""The Numba twins of `lifted_points` and `lifted_regions`, which round to bfloat16 as they write."""

from typing import Any

import torch
from torch import Tensor

from kgstar.kernels.compiled import ONE, TWO, ZERO, Array, array_of, f32, load, prange, store, threaded
from kgstar.kernels.lift import ONES


def lifted_points(points: Tensor, precision: torch.dtype) -> tuple[Tensor]:
    return (_Lifted.apply(_points, _points_backward, precision, points),)


def lifted_regions(centre: Tensor, weight: Tensor, floor: Tensor, precision: torch.dtype) -> tuple[Tensor]:
    return (_Lifted.apply(_regions, _regions_backward, precision, centre, weight, floor),)


class _Lifted(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, forward: Any, backward: Any, precision: torch.dtype, *given: Tensor) -> Tensor:
        ctx.kernel, ctx.inputs = backward, [array_of(tensor) for tensor in given]
        lifted = torch.empty(len(given[0]), 2 * given[0].shape[1] + ONES, dtype=precision)
        forward(*ctx.inputs, array_of(lifted))
        return lifted

    @staticmethod
    def backward(ctx: Any, of_lifted: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [torch.empty(array.shape) for array in ctx.inputs]
        ctx.kernel(*ctx.inputs, array_of(of_lifted), *(gradient.numpy() for gradient in gradients))
        return None, None, None, *gradients


@threaded
def _points(points: Array, lifted: Array) -> None:
    d = points.shape[1]
    for row in prange(len(points)):
        point, linear, square = points[row], lifted[row][:d], lifted[row][d:]
        for i in range(d):
            store(linear, i, point[i])
            store(square, i, point[i] * point[i])
        for i in range(d, d + ONES):
            store(square, i, ONE)


@threaded
def _points_backward(points: Array, of_lifted: Array, of_points: Array) -> None:
    d = points.shape[1]
    for row in prange(len(points)):
        point, of_point, linear, square = points[row], of_points[row], of_lifted[row][:d], of_lifted[row][d:]
        for i in range(d):
            of_point[i] = load(linear, i) + TWO * point[i] * load(square, i)


@threaded
def _regions(centres: Array, weights: Array, floor: Array, lifted: Array) -> None:
    d = centres.shape[1]
    for row in prange(len(centres)):
        centre, weight, linear, square = centres[row], weights[row], lifted[row][:d], lifted[row][d:]
        constant = floor[row, 0]
        for i in range(d):
            store(linear, i, -TWO * weight[i] * centre[i])
            store(square, i, weight[i])
            constant += weight[i] * centre[i] * centre[i]
        for i in range(d, d + ONES):
            store(square, i, constant / f32(ONES))


@threaded
def _regions_backward(
    centres: Array,
    weights: Array,
    floor: Array,
    of_lifted: Array,
    of_centres: Array,
    of_weights: Array,
    of_floor: Array,
) -> None:
    d = centres.shape[1]
    for row in prange(len(centres)):
        centre, weight, linear, square = centres[row], weights[row], of_lifted[row][:d], of_lifted[row][d:]
        of_centre, of_weight, of_constant = of_centres[row], of_weights[row], ZERO
        for i in range(d, d + ONES):
            of_constant += load(square, i) / f32(ONES)
        of_floor[row, 0] = of_constant
        for i in range(d):
            of_centre[i] = TWO * weight[i] * (centre[i] * of_constant - load(linear, i))
            of_weight[i] = load(square, i) + centre[i] * (centre[i] * of_constant - TWO * load(linear, i))
