"""Quoted triples as values, over a store in which each is a reifier."""

import struct
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from pyoxigraph import BlankNode, DefaultGraph, Literal, NamedNode, Store, Triple

from kgstar.sparql import names

type Term = NamedNode | BlankNode | Literal | Triple

REIFIES = NamedNode(names.REIFIES[1:-1])


class Quotations:
    """Maps between reifiers and their triples for the length of one query."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._triples: dict[Term, Term] = {}
        self._invented: dict[Triple, BlankNode] = {}
        self.fault = ""  # the engine takes an exception in a function for "unbound", so it is kept here instead

    def functions(self) -> dict[NamedNode, Callable[..., Term | None]]:
        functions = {names.REIFIED: self.reified, names.REIFIER: self.reifier, names.COMPARABLE: self.comparable}
        return {NamedNode(name[1:-1]): function for name, function in functions.items()}

    def remember(self, node: Term, triple: Term) -> None:
        self._triples[node] = triple

    def reified(self, term: Term, /) -> Term:
        """The one triple that a reifier stands for. Any other term stands for itself."""
        if not isinstance(term, NamedNode | BlankNode):
            return term
        if (known := self._triples.get(term)) is None:
            found = [
                quad.object for quad in islice(self._store.quads_for_pattern(term, REIFIES, None, DefaultGraph()), 2)
            ]
            known = self._triples[term] = found[0] if len(found) == 1 and isinstance(found[0], Triple) else term
        return known

    def reifiers(self, triple: Triple) -> list[Term]:
        return [quad.subject for quad in self._store.quads_for_pattern(None, REIFIES, triple, DefaultGraph())]

    def reifier(self, term: Term, /) -> Term:
        """The node that stands for a triple inside another."""
        if not isinstance(term, Triple):
            return term
        found = self.reifiers(term)
        if len(found) > 1:
            self.fault = (
                f"{self.text(term)} has several statements, so it cannot be nested in a value. Write the nested triple "
                "in the pattern instead of in BIND or VALUES: { << << s p o >> key value >> ?p ?o }."
            )
        if found:
            return found[0]
        node = self._invented.setdefault(term, BlankNode())
        self.remember(node, term)
        return node

    def comparable(self, term: Term, /, around: tuple[Term, ...] = ()) -> Term:
        """A term that the engine compares and sorts as a 2021 store would this one."""
        triple = self.reified(term)
        if not isinstance(triple, Triple) or term in around:
            return term
        subject, value = (self.comparable(part, (*around, term)) for part in (triple.subject, triple.object))
        if not isinstance(subject, NamedNode | BlankNode):  # only an IRI can be there: make one that sorts last
            subject = NamedNode("zzzzzzzz:" + _sort_key(subject).encode().hex())
        return Triple(subject, triple.predicate, value)

    def text(self, term: Term, around: tuple[Term, ...] = ()) -> str:
        """2021 syntax for a term, with each unnamed reifier as its quoted triple."""
        triple = term if isinstance(term, NamedNode) or term in around else self.reified(term)
        if not isinstance(triple, Triple):
            return str(term)
        around = (*around, term)
        return f"<< {self.text(triple.subject, around)} {triple.predicate} {self.text(triple.object, around)} >>"


def _sort_key(term: Term) -> str:
    if isinstance(term, Triple):
        return "3" + "\0".join(map(_sort_key, (term.subject, term.predicate, term.object)))
    if not isinstance(term, Literal):
        return ("0" if isinstance(term, BlankNode) else "1") + term.value
    if term.datatype.value.endswith(("#integer", "#decimal", "#double", "#float")):
        with suppress(ValueError):
            (bits,) = struct.unpack(">q", struct.pack(">d", float(term.value)))
            return f"2{bits + 2**63 if bits >= 0 else ~bits:016x}"  # as text, these sort as the numbers do
    return f"2{term}"
