"""The Triton twin of `hinge_sums`. Each output has one writer, so there are no atomics and runs repeat exactly."""

# mypy: disable-error-code="untyped-decorator"

import torch
import triton
import triton.language as tl
from torch import Tensor

from kgstar.kernels.hinge import differentiable
from kgstar.kernels.twins import COMPILING

QUESTIONS, POINTS, DIMENSIONS = 32, 128, 8


def _run_forward(*tensors: Tensor, squared: bool) -> None:
    (count, dimension), width = tensors[0].shape, tensors[4].shape[1]
    with torch.cuda.device_of(tensors[0]):
        grid = triton.cdiv(width, POINTS), triton.cdiv(count, QUESTIONS)
        _forward[grid](*tensors, count, width, dimension, squared, QUESTIONS, POINTS, **COMPILING)


def _run_backward(*tensors: Tensor, squared: bool) -> None:
    (count, dimension), width = tensors[0].shape, tensors[4].shape[1]
    sizes, blocks = (count, width, dimension, squared, DIMENSIONS, POINTS), triton.cdiv(dimension, DIMENSIONS)
    with torch.cuda.device_of(tensors[0]):
        _backward_questions[count, blocks](*tensors[:11], *sizes, **COMPILING)
        _backward_points[triton.cdiv(width, POINTS), blocks](*tensors[:7], tensors[11], *sizes, **COMPILING)


hinge_sums = differentiable(_run_forward, _run_backward)


@triton.jit
def _shape(
    slope: tl.tensor, offset: tl.tensor, steepness: tl.tensor, drop: tl.tensor, at: tl.tensor, inside: tl.tensor
) -> tl.tuple:
    return (
        tl.load(slope + at, inside, 0.0)[:, None],
        tl.load(offset + at, inside, 0.0)[:, None],
        tl.load(steepness + at, inside, 0.0)[:, None],
        tl.load(drop + at, inside, 0.0)[:, None],
    )


@triton.jit
def _forward(
    slope: tl.tensor,
    offset: tl.tensor,
    steepness: tl.tensor,
    drop: tl.tensor,
    points: tl.tensor,
    gaps: tl.tensor,
    hinged: tl.tensor,
    count: int,
    width: int,
    dimension: tl.constexpr,
    squared: tl.constexpr,
    rows: tl.constexpr,
    columns: tl.constexpr,
) -> None:
    j = tl.program_id(0) * columns + tl.arange(0, columns)
    q = tl.program_id(1) * rows + tl.arange(0, rows)
    gap_sum = tl.zeros((rows, columns), tl.float32)
    hinged_sum = tl.zeros((rows, columns), tl.float32)
    along = points + j
    for i in range(dimension):
        a, b, s, k = _shape(slope, offset, steepness, drop, q * dimension + i, q < count)
        gap = tl.abs(a * tl.load(along, j < width, 0.0)[None, :] + b)
        term = tl.maximum(gap, s * gap - k)
        gap_sum += gap
        hinged_sum += term * term if squared else term
        along += width
    at, inside = q.to(tl.int64)[:, None] * width + j[None, :], (q < count)[:, None] & (j < width)[None, :]
    tl.store(gaps + at, gap_sum, inside)
    tl.store(hinged + at, hinged_sum, inside)


@triton.jit
def _slopes(
    shape: tl.tuple,
    e: tl.tensor,
    of_gaps: tl.tensor,
    of_hinged: tl.tensor,
    inside: tl.tensor,
    squared: tl.constexpr,
) -> tl.tuple:
    """The gap, and the gradients by its signed value and by the steep side of the hinge."""
    signed = shape[0] * e + shape[1]
    gap = tl.abs(signed)
    steep = shape[2] * gap - shape[3]
    of_term = tl.load(of_hinged, inside, 0.0)[None, :]
    if squared:
        of_term = 2 * of_term * tl.maximum(gap, steep)
    of_steep = tl.where(steep > gap, of_term, 0.0)
    of_gap = tl.load(of_gaps, inside, 0.0)[None, :] + of_term + of_steep * (shape[2] - 1)
    return gap, tl.where(signed > 0, of_gap, tl.where(signed < 0, -of_gap, 0.0)), of_steep


@triton.jit
def _backward_questions(
    slope: tl.tensor,
    offset: tl.tensor,
    steepness: tl.tensor,
    drop: tl.tensor,
    points: tl.tensor,
    of_gaps: tl.tensor,
    of_hinged: tl.tensor,
    of_slope: tl.tensor,
    of_offset: tl.tensor,
    of_steepness: tl.tensor,
    of_drop: tl.tensor,
    count: int,
    width: int,
    dimension: tl.constexpr,
    squared: tl.constexpr,
    rows: tl.constexpr,
    columns: tl.constexpr,
) -> None:
    q = tl.program_id(0).to(tl.int64)
    i = tl.program_id(1).to(tl.int64) * rows + tl.arange(0, rows)
    at, inside = q * dimension + i, i < dimension
    shape = _shape(slope, offset, steepness, drop, at, inside)
    zero = tl.zeros((rows, columns), tl.float32)
    by_slope, by_offset, by_steepness, by_drop = zero, zero, zero, zero
    for start in range(0, width, columns):
        j = start + tl.arange(0, columns)
        e = tl.load(points + i[:, None] * width + j[None, :], inside[:, None] & (j < width)[None, :], 0.0)
        gap, of_signed, of_steep = _slopes(
            shape, e, of_gaps + q * width + j, of_hinged + q * width + j, j < width, squared
        )
        by_slope += of_signed * e
        by_offset += of_signed
        by_steepness += of_steep * gap
        by_drop -= of_steep
    tl.store(of_slope + at, tl.sum(by_slope, 1), inside)
    tl.store(of_offset + at, tl.sum(by_offset, 1), inside)
    tl.store(of_steepness + at, tl.sum(by_steepness, 1), inside)
    tl.store(of_drop + at, tl.sum(by_drop, 1), inside)


@triton.jit
def _backward_points(
    slope: tl.tensor,
    offset: tl.tensor,
    steepness: tl.tensor,
    drop: tl.tensor,
    points: tl.tensor,
    of_gaps: tl.tensor,
    of_hinged: tl.tensor,
    of_points: tl.tensor,
    count: int,
    width: int,
    dimension: tl.constexpr,
    squared: tl.constexpr,
    rows: tl.constexpr,
    columns: tl.constexpr,
) -> None:
    j = tl.program_id(0) * columns + tl.arange(0, columns)
    i = tl.program_id(1).to(tl.int64) * rows + tl.arange(0, rows)
    at, inside = i[:, None] * width + j[None, :], (i < dimension)[:, None] & (j < width)[None, :]
    e = tl.load(points + at, inside, 0.0)
    total = tl.zeros((rows, columns), tl.float32)
    along_gaps, along_hinged = of_gaps + j, of_hinged + j
    for q in range(count):
        shape = _shape(slope, offset, steepness, drop, q * dimension + i, i < dimension)
        total += _slopes(shape, e, along_gaps, along_hinged, j < width, squared)[1] * shape[0]
        along_gaps += width
        along_hinged += width
    tl.store(of_points + at, total, inside)
