"""One step on several workers. Each draws the same batch, scores some of its questions and updates its own entities."""

from dataclasses import replace

import torch
from torch import Tensor

from kgstar.kernels.adam import Optimiser
from kgstar.kernels.ragged import members, pick
from kgstar.models.base import ENTITIES, Asked
from kgstar.training.team import Team


class ShardedRows:
    """Lends rows as one optimiser would, from optimisers that each hold some entities and all the other tables."""

    def __init__(self, own: Optimiser, team: Team) -> None:
        self._own, self._team = own, team
        self._lent: list[tuple[Tensor, Tensor, Tensor | None]] = []

    def rows(self, name: str, ids: Tensor | None) -> Tensor:
        if name != ENTITIES or ids is None:
            held = self._own.rows(name, ids)
            self._lent.append((held, rows := held.detach().requires_grad_(), None))
            return rows
        distinct, places = ids.unique(return_inverse=True)
        owned = (distinct % self._team.size == self._team.rank).nonzero()[:, 0]
        held = self._own.rows(name, distinct[owned] // self._team.size)
        rows = held.new_zeros(len(distinct), held.shape[1]).index_copy_(0, owned, held.detach())
        self._lent.append((held, self._team.total(rows).requires_grad_(), owned))
        return pick(rows, places)

    def step(self) -> None:
        parts = [(torch.zeros_like(rows) if rows.grad is None else rows.grad).flatten() for _, rows, _ in self._lent]
        totals = self._team.total(torch.cat(parts)).split([len(part) for part in parts])
        for (held, rows, owned), total in zip(self._lent, totals, strict=True):
            held.backward(pick(total.view_as(rows), owned))
        self._lent.clear()
        self._own.step()


def part_of(asked: Asked, own_odds: Tensor, questions: Tensor) -> tuple[Asked, Tensor]:
    """Some of a batch's questions, and the odds of their own terms."""
    pairs, owner, offsets = members(asked.offsets, questions)
    part = replace(
        asked,
        anchors=pick(asked.anchors, questions),
        backward=asked.backward[questions],
        values=pick(asked.values, pairs),
        owner=owner,
        offsets=offsets,
        role=questions if asked.role is None else asked.role[questions],
        kind=pairs if asked.kind is None else asked.kind[pairs],
    )
    return part, own_odds[torch.cat([questions, len(asked.anchors) + pairs])]
