"""A graph as people look at it: its commonest relations, and its statements as a frame."""

from itertools import pairwise
from typing import Any

import numpy as np
lazy import pandas as pd

from kgstar.graph import columns
from kgstar.graph.names import Names
from kgstar.graph.statements import Flag, Statements
from kgstar.graph.treatment import Treatment


def commonest(statements: Statements, names: Names, top: int) -> list[list[dict[str, Any]]]:
    """The most used predicates, and the most used keys."""
    slots = Treatment(statements)
    tables = []
    for kind in (~slots.is_pair, slots.is_pair):
        ids, uses = np.unique(slots.relations[slots.counted & kind], return_counts=True)
        best = np.argsort(-uses, kind="stable")[:top]
        terms = columns.take(statements.terms, ids[best]).to_pylist()
        rows = zip(terms, names.display(terms), uses[best].tolist(), strict=True)
        tables.append([{"term": term, "label": label, "count": count} for term, label, count in rows])
    return tables


def frame_of(statements: Statements, names: Names | None) -> pd.DataFrame:
    listed = statements.terms.to_pylist()
    terms = np.array([*(names.display(listed) if names else listed), None], object)  # so that NONE finds None
    pairs = list(map(tuple, terms[statements.pairs].tolist()))
    return pd.DataFrame(
        {
            **dict(zip(("subject", "predicate", "object"), terms[statements.triples.T], strict=True)),
            "qualifiers": [pairs[start:stop] for start, stop in pairwise(statements.offsets.tolist())],
            "graph": terms[statements.graphs],
            "reifier": terms[statements.reifiers],
            "asserted": statements.flags & Flag.ASSERTED.value > 0,
        }
    )
