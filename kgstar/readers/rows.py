"""Statements gathered one at a time, and turned into columns in batches."""

from collections import defaultdict
from itertools import count, islice

import numpy as np

from kgstar.graph import columns, merging
from kgstar.graph.statements import NONE, Statements

_BATCH = 1 << 14


class Rows:
    """Readers extend the lists themselves, since a call for each statement would cost as much as the rest."""

    def __init__(self) -> None:
        self.triples: list[str] = []  # subject, predicate, object
        self.pairs: list[str] = []  # key, value
        self.ends: list[int] = []  # for each statement, the length of `pairs` after it
        self.reifiers: list[str] = []  # "" for none
        self.unasserted: list[int] = []
        self.graphs: dict[int, str] = {}
        self._batches: list[Statements] = []

    def add_plain(self, triples: list[str]) -> None:
        self.triples += triples
        self.ends += [len(self.pairs)] * (len(triples) // 3)
        self.reifiers += [""] * (len(triples) // 3)

    def truncate(self, size: int) -> None:
        del self.triples[3 * size :], self.pairs[self.ends[size - 1] if size else 0 :]
        del self.ends[size:], self.reifiers[size:]
        self.unasserted[:] = [row for row in self.unasserted if row < size]
        self.graphs = {row: graph for row, graph in self.graphs.items() if row < size}

    def flush(self, always: bool = False) -> None:
        if len(self.ends) < _BATCH and not always:
            return
        ids: dict[str, int] = defaultdict(count().__next__, {"": NONE})
        triples, pairs, reifiers, named = (
            np.fromiter(map(ids.__getitem__, listed), np.int32, len(listed))
            for listed in (self.triples, self.pairs, self.reifiers, self.graphs.values())
        )
        graphs = np.full(len(self.ends), NONE, np.int32)
        graphs[list(self.graphs)] = named
        flags = np.ones(len(self.ends), np.uint8)
        flags[self.unasserted] = 0
        offsets = np.array([0, *self.ends], np.int64) // 2
        terms = columns.texts(islice(ids, 1, None))
        batch = Statements(terms, triples.reshape(-1, 3), offsets, pairs.reshape(-1, 2), graphs, reifiers, flags, {})
        self._batches.append(merging.with_pairs(batch, merging.owners_of(batch), batch.pairs))
        self.truncate(0)

    def statements(self) -> Statements:
        self.flush(always=True)
        statements = merging.concatenate(self._batches) if len(self._batches) > 1 else self._batches[0]
        self._batches.clear()
        return statements
