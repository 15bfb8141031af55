"""What a graph forbids: its vetoes, and the OWL constraints that it declares."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from kgstar.completion.search import claim_hashes, pair_hashes
from kgstar.graph import columns
from kgstar.graph.columns import Mask
from kgstar.graph.encoding import Encoding
from kgstar.graph.facts import Facts
from kgstar.graph.hashes import hashed, occur_in
from kgstar.graph.statements import Statements
from kgstar.graph.terms import OWL, RDF, RDFS

TYPE, SUBCLASS, DISJOINT = f"<{RDF}type>", f"<{RDFS}subClassOf>", f"<{OWL}disjointWith>"


def unvetoed(encoding: Encoding, found: Facts) -> Mask:
    """Which claims the graph neither has, nor denies, nor keeps as provenance or context."""
    subjects, predicates, objects = found.triples.T
    about = columns.marked(len(encoding.entities), subjects)
    facts, settled = (
        some.take(np.flatnonzero(about[some.triples[:, 0]])) for some in (encoding.facts, encoding.settled)
    )
    given = facts + settled
    if len(found.pairs):
        keys = found.first_pairs[:, 0]
        closed = occur_in(hashed(subjects, predicates, objects, keys), hashed(*encoding.closed_keys.T))
        return ~occur_in(claim_hashes(found), pair_hashes(given)) & ~closed & encoding.proposable_relations[keys]
    closed = occur_in(hashed(subjects, predicates), hashed(*encoding.closed.T))
    new = ~occur_in(claim_hashes(found), hashed(*given.triples.T))
    return np.asarray(new & ~closed & encoding.proposable_relations[predicates] & encoding.proposable_entities[objects])


class Axioms:
    """Admits triples one by one, so that those admitted agree with each other as well as with the graph."""

    def __init__(self, statements: Statements) -> None:
        self._statements = statements
        kinds = [f"<{OWL}{kind}Property>" for kind in ("Functional", "InverseFunctional", "Irreflexive", "Asymmetric")]
        self._functional, self._inverse_functional, self._irreflexive, self._asymmetric = (
            {subject for subject, _, _ in self._under([TYPE], kind)} for kind in kinds
        )
        self._disjoint = self._index(triple for s, p, o in self._under([DISJOINT]) for triple in ((s, p, o), (o, p, s)))
        self._parents, self._domains, self._ranges = (
            self._index(self._under([predicate] if self._disjoint else []))
            for predicate in (SUBCLASS, f"<{RDFS}domain>", f"<{RDFS}range>")
        )
        self._taken: set[tuple[str | None, str, str | None]] = set()
        self._classes: defaultdict[str, set[str]] = defaultdict(set)
        typing = [TYPE, *self._domains, *self._ranges] if self._disjoint else []
        for triple in self._under([*self._functional, *self._inverse_functional, *self._asymmetric, *typing]):
            self._record(*triple)

    def admit(self, subject: str, predicate: str, object_: str) -> bool:
        clashes = {(subject, predicate, None), (None, predicate, object_), (object_, predicate, subject)} & self._taken
        if clashes or (subject == object_ and (predicate in self._irreflexive or predicate in self._asymmetric)):
            return False
        for term, classes in self._implied(subject, predicate, object_):
            held = self._classes[term] | classes
            if any(self._disjoint.get(new, set()) & held for new in classes - self._classes[term]):
                return False
        self._record(subject, predicate, object_)
        return True

    def _record(self, subject: str, predicate: str, object_: str) -> None:
        if predicate in self._functional:
            self._taken.add((subject, predicate, None))
        if predicate in self._inverse_functional:
            self._taken.add((None, predicate, object_))
        if predicate in self._asymmetric:
            self._taken.add((subject, predicate, object_))
        for term, classes in self._implied(subject, predicate, object_):
            self._classes[term] |= classes

    def _implied(self, subject: str, predicate: str, object_: str) -> list[tuple[str, set[str]]]:
        """The classes that a triple puts its ends in."""
        if not self._disjoint:
            return []
        of_subject = self._domains.get(predicate, set()) | ({object_} if predicate == TYPE else set())
        return [(subject, self._above(of_subject)), (object_, self._above(self._ranges.get(predicate, set())))]

    def _above(self, classes: set[str]) -> set[str]:
        reached, waiting = set(classes), list(classes)
        while waiting:
            new = self._parents.get(waiting.pop(), set()) - reached
            reached |= new
            waiting += new
        return reached

    def _under(self, predicates: list[str], object_: str | None = None) -> list[tuple[str, str, str]]:
        if not predicates:
            return []
        terms, triples = self._statements.terms, self._statements.triples
        wanted = columns.among(terms, predicates)[triples[:, 1]]
        wanted &= self._statements.flags > 0
        if object_:
            wanted &= columns.among(terms, [object_])[triples[:, 2]]
        return list(zip(*(columns.take(terms, ids).to_pylist() for ids in triples[wanted].T), strict=True))

    @staticmethod
    def _index(triples: Iterable[tuple[str, str, str]]) -> dict[str, set[str]]:
        index = defaultdict(set)
        for subject, _, object_ in triples:
            index[subject].add(object_)
        return dict(index)
