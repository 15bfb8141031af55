"""What a format cannot hold of some statements, so that it can be said before writing."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kgstar.graph import columns
from kgstar.graph.columns import Mask
from kgstar.graph.merging import triples_of, without_repeats
from kgstar.graph.statements import NONE, Flag, Statements
from kgstar.writers.formats import Format
from kgstar.writers.spelling import DIRECTION


def shares_triple(statements: Statements) -> Mask:
    """The statements with qualifiers whose triple has another such statement in its graph."""
    triples = triples_of(statements)
    qualified = np.diff(statements.offsets) > 0
    shared: Mask = qualified & (np.bincount(triples[qualified], minlength=len(statements))[triples] > 1)
    return shared


def in_default_graph(statements: Statements) -> Statements:
    if (statements.graphs == NONE).all():
        return statements
    return without_repeats(replace(statements, graphs=np.full_like(statements.graphs, NONE)))


def losses(statements: Statements, format: Format) -> list[str]:
    return [f"{what} ({count:,})" for what, count in _counts(statements, format) if count]


def _counts(statements: Statements, format: Format) -> Iterator[tuple[str, int | np.integer]]:
    terms, reifiers = statements.terms, statements.reifiers
    if not format.graphs:
        yield "named graphs are merged into the default graph", columns.marked(len(terms), statements.graphs).sum()
    if format.dialect == "table":
        return
    qualified = np.diff(statements.offsets) > 0
    objects = columns.marked(len(terms), statements.triples[:, 2], statements.pairs[:, 1])
    if format.dialect != "1.2":
        yield "literals lose their text direction", columns.matching(terms, DIRECTION).sum()
    if format.dialect == "2021":
        yield "statements lose their reifiers", (reifiers != NONE).sum()
        yield "statements that share a triple become one in a 2021 store", shares_triple(statements).sum()
        bare = ~qualified & (statements.flags & Flag.ASSERTED.value == 0)
        yield "statements that are neither asserted nor qualified are left out", bare.sum()
        return
    if format.dialect == "reified":
        named = reifiers != NONE
        first = columns.firsts(columns.groups_of(reifiers[named], *statements.triples[named].T))
        yield "reifiers of several triples become ambiguous", (np.bincount(reifiers[named][first]) > 1).sum()
        objects &= columns.starting(terms, "_:")
        yield "bare blank reifiers that are objects become quoted triples", objects[reifiers[named & ~qualified]].sum()
    else:
        inside = columns.matching(terms, r"^<<.*<<\( <<\(|^<<\( <<")
        yield "quoted triples that are the subject of a triple term become reifiers", (inside & objects).sum()
