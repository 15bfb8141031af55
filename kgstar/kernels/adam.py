"""AdamW over tables of which a step uses some rows: the reference, which updates every row at every step."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from kgstar.kernels.ragged import pick

BETAS, EPSILON = (0.9, 0.999), 1e-8
VALUES = "values"


@dataclass(frozen=True)
class Weights:
    values: Tensor
    rate: float
    decay: float


class Optimiser(Protocol):
    """Step t runs at `schedule[t]` times each table's rate."""

    def rows(self, name: str, ids: Tensor | None) -> Tensor:
        """Rows of a table, or all. Their gradient goes into the next `step`. Call it once a step for each table."""

    def step(self) -> None: ...

    def state(self) -> dict[str, dict[str, Tensor]]:
        """By table, its `VALUES` and all else that is kept for each row. Writing to these changes the optimiser."""

    def resume(self, step: int, schedule: Tensor) -> None:
        """Go on after so many steps, by a schedule that is no longer than the first."""

    def finish(self) -> dict[str, Tensor]:
        """The tables, with every row up to date. All else is freed."""


class DenseAdam:
    """On a GPU nothing in a step waits for the host."""

    def __init__(self, tables: dict[str, Weights], schedule: Tensor) -> None:
        self._tables = {name: table.values.detach().requires_grad_() for name, table in tables.items()}
        self._schedule = schedule.float().clone()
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
        for table in self._tables.values():  # as the first step would make it
            moments = {moment: torch.zeros_like(table) for moment in ("exp_avg", "exp_avg_sq")}
            self._optimiser.state[table] = {"step": table.new_zeros(()), **moments}

    def rows(self, name: str, ids: Tensor | None) -> Tensor:
        return pick(self._tables[name], ids)

    def step(self) -> None:
        torch.mul(self._full_rates, self._schedule[self._step], out=self._rates)
        for table in self._tables.values():
            if table.grad is None:
                table.grad = torch.zeros_like(table)
        self._optimiser.step()
        self._optimiser.zero_grad()
        self._step += 1

    def state(self) -> dict[str, dict[str, Tensor]]:
        kept = self._optimiser.state
        return {
            name: {VALUES: table.detach(), "momentum": kept[table]["exp_avg"], "variance": kept[table]["exp_avg_sq"]}
            for name, table in self._tables.items()
        }

    def resume(self, step: int, schedule: Tensor) -> None:
        self._schedule[: len(schedule)] = schedule  # in place, where a recorded step reads them
        for counter in (self._step, *(kept["step"] for kept in self._optimiser.state.values())):
            counter.fill_(step)

    def finish(self) -> dict[str, Tensor]:
        self._optimiser.state.clear()
        return {name: table.detach() for name, table in self._tables.items()}
