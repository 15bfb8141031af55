"""The questions worth asking of a whole graph. Their number grows with its facts, not entities x relations."""

from dataclasses import dataclass, replace

import numpy as np

from kgstar.completion.shortlist import Knowledge
from kgstar.graph.columns import best_of_groups, firsts, groups_of, join
from kgstar.graph.facts import Facts, Ids
from kgstar.graph.questions import OPEN, VALUE, Questions, first_value_questions, questions_of

LEAST_AFFINITY, LIKELY_ROLES, LIKELY_PER_ENTITY = 0.1, 8, 3
LEAST_KEY_SHARE, LIKELY_KEYS = 0.03, 6
_AT_A_TIME = 1 << 16  # entities or facts


@dataclass(frozen=True)
class Gaps:
    """Open questions as two numbers each: there are several for every fact, so only a batch is ever spelt out."""

    owners: Ids  # entities, or rows of `facts`
    sorts: Ids  # twice the role, plus 1 if the owner has an answer already
    relations: int
    facts: Facts | None = None

    def __len__(self) -> int:
        return len(self.owners)

    @property
    def roles(self) -> Ids:
        return self.sorts // 2

    def take(self, rows: Ids) -> Gaps:
        return replace(self, owners=self.owners[rows], sorts=self.sorts[rows])

    def by_sort(self, worth: np.ndarray | None = None) -> Gaps:
        """Questions of one sort share their tables and their cells. The sorts of most `worth` come first."""
        ranks = self.sorts if worth is None else np.argsort(np.argsort(-worth, kind="stable"))[self.sorts]
        return self.take(np.argsort(ranks, kind="stable"))

    def questions(self, rows: Ids) -> Questions:
        owners, roles, blanks = self.owners[rows], self.sorts[rows] // 2, np.full(len(rows), OPEN, np.int32)
        if self.facts is None:
            return questions_of(bare(np.stack([owners, roles, blanks], axis=1)))
        pairs = np.stack([roles % self.relations, blanks], axis=1)
        return first_value_questions(self.facts.take(owners).with_first(pairs), self.relations)


def bare(triples: Ids) -> Facts:
    return Facts(triples, np.zeros(len(triples) + 1, np.int64), np.zeros((0, 2), np.int32))


def open_ends(knowledge: Knowledge, entities: Ids | None = None) -> Gaps:
    """For each entity, the roles that it has, and the few that entities with its roles most often have too."""
    census, relations, parts = knowledge.census, knowledge.relations, []
    likely = np.flatnonzero((census.affinity >= LEAST_AFFINITY) & (census.wanted < VALUE * relations))
    likely = likely[best_of_groups(census.had[likely], census.affinity[likely], LIKELY_ROLES)]
    for some in _pieces(np.arange(len(census.degrees)) if entities is None else entities):
        holders, held = census.slots_of(some)
        sources, rules = join(held, census.had[likely])
        owners, slots = (
            np.concatenate([holders, holders[sources]]),
            np.concatenate([held, census.wanted[likely[rules]]]),
        )
        affinity = np.concatenate([np.full(len(held), 2.0), census.affinity[likely[rules]]])
        distinct = best_of_groups(groups_of(owners, slots), affinity, 1)
        has = np.bincount(holders)[owners[distinct]]
        chosen = distinct[best_of_groups(owners[distinct], affinity[distinct], 2 * has + LIKELY_PER_ENTITY)]
        owners, slots = some[owners[chosen]], slots[chosen]
        roles = (slots + relations) % (2 * relations)
        askable = (slots < VALUE * relations) & ~((roles < relations) & knowledge.vocabulary.literal[owners])
        parts.append(np.stack([owners, 2 * roles + (chosen < len(held))], dtype=np.int32)[:, askable])
    owners, sorts = np.hstack(parts)
    return Gaps(owners, sorts, relations)


def open_keys(knowledge: Knowledge, facts: Facts) -> Gaps:
    """For each of these facts, the keys that it has and those that its predicate most often takes."""
    known, relations, parts = knowledge.facts, knowledge.relations, []
    uses = known.triples[known.owners, 1].astype(np.int64) * relations + known.pairs[:, 0]
    codes, counts = np.unique(uses[firsts(groups_of(known.owners, known.pairs[:, 0]))], return_counts=True)
    predicates, keys = np.divmod(codes, relations)
    shares = counts / np.bincount(known.triples[:, 1])[predicates]
    usual = best_of_groups(predicates, shares, LIKELY_KEYS)
    usual = usual[shares[usual] >= LEAST_KEY_SHARE]
    for some in _pieces(np.arange(len(facts))):
        part = facts.take(some)
        rows, kinds = join(part.triples[:, 1], predicates[usual])
        rows, asked = np.concatenate([part.owners, rows]), np.concatenate([part.pairs[:, 0], keys[usual[kinds]]])
        distinct = firsts(groups_of(rows, asked))
        sorts = 2 * (VALUE * relations + asked[distinct]) + (distinct < len(part.pairs))
        parts.append(np.stack([some[rows[distinct]], sorts], dtype=np.int32))
    owners, sorts = np.hstack(parts)
    return Gaps(owners, sorts, relations, facts)


def _pieces(ids: Ids) -> list[Ids]:
    return np.array_split(ids, 1 + len(ids) // _AT_A_TIME)
