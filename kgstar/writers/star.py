"""RDF-star of 2021, where a triple is quoted as `<< s p o >>` and a statement has no name."""

from collections.abc import Callable, Iterator

import numpy as np

from kgstar.graph import columns
from kgstar.graph.statements import NONE, Statements
from kgstar.graph.terms import MAX_NESTING
from kgstar.writers.rows import batches
from kgstar.writers.spelling import nested, without_direction

_LONGEST_QUOTATION = 100_000


def spelling(statements: Statements, shorten: Callable[[str], str] = str) -> Callable[[str], str]:
    """Writes a blank reifier that something refers to as its quoted triple."""
    triples = stand_ins(statements)
    around: list[str] = []
    written: dict[str, str] = {}

    def single(term: str) -> str:
        if term not in triples:
            return shorten(without_direction(term))
        if term not in written:
            if term in around or len(around) >= MAX_NESTING - 1:
                return term
            around.append(term)
            text = spell(triples[term])
            around.pop()
            written[term] = text if len(text) < _LONGEST_QUOTATION else term  # shared nodes can double at each level
        return written[term]

    spell = nested(single, "<<", ">>")
    return spell


def stand_ins(statements: Statements) -> dict[str, str]:
    """The quoted triple of each blank node that reifies just one, and names no graph."""
    named = np.flatnonzero(statements.reifiers != NONE)
    named = named[columns.starting(columns.take(statements.terms, statements.reifiers[named]), "_:")]
    named = named[~np.isin(statements.reifiers[named], statements.graphs)]
    triples: dict[str, str] = {}
    for batch in batches(statements, order=named):
        for _, subject, predicate, value, _, _, reifier, _ in batch.rows():
            triple = f"<<( {subject} {predicate} {value} )>>"
            triples[reifier] = triple if triples.get(reifier, triple) == triple else ""
    return {reifier: triple for reifier, triple in triples.items() if triple}


def lines(statements: Statements) -> Iterator[str]:
    """N-Triples-star, or N-Quads-star if there are named graphs."""
    for batch in batches(statements, spelling(statements)):
        written = []
        for _, subject, predicate, value, pairs, graph, _, asserted in batch.rows():
            end = f" {graph} .\n" if graph else " .\n"
            if asserted:
                written.append(f"{subject} {predicate} {value}{end}")
            for key, given in pairs:
                written.append(f"<< {subject} {predicate} {value} >> {key} {given}{end}")
        yield "".join(written)
