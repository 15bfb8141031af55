"""Turtle and TriG, with one line for each statement, in the 2021 or the 1.2 dialect."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from kgstar.graph.statements import Statements
from kgstar.writers import star
from kgstar.writers.losses import shares_triple
from kgstar.writers.rows import Batch, batches
from kgstar.writers.spelling import Prefixes, nested, parts


def turtle_star(statements: Statements) -> Iterator[str]:
    prefixes = Prefixes(statements.prefixes)
    yield from prefixes.header()
    yield from in_graphs(map(_star_lines, _by_graph(statements, star.spelling(statements, prefixes.shorten))))


def turtle(statements: Statements) -> Iterator[str]:
    prefixes = Prefixes(statements.prefixes)
    # Only with several statements of a triple do the dialects read `<< >>` differently. Without, any store will do.
    if shares_triple(statements).any():
        yield 'VERSION "1.2"\n'
    yield from prefixes.header()
    whole = nested(prefixes.shorten)

    def spell(term: str) -> str:
        return term if term.startswith("<<") else whole(term)

    def place(term: str, as_subject: bool) -> str:
        """A triple term cannot be a subject, nor hold one that is: those are written as reified triples."""
        if not term.startswith("<<"):
            return term
        if not as_subject and "<<( <<(" not in term:
            return whole(term)
        subject, predicate, value = map(spell, parts(term))
        return f"<< {place(subject, True)} {predicate} {place(value, False)} >>"

    yield from in_graphs(_modern_lines(batch, place) for batch in _by_graph(statements, spell))


def in_graphs(chunks: Iterable[Iterable[tuple[str, str]]]) -> Iterator[str]:
    """Joins lines, given with their graphs, and puts each run of a named graph in a block."""
    current = ""
    for chunk in chunks:
        written = []
        for graph, line in chunk:
            if graph != current:
                written.append(("}\n" if current else "") + (f"{graph} {{\n" if graph else ""))
                current = graph
            written.append(f"  {line}" if graph else line)
        yield "".join(written)
    yield "}\n" if current else ""


def _by_graph(statements: Statements, spell: Callable[[str], str]) -> Iterator[Batch]:
    return batches(statements, spell, np.argsort(statements.graphs, kind="stable"))


def _block(pairs: Iterable[tuple[str, str]]) -> str:
    return " ; ".join(map(" ".join, pairs))


def _star_lines(batch: Batch) -> Iterator[tuple[str, str]]:
    for _, subject, predicate, value, pairs, graph, reifier, asserted in batch.rows():
        triple = f"{subject} {predicate} {value}"
        # A store will not see the name, but a person can find the statement that a proposal is for.
        end = f" . # {reifier}\n" if reifier and not reifier.startswith(("_:", "<<")) else " .\n"
        if asserted:
            yield graph, f"{triple} {{| {_block(pairs)} |}}{end}" if pairs else triple + end
        elif pairs:
            yield graph, f"<< {triple} >> {_block(pairs)}{end}"


def _modern_lines(batch: Batch, place: Callable[[str, bool], str]) -> Iterator[tuple[str, str]]:
    for _, subject, predicate, value, pairs, graph, reifier, asserted in batch.rows():
        triple = f"{place(subject, True)} {predicate} {place(value, False)}"
        if reifier:
            triple += f" ~ {reifier}"
        block = _block((key, place(given, False)) for key, given in pairs) if pairs else ""
        if asserted:
            yield graph, f"{triple} {{| {block} |}} .\n" if block else f"{triple} .\n"
        else:
            yield graph, f"<< {triple} >> {block} .\n" if block else f"<< {triple} >> .\n"
