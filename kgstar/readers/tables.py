"""CSV and TSV of statements."""

import numpy as np

from kgstar.graph import columns
from kgstar.graph.facts import offsets_of
from kgstar.graph.statements import Statements
from kgstar.graph.terms import named
from kgstar.readers.source import Source


def read_table(source: Source) -> Statements:
    rows = [line.split(",") for _, block in source.blocks() for line in block.decode().splitlines() if line]
    ids: dict[str, int] = {}
    triples = np.array([[ids.setdefault(cell, len(ids)) for cell in row[:3]] for row in rows], np.int32)
    pairs = np.array([ids.setdefault(cell, len(ids)) for row in rows for cell in row[3:]], np.int32).reshape(-1, 2)
    offsets = offsets_of(np.array([(len(row) - 3) // 2 for row in rows])).astype(np.int64)
    none = np.full(len(rows), -1, np.int32)
    terms = columns.texts(list(map(named, ids)))
    return Statements(terms, triples, offsets, pairs, none, none, np.ones(len(rows), np.uint8), {})
