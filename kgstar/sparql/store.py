"""Builds the store that queries read."""

from collections.abc import Iterator
from pathlib import Path

import pyoxigraph as ox

from kgstar.graph import columns
from kgstar.graph.statements import Statements
from kgstar.writers import nodes


def depends_on_dialect(statements: Statements) -> bool:
    """Whether a quoted triple is an object somewhere: a reifier to a 2021 query, and a triple term to a 1.2 one."""
    quoted = columns.starting(statements.terms, "<<")
    inner = columns.matching(columns.take(statements.terms, quoted.nonzero()[0]), r"\)>> \)>>")
    return bool(quoted[statements.triples[:, 2]].any() or quoted[statements.pairs[:, 1]].any() or inner.any())


def build_store(statements: Statements, dialect: str, folder: Path) -> None:
    store = ox.Store(folder)
    store.bulk_extend(_quads(statements, nodes.REIFIERS_ONLY if dialect == "2021" else nodes.RDF_1_2))


def _quads(statements: Statements, style: nodes.Style) -> Iterator[ox.Quad]:
    """The default graph holds the union of all graphs. The engine's own union would repeat the triples they share."""
    for chunk in nodes.Nodes(statements, style, shared=True).quads():
        lines = [f"{s} {p} {o} .\n" for s, p, o, _ in chunk] + [f"{s} {p} {o} {g} .\n" for s, p, o, g in chunk if g]
        # Parsed here, since the store's loaders would give blank nodes new labels.
        yield from ox.parse("".join(lines), ox.RdfFormat.N_QUADS, lenient=True)
