"""Statements as plain triples about a node: a reifier in RDF 1.2, or an `rdf:Statement` in RDF 1.1."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow.compute as pc

from kgstar.graph.merging import is_plain
from kgstar.graph.statements import Statements
from kgstar.graph.terms import RDF
from kgstar.writers.rows import batches
from kgstar.writers.spelling import Prefixes, nested, parts, without_direction
from kgstar.writers.turtle import in_graphs

type Quad = tuple[str, str, str, str]  # the graph is "" for the default one


@dataclass(frozen=True)
class Style:
    describe: Callable[[str, str, str], list[tuple[str, str]]]  # the properties that tie a node to its triple
    triple_terms: bool  # whether a quoted triple may stay one as an object. As a subject it never may
    spell: Callable[[str], str] = str


def _reifies(subject: str, predicate: str, value: str) -> list[tuple[str, str]]:
    return [(f"<{RDF}reifies>", f"<<( {subject} {predicate} {value} )>>")]


def _roles(subject: str, predicate: str, value: str) -> list[tuple[str, str]]:
    roles = {"type": f"<{RDF}Statement>", "subject": subject, "predicate": predicate, "object": value}
    return [(f"<{RDF}{role}>", term) for role, term in roles.items()]


RDF_1_2 = Style(_reifies, triple_terms=True)
REIFIERS_ONLY = Style(_reifies, triple_terms=False)
CLASSIC = Style(_roles, triple_terms=False, spell=nested(without_direction))


def lines(statements: Statements, style: Style) -> Iterator[str]:
    """N-Triples, or N-Quads if there are named graphs."""
    for chunk in Nodes(statements, style).quads():
        yield "".join([f"{s} {p} {o} {graph} .\n" if graph else f"{s} {p} {o} .\n" for s, p, o, graph in chunk])


def reified_turtle(statements: Statements) -> Iterator[str]:
    prefixes = Prefixes({"rdf": RDF} | statements.prefixes)
    yield from prefixes.header()

    def grouped(quads: list[Quad]) -> Iterator[tuple[str, str]]:
        short = cache(prefixes.shorten)
        start = None
        for (subject, predicate, value, graph), after in zip(quads, [*quads[1:], ("", "", "", "")], strict=False):
            start = start or short(subject)
            goes_on = after[0] == subject and after[3] == graph
            yield graph and short(graph), f"{start} {short(predicate)} {short(value)} {';' if goes_on else '.'}\n"
            start = "   " if goes_on else None

    yield from in_graphs(map(grouped, Nodes(statements, CLASSIC).quads()))


class Nodes:
    """Gives a node to each statement that needs one, and to each quoted triple that cannot stay a term."""

    def __init__(self, statements: Statements, style: Style, *, shared: bool = False) -> None:
        """In a file a quoted triple has a bare node in each graph, which reads back as that triple. If `shared`, it has
        one node in all graphs, which is that of its statement if it has just one, so that queries can join the two.
        """
        self._statements, self._style, self._shared = statements, style, shared
        self._quads: list[Quad] = []
        self._nodes: dict[tuple[str, str], str] = {}
        self._described: set[tuple[str, str]] = set()
        self.mentions: set[str] = set()  # the nodes of quoted triples that have several statements
        self.mentioned: set[str] = set()  # the nodes of those statements
        if shared:
            self._share_with_statements()

    def quads(self) -> Iterator[list[Quad]]:
        statements, term = self._statements, self._term
        for batch in batches(statements, self._style.spell, np.argsort(statements.graphs, kind="stable")):
            self._quads = quads = []
            for number, subject, predicate, value, pairs, graph, reifier, asserted in batch.rows():
                if subject[1] == "<" or value[1] == "<":
                    subject, value = term(subject, graph, True), term(value, graph, False)
                if asserted:
                    quads.append((subject, predicate, value, graph))
                if pairs or reifier or not asserted:
                    node = reifier or f"_:s{number}"
                    pairs = [(key, term(given, graph, False)) for key, given in pairs]
                    for key, given in self._style.describe(subject, predicate, value) + pairs:
                        quads.append((node, key, given, graph))
            yield quads

    def _term(self, term: str, graph: str, as_subject: bool) -> str:
        if not term.startswith("<<"):
            return term
        stays = self._style.triple_terms and not as_subject
        place = (term, "" if self._shared else graph)
        if stays or (term, graph) not in self._described:
            subject, predicate, value = parts(term)
            subject, value = self._term(subject, graph, True), self._term(value, graph, False)
            if stays:
                return f"<<( {subject} {predicate} {value} )>>"
            node = self._nodes.setdefault(place, f"_:q{len(self._nodes)}")
            self._quads += [(node, key, given, graph) for key, given in self._style.describe(subject, predicate, value)]
            self._described.add((term, graph))
        return self._nodes[place]

    def _share_with_statements(self) -> None:
        statements = self._statements
        pending = statements.terms.filter(pc.starts_with(statements.terms, "<<")).to_pylist()
        quoted = set(pending)
        while pending:
            term = pending.pop()
            if "<<" in term[4:]:
                pending += (inner := [part for part in parts(term) if part.startswith("<<")])
                quoted.update(inner)
        found: dict[str, list[tuple[str, str]]] = {}
        for batch in batches(statements, order=np.flatnonzero(~is_plain(statements))) if quoted else ():
            for number, subject, predicate, value, _, graph, reifier, _ in batch.rows():
                if (term := f"<<( {subject} {predicate} {value} )>>") in quoted:
                    found.setdefault(term, []).append((reifier or f"_:s{number}", graph))
        for term, ((node, graph), *others) in found.items():
            if not others:
                self._nodes[term, ""] = node
                self._described.add((term, graph))
            else:
                self.mentions.add(self._nodes.setdefault((term, ""), f"_:q{len(self._nodes)}"))
                self.mentioned |= {node, *(other for other, _ in others)}
