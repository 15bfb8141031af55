"""AdamW over tables of which a step uses some rows: the reference, which updates every row at every step."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kgstar.kernels.ragged import pick

BETAS, EPSILON = (0.9, 0.999), 1e-8


@dataclass(frozen=True)
class Weights:
    values: Tensor
    rate: float
    decay: float


class DenseAdam:
    """Step t runs at `schedule[t]` times each table's rate. On a GPU nothing here waits for the host."""

    def __init__(self, tables: dict[str, Weights], schedule: Tensor) -> None:
        self._tables = {name: table.values.detach().requires_grad_() for name, table in tables.items()}
        self._schedule = schedule.float()
        self._step = torch.zeros(1, dtype=torch.long, device=schedule.device)
        paces = sorted({(table.rate, table.decay) for table in tables.values()})
        self._full_rates = self._schedule.new_tensor([rate for rate, _ in paces])
        self._rates = self._full_rates.clone()
        groups = [
            {
                "params": [self._tables[name] for name, table in tables.items() if (table.rate, table.decay) == pace],
                "lr": rate,
                "weight_decay": pace[1],
            }
            for pace, rate in zip(paces, self._rates, strict=True)
        ]
        self._optimiser = torch.optim.AdamW(groups, betas=BETAS, eps=EPSILON, fused=True, capturable=schedule.is_cuda)

    def rows(self, name: str, ids: Tensor | None) -> Tensor:
        """Rows of a table, or all. Their gradient goes into the next `step`. Call it once a step for each table."""
        return pick(self._tables[name], ids)

    def step(self) -> None:
        torch.mul(self._full_rates, self._schedule[self._step], out=self._rates)
        for table in self._tables.values():
            if table.grad is None:
                table.grad = torch.zeros_like(table)
        self._optimiser.step()
        self._optimiser.zero_grad()
        self._step += 1

    def finish(self) -> None:
        """Bring every row of the tables up to date."""
