"""Rows of cells, one statement each, whatever held them."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from kgstar.graph import columns, terms
from kgstar.graph.statements import Statements
from kgstar.readers.cells import Cells
from kgstar.readers.layout import Layout
from kgstar.readers.quads import check_lengths
from kgstar.readers.rows import Rows
from kgstar.readers.source import Source
from kgstar.readers.wikibase_subset import NOT_WIKIBASE
from kgstar.readers.wikibase_values import PREFIXES

type Row = tuple[int, list[str]]  # its line, and its cells
_GAP = re.compile(r"\s*+(nan|n/a|null|#n/a|#[\w/]+[!?])?\s*", re.IGNORECASE)  # in a column that is a key
_TRUTH = {"": True, "true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def read_rows(table: Iterable[tuple[Layout, Iterable[Row]]], source: Source) -> Statements:
    if source.options.filters:
        raise source.fault(None, NOT_WIKIBASE)
    cells, rows = Cells(source), Rows()
    for layout, some in table:
        add = _add_proposal if layout.proposals else _add_statement
        for cells.line, row in some:
            try:
                add(row + [""] * (layout.width - len(row)), layout, cells, rows)
            except ValueError as error:
                short = len(row) < 3 and "a row needs a subject, a predicate and an object"
                source.refuse_or_skip(cells.line, short or error)
            rows.flush()
    statements = cells.settle(rows.statements())
    check_lengths(statements.terms, source)
    prefixes = {"": terms.NAME} | {name: PREFIXES[name] for name in ("wd", "wdt", "pq")}
    used = {name: iri for name, iri in prefixes.items() if columns.starting(statements.terms, "<" + iri).any()}
    return replace(statements, prefixes=used)


def _triple(row: list[str], layout: Layout, cells: Cells) -> tuple[str, str, str]:
    subject, predicate, object_ = layout.roles
    return cells.nodes[row[subject]], cells.predicates[row[predicate]], cells.values[row[object_]]


def _add_statement(row: list[str], layout: Layout, cells: Cells, rows: Rows) -> None:
    triple, pairs = _triple(row, layout, cells), list[str]()
    if len(row) > 3:
        for key, value in _pairs(row, layout):
            if value.strip() or key.strip():
                pairs += (cells.keys[key], cells.values[value])
    reifier = ""
    if layout.special:
        given = {name: row[column].strip() for name, column in layout.special.items()}
        graph, reifier = (given.get(name, "") and cells.nodes[given[name]] for name in ("graph", "reifier"))
        if graph.startswith("<<") or reifier.startswith("<<"):
            raise ValueError("a quoted triple cannot name a graph or a statement")
        if (asserted := _TRUTH.get(given.get("asserted", "").lower())) is None:
            raise ValueError(f"asserted is {given['asserted']!r}, and must be true or false")
        if graph:
            rows.graphs[len(rows.ends)] = graph
        if not asserted:
            rows.unasserted.append(len(rows.ends))
    _append(rows, triple, pairs, reifier)


def _pairs(row: list[str], layout: Layout) -> Iterator[tuple[str, str]]:
    yield from ((row[column], row[column + 1]) for column in layout.pairs)
    yield from ((key, row[column]) for column, key in layout.keyed.items() if not _GAP.fullmatch(row[column]))
    if "qualifiers" in layout.special and (listed := row[layout.special["qualifiers"]].strip()):
        try:
            yield from ((key + "", value + "") for key, value in json.loads(listed))
        except (ValueError, TypeError, RecursionError) as error:
            raise ValueError('qualifiers must be a list such as [["key", "value"]]') from error
    yield from zip(row[layout.width :: 2], [*row[layout.width + 1 :: 2], ""], strict=False)


def _add_proposal(row: list[str], layout: Layout, cells: Cells, rows: Rows) -> None:
    """As Turtle gives it: only quoted, and under kgstar's own keys, so that it is never learnt from."""
    given = {name: row[column].strip() for name, column in layout.special.items()}
    triple, measure = _triple(row, layout, cells), "confidence"
    if given["key"]:
        triple = (terms.quoted(*triple), cells.keys[given["key"]], cells.values[given["value"]])
        measure = "qualifierConfidence"
    pairs = [f"{terms.PROPOSAL_KEY}{measure}>", cells.values[given["confidence"]]]
    if given["model"]:
        pairs += (f"{terms.PROPOSAL_KEY}model>", terms.string(given["model"]))
    if given["statement"]:
        pairs += (f"{terms.PROPOSAL_KEY}statement>", cells.nodes[given["statement"]])
    rows.unasserted.append(len(rows.ends))
    _append(rows, triple, pairs, "")


def _append(rows: Rows, triple: tuple[str, str, str], pairs: list[str], reifier: str) -> None:
    rows.triples += triple
    rows.pairs += pairs
    rows.ends.append(len(rows.pairs))
    rows.reifiers.append(reifier)
