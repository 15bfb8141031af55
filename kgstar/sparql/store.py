"""Builds the store that queries read."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pyoxigraph as ox

from kgstar.graph import columns
from kgstar.graph.statements import Statements
from kgstar.sparql.mentions import OBJECT, QUOTED_SUBJECT
from kgstar.sparql.names import REIFIES
from kgstar.writers import nodes
from kgstar.writers.spelling import parts


def depends_on_dialect(statements: Statements) -> bool:
    """Whether a quoted triple is an object somewhere: a reifier to a 2021 query, and a triple term to a 1.2 one."""
    quoted = columns.starting(statements.terms, "<<")
    inner = columns.matching(columns.take(statements.terms, quoted.nonzero()[0]), r"\)>> \)>>")
    return bool(quoted[statements.triples[:, 2]].any() or quoted[statements.pairs[:, 1]].any() or inner.any())


def build_store(statements: Statements, dialect: str, folder: Path) -> dict[str, list[str]]:
    """Returns where triples with several statements are mentioned, as `refuse_lossy` takes it."""
    written = nodes.Nodes(statements, nodes.REIFIERS_ONLY if dialect == "2021" else nodes.RDF_1_2, shared=True)
    mentions = defaultdict[str, set[str]](set)

    def quads() -> Iterator[ox.Quad]:
        for chunk in written.quads():
            for role, predicate in _mentions(chunk, written) if written.mentions else ():
                mentions[role].add(predicate)
            yield from _parsed(chunk)

    ox.Store(folder).bulk_extend(quads())
    return {role: sorted(predicates) for role, predicates in mentions.items()}


def _parsed(chunk: list[nodes.Quad]) -> Iterator[ox.Quad]:
    """The default graph holds the union of all graphs. The engine's own union would repeat the triples they share."""
    lines = [f"{s} {p} {o} .\n" for s, p, o, _ in chunk] + [f"{s} {p} {o} {g} .\n" for s, p, o, g in chunk if g]
    # Parsed here, since the store's loaders would give blank nodes new labels.
    return ox.parse("".join(lines), ox.RdfFormat.N_QUADS, lenient=True)


def _mentions(chunk: list[nodes.Quad], written: nodes.Nodes) -> Iterator[tuple[str, str]]:
    for subject, predicate, value, _ in chunk:
        if predicate == REIFIES and value.startswith("<<"):
            subject, predicate, value = parts(value)
            if subject in written.mentions:
                yield QUOTED_SUBJECT, predicate
        elif subject in written.mentioned:
            yield "keys", predicate
        if value in written.mentions:
            yield OBJECT, predicate
