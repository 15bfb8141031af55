"""Choosing between a kernel's PyTorch reference and its fused twin for a device."""

import logging
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

log = logging.getLogger("kgstar")
type Kernel = Callable[..., tuple[Tensor, ...]]
TOLERANCE = 1e-4
COMPILING = {"enable_fp_fusion": True}  # for Triton twins: 3.9 warns where this is not said


class Twinned:
    """Runs the twin for its first argument's device, once that twin has matched the reference there.

    `example(random, *sizes)` makes arguments to compare on. Twins are named as "module:function", by device type, so
    that a missing compiler is one more way to fail the comparison.
    """

    def __init__(self, reference: Kernel, example: Callable[..., Sequence[Any]], **twins: str) -> None:
        self.reference, self.example, self.twins = reference, example, twins
        self._chosen: dict[torch.device, Kernel] = {}

    def __call__(self, first: Tensor, *rest: Any) -> tuple[Tensor, ...]:
        return self.on(first.device)(first, *rest)

    def on(self, device: torch.device) -> Kernel:
        if device not in self._chosen:
            self._chosen[device] = self._verified(device) if device.type in self.twins else self.reference
        return self._chosen[device]

    def disagreement(self, twin: Kernel, device: torch.device, *sizes: int, seed: int = 0) -> float:
        """The largest relative error among the twin's outputs and gradients."""
        arguments = self.example(torch.Generator().manual_seed(seed), *sizes)
        expected, found = (_results(kernel, arguments, device) for kernel in (self.reference, twin))
        errors = [(a - b).norm() / (a.norm() + 1e-6) for a, b in zip(expected, found, strict=True)]
        return float(torch.stack(errors).max())

    def _verified(self, device: torch.device) -> Kernel:
        name = self.twins[device.type]
        try:
            twin: Kernel = pkgutil.resolve_name(name)
            if (error := self.disagreement(twin, device)) <= TOLERANCE:
                return twin
            cause = f"its relative error is {error:.1e}"
        except torch.OutOfMemoryError:
            raise
        except Exception as failure:
            cause = f"{type(failure).__name__}: {failure}".splitlines()[0]
        log.warning("The kernel %s does not work on %s (%s). Using the slower reference.", name, device, cause)
        return self.reference


def _results(kernel: Kernel, arguments: Sequence[Any], device: torch.device) -> list[Tensor]:
    with torch.enable_grad():
        copies = [
            given.detach().to(device, copy=True).requires_grad_(given.requires_grad)
            if isinstance(given, Tensor)
            else given
            for given in arguments
        ]
        outputs = kernel(*copies)
        inputs = [given for given in copies if isinstance(given, Tensor) and given.requires_grad]
        # One number, since torch imports SymPy to check the shapes of any gradients that it is given.
        total = sum((out * torch.arange(out.numel(), device=device).view_as(out).cos()).sum() for out in outputs)
        gradients = torch.autograd.grad(torch.as_tensor(total), inputs, materialize_grads=True) if inputs else ()
    return [result.detach().double() for result in (*outputs, *gradients)]
