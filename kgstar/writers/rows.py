"""Statements as text, a batch at a time, which is all that a writer holds."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kgstar.graph import columns
from kgstar.graph.facts import Facts, Ids
from kgstar.graph.statements import Flag, Statements

BATCH = 50_000

# Its number, subject, predicate, object, pairs, graph, reifier, and whether it is asserted. "" stands for none.
type Row = tuple[int, str, str, str, Sequence[tuple[str, str]], str, str, bool]


class Batch(NamedTuple):
    numbers: list[int]
    subjects: list[str]
    predicates: list[str]
    objects: list[str]
    pairs: Sequence[Sequence[tuple[str, str]]]
    graphs: list[str]
    reifiers: list[str]
    asserted: list[bool]

    def rows(self) -> Iterator[Row]:
        return zip(*self, strict=True)


def batches(statements: Statements, spell: Callable[[str], str] = str, order: Ids | None = None) -> Iterator[Batch]:
    """`spell` rewrites each distinct term of a batch once. `order` lists the rows to take."""
    order = np.arange(len(statements)) if order is None else order
    facts = Facts(statements.triples, statements.offsets, statements.pairs)
    for start in range(0, len(order), BATCH):
        rows = order[start : start + BATCH]
        part = facts.take(rows)
        ids = [*part.triples.T, statements.graphs[rows], statements.reifiers[rows], *part.pairs.T]
        places = columns.numbered(joined := np.concatenate([[-1], *ids]))
        distinct = columns.take(statements.terms, joined[columns.firsts(places)[1:]]).to_pylist()
        texts = np.array(["", *map(spell, distinct)], object)[places[1:]]
        bounds = np.cumsum([len(column) for column in ids])[:-1]
        subjects, predicates, objects, graphs, reifiers, keys, values = (t.tolist() for t in np.split(texts, bounds))
        flat = list(zip(keys, values, strict=True))
        pairs = [flat[first:last] if last > first else () for first, last in pairwise(part.offsets.tolist())]
        asserted = (statements.flags[rows] & Flag.ASSERTED.value > 0).tolist()
        yield Batch(rows.tolist(), subjects, predicates, objects, pairs, graphs, reifiers, asserted)
