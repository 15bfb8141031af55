"""Dropout masks."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_WINDOWS = 2**18


class Dropout:
    """On a CPU, drawing a mask costs more than the model does, so each is a random window on one long mask."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._long = torch.empty(0)

    def __call__(self, rows: Tensor) -> Tensor:
        return rows * self.mask(rows) if self.rate else rows

    def mask(self, like: Tensor) -> Tensor:
        if like.is_cuda:
            return functional.dropout(torch.ones_like(like), self.rate)
        if len(self._long) < like.numel() + _WINDOWS:  # a longer one starts alike, so a resumed run has the same
            drawn = np.random.default_rng(0).random(2 * like.numel() + _WINDOWS, np.float32)
            self._long = torch.from_numpy(drawn >= self.rate) / (1 - self.rate)
        start = int(torch.randint(_WINDOWS, ()))
        return self._long[start : start + like.numel()].view_as(like)
