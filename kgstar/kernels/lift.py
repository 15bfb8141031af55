"""The two factors whose matrix product is `floor + sum(weight * (e - centre)^2)`: the references."""

from typing import Any

import torch
from torch import Tensor

from kgstar.kernels.twins import Twinned

ONES = 8  # one column of ones would do; eight keep rows aligned for tensor cores


def _lifted_points(points: Tensor, precision: torch.dtype) -> tuple[Tensor]:
    return (torch.cat([points, points * points, points.new_ones(len(points), ONES)], 1).to(precision),)


def _lifted_regions(centre: Tensor, weight: Tensor, floor: Tensor, precision: torch.dtype) -> tuple[Tensor]:
    constant = (weight * centre * centre).sum(1, keepdim=True) + floor
    return (torch.cat([-2 * weight * centre, weight, (constant / ONES).expand(-1, ONES)], 1).to(precision),)


def _points_example(random: torch.Generator, rows: int = 5, dimension: int = 37) -> list[Any]:
    return [torch.randn(rows, dimension, generator=random).requires_grad_(), torch.float32]


def _regions_example(random: torch.Generator, rows: int = 5, dimension: int = 37) -> list[Any]:
    tables = [torch.randn(rows, width, generator=random).requires_grad_() for width in (dimension, dimension, 1)]
    return [*tables, torch.float32]


lifted_points = Twinned(_lifted_points, _points_example, cpu="kgstar.kernels.lift_cpu:lifted_points")
lifted_regions = Twinned(_lifted_regions, _regions_example, cpu="kgstar.kernels.lift_cpu:lifted_regions")
