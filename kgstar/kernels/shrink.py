"""ShrinkE's box for a question under the default recipe: the reference."""

from typing import Any

import torch
from torch import Tensor

from kgstar.kernels.ragged import example_offsets, largest, pick
from kgstar.kernels.twins import Twinned


def _shrunken_box(
    anchors: Tensor,
    values: Tensor,
    angle: Tensor,
    stretch: Tensor,
    shift: Tensor,
    span: Tensor,
    bare: Tensor,
    sharpness: Tensor,
    gain: Tensor,
    gate: Tensor,
    push: Tensor,
    role: Tensor | None,
    kind: Tensor | None,
    owner: Tensor,
    offsets: Tensor,
) -> tuple[Tensor, Tensor]:
    """The centre of each question's box, and a weight for each dimension that grows as the box narrows there.

    `angle` to `sharpness` have a row for each role, which `role` picks; `gain` to `push` one for each kind of pair.
    For gradients, questions must come sorted by role, and each kind belong to one role.
    """
    pull = values * pick(gain, kind) + pick(anchors, owner) * pick(gate, kind)
    tightest = largest(pick(push, kind) + torch.cat([pull, -pull], 1), owner, len(anchors))
    from_low, from_high = (pick(bare, role) + tightest).sigmoid().chunk(2, 1)
    reach = pick(span, role)
    centre = rotated(anchors, pick(angle, role)) * pick(stretch, role) + pick(shift, role)
    half_width = (1 - from_low - from_high) * reach
    return centre + (from_low - from_high) * reach, (pick(sharpness, role) - half_width).exp()


def rotated(points: Tensor, angle: Tensor) -> Tensor:
    """Dimension i of the first half turns with dimension i of the second."""
    (first, second), cos, sin = points.chunk(2, 1), angle.cos(), angle.sin()
    return torch.cat([first * cos - second * sin, first * sin + second * cos], 1)


def _example(random: torch.Generator, questions: int = 21, half: int = 19, roles: int = 4) -> list[Any]:
    owner, offsets = example_offsets(random, questions)
    role = torch.randint(roles, (questions,), generator=random).sort().values
    kind = 2 * role[owner] + torch.randint(2, owner.shape, generator=random)
    d = 2 * half
    shapes = [(questions, d), (len(owner), d)]
    shapes += [(roles, width) for width in (half, d, d, d, 2 * d, 1)] + [(2 * roles, width) for width in (d, d, 2 * d)]
    return [*(torch.randn(shape, generator=random).requires_grad_() for shape in shapes), role, kind, owner, offsets]


shrunken_box = Twinned(_shrunken_box, _example, cpu="kgstar.kernels.shrink_cpu:shrunken_box")
