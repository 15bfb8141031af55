"""Hiding part of a graph, so that what is found of it tells how far a model can be trusted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kgstar.completion.shortlist import Knowledge
from kgstar.graph.columns import Mask, firsts, groups_of, sets_of
from kgstar.graph.facts import Facts, Ids
from kgstar.graph.hashes import hashed

HIDDEN_SHARE = 0.1
FEWEST_FACTS = 200  # below this too little can be hidden to learn anything
ENOUGH_HIDDEN, MOST_REHEARSALS = 1000, 4


@dataclass(frozen=True)
class Hiding:
    """Whole triples are hidden, or a statement's sibling would give it away; and so are pairs, from a whole triple."""

    triples: Mask  # by fact
    siblings: Mask  # by fact: hidden while its triple stays, as the answers to many real questions are
    pairs: Mask  # by qualifier

    def visible(self, facts: Facts) -> Facts:
        left = facts.keep_pairs(~self.pairs)
        triples, shown = groups_of(*facts.triples.T), ~(self.triples | self.siblings)
        qualified = np.bincount(triples, shown * left.counts)[triples] > 0
        # A statement emptied beside a qualified one would show where a pair was hidden.
        left = left.take(np.flatnonzero(shown & ~(qualified & (left.counts == 0) & (facts.counts > 0))))
        return left.take(firsts(groups_of(*left.triples.T, sets_of(left.offsets, left.pairs))))


def dealt(groups: Ids, lots: int, seed: int) -> Ids:
    """Each row's lot, the same within a group. By hash: a stored rehearsal must hide the same under any NumPy."""
    count = int(groups.max(initial=0)) + 1
    return (np.argsort(hashed(np.full(count, seed), np.arange(count))) % lots)[groups]


def hidings(facts: Facts, seed: int) -> list[Hiding]:
    """A small graph is rehearsed on several times, with another tenth hidden each time."""
    if len(facts) < FEWEST_FACTS:
        return []
    triples = groups_of(*facts.triples.T)
    pairs = groups_of(triples[facts.owners], *facts.pairs.T)
    units: list[Ids] = [triples, pairs, np.arange(len(facts))]
    triple_lots, pair_lots, fact_lots = (
        dealt(groups, round(1 / HIDDEN_SHARE), 3 * seed + n) for n, groups in enumerate(units)
    )
    found = []
    for lot in range(min(MOST_REHEARSALS, int(np.ceil(ENOUGH_HIDDEN / (HIDDEN_SHARE * len(facts)))))):
        whole, alone = triple_lots == lot, fact_lots == lot
        siblings = alone & ~whole & (np.bincount(triples, ~alone)[triples] > 0)
        found.append(Hiding(whole, siblings, (pair_lots == lot) & ~(whole | siblings)[facts.owners]))
    return found


@dataclass(frozen=True)
class Rehearsal:
    facts: Facts  # all of them: for marking answers, never for finding them
    hiding: Hiding
    knowledge: Knowledge

    def hidden(self, siblings: bool) -> Facts:
        """The hidden facts, without the entities that are then unknown: no question could name those."""
        return self._askable(self.hiding.triples | self.hiding.siblings & siblings)

    def hidden_singly(self) -> Facts:
        """Those that took no sibling with them. The others would teach that siblings say less than they do."""
        triples = groups_of(*self.facts.triples.T)
        return self._askable(self.hiding.siblings | self.hiding.triples & (np.bincount(triples)[triples] == 1))

    def has_ends(self, facts: Facts) -> Mask:
        """Whether something visible mentions both the subject and the object."""
        return np.asarray(self.present[facts.triples[:, ::2]].all(1))

    def _askable(self, chosen: Mask) -> Facts:
        facts = self.facts.take(np.flatnonzero(chosen))
        return facts.keep_pairs(self.present[facts.pairs[:, 1]])

    @cached_property
    def present(self) -> Mask:
        return self.knowledge.census.degrees > 0
