"""What changed in a graph since a model was trained, and that model's numbers under the new graph's ids."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kgstar.completion.search import pair_hashes
from kgstar.graph import columns, literals
from kgstar.graph.encoding import Encoding
from kgstar.graph.facts import Facts, Ids
from kgstar.graph.hashes import hashed, occur_in
from kgstar.graph.questions import context_hashes
from kgstar.kernels.adam import VALUES
from kgstar.models.base import ENTITIES
from kgstar.training.embedding import Embedding
from kgstar.training.layout import Layout
from kgstar.training.tensors import Tensors
from kgstar.training.trainer import blocks

MOST_CHANGE = 0.1  # of the facts, in all since the last fresh run. Past it, neither embedding nor rehearsal is trusted


@dataclass(frozen=True)
class Change:
    entities: Ids  # for each new id its earlier one, or -1 to start afresh
    relations: Ids
    earlier_relations: int
    news: Facts  # what has to be learnt
    share: float

    @classmethod
    def between(cls, old: Encoding, new: Encoding) -> Change:
        """A removed claim would be remembered, and proposed as if inferred. So its rarest term is learnt anew."""
        entities, relations = _earlier_ids(_lasting(old), _lasting(new)), _earlier_ids(old.relations, new.relations)
        before, facts = old.facts, new.facts
        triples = np.stack([ids[facts.triples[:, n]] for n, ids in enumerate((entities, relations, entities))], axis=1)
        after = Facts(triples, facts.offsets, np.stack([relations[facts.pairs[:, 0]], entities[facts.pairs[:, 1]]], 1))
        gone = ~occur_in(hashed(*before.triples.T), hashed(*after.triples.T))
        dropped = ~occur_in(pair_hashes(before), pair_hashes(after))
        gone &= old.proposable_entities[before.triples[:, 2]]  # a number that moved to the next range is not removed
        dropped &= old.proposable_entities[before.pairs[:, 1]]
        ends = np.column_stack([before.triples[before.owners[dropped], ::2], before.pairs[dropped, 1]])
        removed = np.concatenate([before.triples[gone][:, [0, 2, 2]], ends])
        uses = np.bincount(np.concatenate([*before.triples.T[::2], before.pairs[:, 1]]), minlength=len(old.entities))
        rarest = removed[np.arange(len(removed)), uses[removed].argmin(1)]
        entities = np.where(np.isin(entities, rarest), -1, entities)
        anew = entities < 0
        news = ~occur_in(*(hashed(*some.triples.T) + context_hashes(some) for some in (after, before)))
        news |= anew[facts.triples[:, ::2]].any(1) | columns.marked(len(facts), facts.owners[anew[facts.pairs[:, 1]]])
        share = (news.sum() + gone.sum()) / len(facts)
        return cls(entities, relations, len(old.relations), facts.take(np.flatnonzero(news)), float(share))

    def by_relation(self, positions: int) -> Ids:
        """The earlier ids of rows that are laid out as `position * relations + relation`."""
        rows = np.arange(positions)[:, None] * self.earlier_relations + self.relations
        return np.where(self.relations < 0, -1, rows).ravel()

    def state(self, earlier: Embedding, layout: Layout) -> Iterator[Tensors]:
        """The numbers to start from, as `Trainer.restore` takes them."""
        roles, keys, known = self.by_relation(3), self.by_relation(2), earlier.layout.pair_codes.cpu().numpy()
        role, key = np.divmod(layout.pair_codes.cpu().numpy()[1:], len(keys))
        codes = np.where(
            np.minimum(roles[role], keys[key]) < 0, -2, roles[role] * 2 * self.earlier_relations + keys[key]
        )
        pairs = np.append(0, np.where(np.isin(codes, known), np.searchsorted(known, codes), -1))
        ids: dict[str | int, Ids] = {"role": roles, "key": keys, "pair": pairs}
        rest = {
            f"{name}.{VALUES}": _taken(earlier.tables[name], ids[table.rows])
            if table.rows in ids
            else earlier.tables[name]
            for name, table in earlier.model.tables(earlier.settings.dimension).items()
            if name != ENTITIES
        }
        for start, stop in blocks(len(self.entities)):
            yield {f"{ENTITIES}.{VALUES}": _taken(earlier.tables[ENTITIES], self.entities[start:stop]), **rest}
            rest = {}


def _taken(table: Tensor, ids: Ids) -> Tensor:
    rows = torch.from_numpy(ids).long().to(table.device)
    return table[rows].masked_fill_(rows[:, None] < 0, torch.nan)


def _lasting(encoding: Encoding) -> list[str]:
    """A range of numbers goes by its place in its scale, since its bounds move a little with each new number."""
    ranges = {
        literals.range_of(relation, scale, place): f"{place} {relation}"
        for relation, scale in encoding.scales.items()
        for place in range(len(scale.edges) + 1)
    }
    return [ranges.get(term, term) for term in encoding.entities]


def _earlier_ids(old: list[str], new: list[str]) -> Ids:
    ids = columns.intern(columns.texts(old), columns.texts(new))[1][1]
    return np.where(ids < len(old), ids, -1)
