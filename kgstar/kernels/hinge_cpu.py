"""The Numba twin of `hinge_sums`. Loops run along the points, a cache-sized tile at a time."""

import numpy as np
from torch import Tensor

from kgstar.kernels.compiled import ONE, TWO, ZERO, Array, array_of, inlined, inner, prange, threaded
from kgstar.kernels.hinge import differentiable

TILE, SLAB, QUESTIONS, DIMENSIONS = 512, 16, 128, 4
type Arrays = tuple[Array, ...]


def _run_forward(*tensors: Tensor, squared: bool) -> None:
    *shape, points, gaps, hinged = map(array_of, tensors)
    _forward(np.stack(shape, axis=2), points, gaps, hinged, squared)


def _run_backward(*tensors: Tensor, squared: bool) -> None:
    arrays = tuple(map(array_of, tensors))
    _backward(np.stack(arrays[:4], axis=2), arrays[4], arrays[5], arrays[6], arrays[7:11], arrays[11], squared)


hinge_sums = differentiable(_run_forward, _run_backward)


@threaded
def _forward(shape: Array, points: Array, gaps: Array, hinged: Array, squared: bool) -> None:
    count, width = gaps.shape
    blocks = -(-count // QUESTIONS)
    for job in prange(-(-width // TILE) * blocks):
        start, first = np.int64(job) // blocks * TILE, np.int64(job) % blocks * QUESTIONS
        tile, stop = slice(start, start + TILE), min(first + QUESTIONS, count)
        sums = np.zeros((stop - first, 2, min(TILE, width - start)), np.float32)
        for low in range(0, len(points), SLAB):
            slab = np.ascontiguousarray(points[low : low + SLAB, tile])
            for q in range(first, stop):
                if squared:  # so that each case is compiled without the other
                    _slab_forward(shape[q, low : low + SLAB], slab, sums[q - first, 0], sums[q - first, 1], True)
                else:
                    _slab_forward(shape[q, low : low + SLAB], slab, sums[q - first, 0], sums[q - first, 1], False)
        for q in range(first, stop):
            for j in range(sums.shape[2]):
                gaps[q][tile][j], hinged[q][tile][j] = sums[q - first, 0, j], sums[q - first, 1, j]


@inlined
def _at(shape: Array, i: int) -> tuple[np.float32, ...]:
    return shape[i, 0], shape[i, 1], shape[i, 2], shape[i, 3]


@inlined
def _terms(shape: tuple[np.float32, ...], e: np.float32, squared: bool) -> tuple[np.float32, np.float32]:
    gap = abs(shape[0] * e + shape[1])
    hinged = max(gap, shape[2] * gap - shape[3])
    return gap, hinged * hinged if squared else hinged


@inlined
def _slab_forward(shape: Array, tile: Array, gaps: Array, hinged: Array, squared: bool) -> None:
    whole = len(shape) // 4 * 4
    for i in range(0, whole, 4):  # four dimensions for each load and store of the sums
        a, b, c, d = _at(shape, i), _at(shape, i + 1), _at(shape, i + 2), _at(shape, i + 3)
        ea, eb, ec, ed = tile[i], tile[i + 1], tile[i + 2], tile[i + 3]
        for j in range(len(gaps)):
            ta, tb = _terms(a, ea[j], squared), _terms(b, eb[j], squared)
            tc, td = _terms(c, ec[j], squared), _terms(d, ed[j], squared)
            gaps[j] += ta[0] + tb[0] + tc[0] + td[0]
            hinged[j] += ta[1] + tb[1] + tc[1] + td[1]
    for i in range(whole, len(shape)):
        for j in range(len(gaps)):
            gap, term = _terms(_at(shape, i), tile[i, j], squared)
            gaps[j] += gap
            hinged[j] += term


@threaded
def _backward(
    shape: Array, points: Array, of_gaps: Array, of_hinged: Array, of_shape: Arrays, of_points: Array, squared: bool
) -> None:
    dimension, width = points.shape
    for block in prange(-(-dimension // DIMENSIONS)):  # threads that share no dimension share no gradient
        first = np.int64(block) * DIMENSIONS
        for start in range(0, width, 2 * TILE):
            tile = slice(start, start + 2 * TILE)
            for q in range(len(shape)):
                for i in range(first, min(first + DIMENSIONS, dimension)):
                    sums = _tile_backward(
                        _at(shape[q], i),
                        points[i][tile],
                        of_gaps[q][tile],
                        of_hinged[q][tile],
                        of_points[i][tile],
                        squared,
                    )
                    for part in range(4):
                        of_shape[part][q, i] += sums[part]


@inner
def _tile_backward(
    shape: tuple[np.float32, ...], points: Array, of_gaps: Array, of_hinged: Array, of_points: Array, squared: bool
) -> tuple[np.float32, ...]:
    slope, offset, steepness, drop = shape
    of_slope = of_offset = of_steepness = of_drop = ZERO
    for j in range(len(points)):
        signed = slope * points[j] + offset
        gap = abs(signed)
        steep = steepness * gap - drop
        of_term = of_hinged[j] * (TWO * max(gap, steep) if squared else ONE)
        of_steep = of_term if steep > gap else ZERO
        of_gap = of_gaps[j] + of_term + of_steep * (steepness - ONE)
        of_signed = of_gap if signed > ZERO else -of_gap if signed < ZERO else ZERO
        of_slope += of_signed * points[j]
        of_offset += of_signed
        of_steepness += of_steep * gap
        of_drop -= of_steep
        of_points[j] += of_signed * slope
    return of_slope, of_offset, of_steepness, of_drop
