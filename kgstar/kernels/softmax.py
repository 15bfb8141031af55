"""The gradient of smoothed cross-entropy over sampled candidates: the reference."""

from typing import Any

import torch
from torch import Tensor

from kgstar.kernels.ragged import example_offsets
from kgstar.kernels.twins import Twinned

LEAST_SQUARE = 1e-2  # rounding in a matrix product can take a small squared distance below zero
# The softmax ignores a distance that all candidates share, so it can drift until bfloat16 no longer tells them apart,
# and the run then diverges. An answer past this distance is therefore pulled nearer, this much for each unit.
TETHER, PULL = 20.0, 0.005


def _softmax_gradient(
    squares: Tensor,
    stands_for: Tensor,
    targets: Tensor,
    own: Tensor,
    own_odds: Tensor,
    owner: Tensor,
    offsets: Tensor,
    smoothing: float,
) -> tuple[Tensor]:
    """The gradient by `squares` (questions x candidates), where a score is minus the distance. May reuse their memory.

    A candidate counts `stands_for` times, and a question's target once. `own` gives the column of each anchor and then
    of each value; those count `own_odds` times as much, at the least such factor.
    """
    count, width = squares.shape
    rows = torch.arange(count, device=squares.device)
    odds = torch.ones(count * width, device=squares.device)
    odds.scatter_reduce_(0, torch.cat([rows, owner]) * width + own, own_odds, "amin")
    weights = stands_for.repeat(count, 1).scatter_(1, targets[:, None], 1.0) * odds.view(count, width)
    distances = squares.float().clamp(min=LEAST_SQUARE).sqrt()
    gradient = (weights.log() - distances).softmax(1) - weights * (smoothing / weights.sum(1, keepdim=True))
    slack = (distances.gather(1, targets[:, None]) - TETHER).relu()
    gradient.scatter_add_(1, targets[:, None], smoothing - 1 - PULL * slack)
    return ((gradient / (-2 * distances)).to(squares.dtype),)


def _example(random: torch.Generator, questions: int = 21, candidates: int = 77) -> list[Any]:
    owner, offsets = example_offsets(random, questions)
    own = torch.randint(candidates, (questions + len(owner),), generator=random)
    squares = torch.rand(questions, candidates, generator=random) * 60 + 1
    squares[::2] += TETHER**2
    stands_for = torch.rand(candidates, generator=random) * 9 + 1
    targets = torch.randint(candidates, (questions,), generator=random)
    return [squares, stands_for, targets, own, torch.rand(own.shape, generator=random), owner, offsets, 0.6]


softmax_gradient = Twinned(_softmax_gradient, _example, cpu="kgstar.kernels.softmax_cpu:softmax_gradient")
