"""Statements gathered one at a time, and turned into columns in batches."""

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
        names = columns.texts(self.reifiers)
        listed = map(columns.texts, (self.triples, self.pairs, list(self.graphs.values())))
        graphs = np.full(len(self.ends), NONE, np.int32)
        terms, (triples, pairs, graphs[list(self.graphs)], reifiers) = columns.intern(*listed, names)
        flags = np.ones(len(self.ends), np.uint8)
        flags[self.unasserted] = 0
        self._batches.append(
            Statements(
                terms,
                triples.reshape(-1, 3),
                np.array([0, *self.ends], np.int64) // 2,
                pairs.reshape(-1, 2),
                graphs,
                np.where(columns.lengths(names) == 0, np.int32(NONE), reifiers),
                flags,
                {},
            )
        )
        self.truncate(0)

    def statements(self) -> Statements:
        self.flush(always=True)
        statements = merging.concatenate(self._batches)
        self._batches.clear()
        return merging.with_pairs(statements, merging.owners_of(statements), statements.pairs)
