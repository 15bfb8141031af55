"""The sums behind both papers' distances, which are no matrix products: the reference.

For a question and a point, each dimension has a gap `y = |slope * e + offset|` and a hinged gap
`z = max(y, steepness * y - drop)`. ShrinkE's distance needs the sums of y and z; ExpressivE's the sum of z squared.
"""

from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from kgstar.kernels.twins import Twinned

_MOST_COORDINATES = 2**24


def broadcast_sums(
    slope: Tensor, offset: Tensor, steepness: Tensor, drop: Tensor, points: Tensor, squared: bool
) -> tuple[Tensor, Tensor]:
    """The two sums over the second axis, which is that of the dimensions."""
    gap = (slope * points + offset).abs()
    steep = steepness * gap - drop
    hinged = torch.where(steep > gap, steep, gap)
    return gap.sum(1), (hinged.square() if squared else hinged).sum(1)


def _hinge_sums(
    slope: Tensor, offset: Tensor, steepness: Tensor, drop: Tensor, points: Tensor, squared: bool
) -> tuple[Tensor, ...]:
    """Two tables of questions x points, from tables of questions x dimensions and `points` as dimensions x points."""
    shapes = [table[:, :, None] for table in (slope, offset, steepness, drop)]
    parts = [
        checkpoint(broadcast_sums, *shapes, some, squared, use_reentrant=False, preserve_rng_state=False)
        for some in points.split(max(1, _MOST_COORDINATES // slope.numel()), 1)
    ]
    return tuple(torch.cat(sums, 1) for sums in zip(*parts, strict=True))


def _example(
    random: torch.Generator, questions: int = 21, points: int = 77, dimension: int = 19, squared: bool = True
) -> list[Any]:
    shapes = [(questions, dimension)] * 4 + [(dimension, points)]
    return [*(torch.randn(shape, generator=random).requires_grad_() for shape in shapes), squared]


hinge_sums = Twinned(
    _hinge_sums, _example, cpu="kgstar.kernels.hinge_cpu:hinge_sums", cuda="kgstar.kernels.hinge_gpu:hinge_sums"
)


def differentiable(forward: Any, backward: Any) -> Any:
    """A twin, from kernels that fill `(*inputs, *sums)` and `(*inputs, *gradients of sums, *gradients of inputs)`."""

    class Sums(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *given: Any) -> tuple[Tensor, ...]:
            inputs, ctx.squared = [tensor.contiguous() for tensor in given[:-1]], bool(given[-1])
            ctx.save_for_backward(*inputs)
            sums = tuple(inputs[0].new_empty(len(inputs[0]), inputs[-1].shape[1]) for _ in range(2))
            forward(*inputs, *sums, squared=ctx.squared)
            return sums

        @staticmethod
        def backward(ctx: Any, *of_sums: Tensor) -> tuple[Tensor | None, ...]:
            inputs = ctx.saved_tensors
            gradients = [torch.zeros_like(tensor) for tensor in inputs]
            backward(*inputs, *(gradient.contiguous() for gradient in of_sums), *gradients, squared=ctx.squared)
            return *gradients, None

    return Sums.apply
