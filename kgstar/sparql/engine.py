"""Evaluates one query on an open store. It cannot be interrupted, so only a worker process calls it."""

import io
import random
import re
import string
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from operator import itemgetter
from typing import Any

import pyoxigraph as ox

from kgstar.errors import KgstarError
from kgstar.sparql.names import PLACEHOLDER
from kgstar.sparql.queries import Query
from kgstar.sparql.quotations import REIFIES, Quotations
from kgstar.sparql.results import Table, serialize, turtle

MAX_RESULT_BYTES = 500_000_000


def answer(store: ox.Store, query: Query, format: str) -> bytes:
    quotations = Quotations(store)
    try:
        _refuse_service(query)
        graphs: dict[str, Any] = {}
        if query.graphs:
            default, named = (list(map(ox.NamedNode, iris)) for iris in query.graphs)
            graphs = {"default_graph": default, "named_graphs": named}
        found = store.query(query.sparql, prefixes=query.prefixes, custom_functions=quotations.functions(), **graphs)
        if isinstance(found, ox.QueryBoolean):
            text = serialize(bool(found), format)
        elif isinstance(found, ox.QuerySolutions):
            text = serialize(_solutions(found, query, quotations), format)
        else:
            nodes = _graph(found, store, query, quotations)
            rows = list(dict.fromkeys(row for rows in nodes for row in rows))
            table = Table(["subject", "predicate", "object"], rows)
            text = turtle(nodes) if format == "turtle" else serialize(table, format)
    except SyntaxError as error:
        raise KgstarError(_syntax_message(str(error), query)) from error
    except (RuntimeError, ValueError) as error:
        raise KgstarError(f"The query failed: {error}") from error
    if quotations.fault:
        raise KgstarError(quotations.fault)
    return text.encode()


def _refuse_service(query: Query) -> None:
    """Let the engine's own parser say whether the word is a keyword: elsewhere, another word would do as well."""
    word = re.compile("service", re.IGNORECASE | re.ASCII)
    if not word.search(query.sparql):
        return
    others: dict[str, str] = defaultdict(lambda: "z" + "".join(random.choices(string.ascii_letters, k=6)))

    def disguise(text: str) -> str:
        return word.sub(lambda match: others[match[0]], text)

    try:
        prefixes = {disguise(prefix): iri for prefix, iri in query.prefixes.items()}
        ox.Store().query(disguise(query.sparql), prefixes=prefixes, custom_functions=Quotations(ox.Store()).functions())
    except SyntaxError:
        if re.search(r"(?<![\w?$:/#\"'-])service", query.sparql, re.IGNORECASE):
            raise KgstarError("SERVICE is refused: queries reach no network.") from None
        raise


class _Bounded(io.BytesIO):
    def write(self, data: Any, /) -> int:
        if self.tell() > MAX_RESULT_BYTES:
            raise KgstarError(
                f"The result is past the limit of {MAX_RESULT_BYTES // 10**6} MB. Add a LIMIT, or export."
            )
        return super().write(data)


def _solutions(found: ox.QuerySolutions, query: Query, quotations: Quotations) -> Table:
    variables = [variable.value for variable in found.variables]
    found.serialize(buffer := _Bounded(), ox.QueryResultsFormat.TSV)
    text = buffer.getvalue().decode()
    rows: list[Any] = [line.split("\t") if variables else [] for line in text.split("\n")[1:-1]]
    if "_:" in text or "<<(" in text:
        spell = quotations.text if query.dialect == "2021" else _modern_text

        @cache
        def quoted(cell: str) -> str:
            if cell[0] == "_":
                return spell(ox.BlankNode(cell[2:]))
            return spell(next(ox.parse(f"[] a {cell} .", ox.RdfFormat.TURTLE, lenient=True)).object)

        rows = [[quoted(cell) if cell.startswith(("_:", "<<")) else cell for cell in row] for row in rows]
    columns = [name for name in query.columns if name in variables]
    if len(columns) == len(variables) > 1:  # the engine puts the columns of `SELECT *` in alphabetical order
        return Table(columns, list(map(itemgetter(*map(variables.index, columns)), rows)))
    return Table(variables, rows)


def _graph(
    found: ox.QueryTriples, store: ox.Store, query: Query, quotations: Quotations
) -> list[list[tuple[str, ...]]]:
    """The triples of a CONSTRUCT or DESCRIBE, node by node, so that two statements of one triple stay apart."""
    found.serialize(buffer := _Bounded(), ox.RdfFormat.N_TRIPLES)
    triples = [quad.triple for quad in ox.parse(buffer.getvalue(), ox.RdfFormat.N_TRIPLES, lenient=True)]
    if query.form == "DESCRIBE":
        triples += list(_annotations(triples, store, quotations))
    if query.dialect == "2021":
        triples = _without_reifies(triples, quotations)
    text = quotations.text if query.dialect == "2021" else _modern_text
    nodes: dict[Any, dict[tuple[str, ...], None]] = {}
    for triple in triples:
        value = _modern_text(triple.object) if triple.predicate == REIFIES else text(triple.object)
        nodes.setdefault(triple.subject, {})[text(triple.subject), str(triple.predicate), value] = None
    return list(map(list, dict.fromkeys(map(tuple, nodes.values()))))


def _modern_text(term: Any) -> str:
    return f"<<( {term} )>>" if isinstance(term, ox.Triple) else str(term)


def _annotations(triples: list[ox.Triple], store: ox.Store, quotations: Quotations) -> Iterator[ox.Triple]:
    for triple in triples:
        for node in quotations.reifiers(triple):
            assert isinstance(node, ox.NamedNode | ox.BlankNode)
            yield from (quad.triple for quad in store.quads_for_pattern(node, None, None, ox.DefaultGraph()))


def _without_reifies(triples: list[ox.Triple], quotations: Quotations) -> list[ox.Triple]:
    marker = ox.NamedNode(PLACEHOLDER[1:-1])
    kept, unbound = [], {triple.subject for triple in triples if triple.predicate == marker}
    for triple in triples:
        if triple.predicate == REIFIES and isinstance(triple.subject, ox.BlankNode):
            quotations.remember(triple.subject, triple.object)
            unbound.discard(triple.subject)
        else:
            kept.append(triple)
    return [t for t in kept if t.predicate != marker and t.subject not in unbound and t.object not in unbound]


def _syntax_message(message: str, query: Query) -> str:
    place = re.match(r"error at (\d+):(\d+)", message)
    if place is None:
        return f"Syntax error in the query: {message}"
    number, column = int(place[1]), int(place[2])
    typed, run = ([*text.split("\n"), ""][number - 1] for text in (query.text, query.sparql))
    where = f"line {number}, column {column}" if typed[:column] == run[:column] else f"line {number}"
    # The parser lists every token that it could have taken, and any reason in words among them.
    reasons = re.findall(r"(?:, |expected (?:one of )?)([A-Za-z]+(?: [\w*()'-]+){3,})", message)
    return f"Syntax error in {where} of the query{''.join(f' ({reason})' for reason in reasons)}: {typed.strip()[:200]}"
