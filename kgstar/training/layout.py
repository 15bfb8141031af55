"""Which row of which table a question uses, and how often its own terms answer it."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from kgstar.graph.questions import Questions
from kgstar.kernels.ragged import members
from kgstar.models.base import ENTITIES, Asked, Model, Table

type Rows = Callable[[str, Tensor | None], Tensor]


@dataclass(frozen=True)
class Batch:
    """Questions on a device."""

    anchor: Tensor
    role: Tensor
    answer: Tensor
    key: Tensor
    value: Tensor
    owner: Tensor
    offsets: Tensor

    @classmethod
    def of(cls, questions: Questions, device: torch.device) -> Batch:
        rows = questions.rows
        columns = (*rows.triples.T, *rows.pairs.T, rows.owners, rows.offsets)
        return cls(*(torch.from_numpy(column.astype(np.int64)).to(device) for column in columns))

    def take(self, chosen: Tensor, capacity: int | None = None, bare: Tensor | None = None) -> Batch:
        """See `members` for `capacity`. Questions marked `bare` lose their context."""
        places, owner, offsets = members(self.offsets, chosen, capacity, bare)
        columns = self.anchor[chosen], self.role[chosen], self.answer[chosen], self.key[places], self.value[places]
        return Batch(*columns, owner, offsets)


@dataclass(frozen=True)
class Layout:
    """Row 0 of a table by pair stays at its start, for a key that its role never had."""

    sizes: Tensor  # entities and relations, on the host
    pair_codes: Tensor  # role * keys + key, sorted, after a -1 for row 0
    anchor_odds: Tensor  # by role: the share of questions that their own anchor answers
    value_odds: Tensor  # by pair: the same for its value

    @classmethod
    def of(cls, questions: Batch, entities: int, relations: int, model: Model, own_odds: bool) -> Layout:
        role, owner = _role_rows(questions.role, relations, model), questions.owner
        codes, pair = (role[owner] * 2 * relations + questions.key).unique(return_inverse=True)
        codes = torch.cat([codes.new_tensor([-1]), codes])
        anchor_odds = _share(role, questions.anchor == questions.answer, 3 * relations)
        value_odds = _share(pair + 1, questions.value == questions.answer[owner], len(codes))
        value_odds[0] = (questions.value == questions.answer[owner]).float().mean().nan_to_num()
        if not own_odds:
            anchor_odds, value_odds = torch.ones_like(anchor_odds), torch.ones_like(value_odds)
        return cls(torch.tensor([entities, relations]), codes, anchor_odds, value_odds)

    @property
    def entities(self) -> int:
        return int(self.sizes[0])

    @property
    def relations(self) -> int:
        return int(self.sizes[1])

    def tensors(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def shape_of(self, table: Table) -> tuple[int, int]:
        counts = {"entity": self.entities, "role": 3 * self.relations, "key": 2 * self.relations}
        counts["pair"] = len(self.pair_codes)
        return table.rows if isinstance(table.rows, int) else counts[table.rows], table.width

    def look_up(
        self, model: Model, dimension: int, batch: Batch, anchors: Tensor, values: Tensor, rows: Rows
    ) -> tuple[Asked, Tensor]:
        """What the model needs for a batch, and the odds of each anchor, then each value, as its question's answer."""
        keys, role_ids = 2 * self.relations, _role_rows(batch.role, self.relations, model)
        codes = role_ids[batch.owner] * keys + batch.key
        anchor_odds, role, kind, kind_role = self.anchor_odds[role_ids], None, None, batch.owner
        if codes.is_cpu:  # on a GPU, counting the distinct rows would make the host wait
            role_ids, role = role_ids.unique(return_inverse=True)
            codes, kind = codes.unique(return_inverse=True)
            kind_role = torch.searchsorted(role_ids, codes // keys)
        pair = torch.searchsorted(self.pair_codes, codes).clamp(max=len(self.pair_codes) - 1)
        pair = pair * (self.pair_codes[pair] == codes)
        ids: dict[str | int, Tensor] = {"role": role_ids, "key": codes % keys, "pair": pair}
        tables = {
            name: rows(name, ids.get(table.rows)) for name, table in model.tables(dimension).items() if name != ENTITIES
        }
        backward = batch.role // self.relations == 1
        asked = Asked(anchors, backward, values, batch.owner, batch.offsets, tables, role, kind, kind_role)
        return asked, torch.cat([anchor_odds, self.value_odds[pair if kind is None else pair[kind]]])


def _role_rows(role: Tensor, relations: int, model: Model) -> Tensor:
    return role if model.reciprocal else role - relations * (role // relations == 1)


def _share(groups: Tensor, hit: Tensor, size: int) -> Tensor:
    return groups[hit].bincount(minlength=size) / groups.bincount(minlength=size).clamp(min=1)
