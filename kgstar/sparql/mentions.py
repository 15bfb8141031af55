"""Refuses the 2021 joins that would lose rows.

A mention of a triple, as in `:lee :doubts << s p o >>`, is the node of that triple's statement. Where the triple has
several, the mention has a node of its own, from which no qualifier can be reached. The store records under which
predicates that happens, and a query that could pass through such a node to a qualifier is refused.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import permutations, product
from typing import NamedTuple

from kgstar.errors import KgstarError
from kgstar.sparql.expressions import PARTS
from kgstar.sparql.patterns import KEYWORDS, clauses
from kgstar.sparql.scope import Scope
from kgstar.sparql.syntax import Node, split, variables, within

ANY = ""  # a predicate that the query leaves open
OBJECT, QUOTED_SUBJECT = "object", "quoted subject"

Branches = frozenset[tuple[int, int]]  # of each UNION around a pattern, the one that it is in


class Join(NamedTuple):
    name: str
    role: str
    predicate: str
    key: str


def refuse_lossy(joins: Sequence[Join], mentions: dict[str, list[str]]) -> None:
    """`mentions` has the predicates for each role, and under "keys" those of the statements concerned."""

    def among(iri: str, listed: str) -> bool:
        return bool(mentions.get(listed)) if iri == ANY else iri in mentions.get(listed, ())

    for join in joins:
        if among(join.predicate, join.role) and among(join.key, "keys"):
            raise KgstarError(
                f"{join.name} may match a quoted triple that has several statements, and would then miss their "
                "qualifiers. Spell the triple out in both places: ?who :doubts << ?s ?p ?o >> . << ?s ?p ?o >> ?key "
                '?value. If no quoted triple is meant, start the query with VERSION "1.2".'
            )


class Joins:
    """Finds where a node that one pattern reaches is the subject of another."""

    def __init__(self, query: Node, expand: Callable[[Node], str | None]) -> None:
        self._expand = expand
        self._reached: defaultdict[str | Node, set[tuple[str, str, Branches]]] = defaultdict(set)
        self._left: defaultdict[str | Node, set[tuple[str, Branches]]] = defaultdict(set)
        self._aliases: list[tuple[str, list[Node]]] = []
        self._in_paths: list[Join] = []
        self._query(query.items, frozenset())
        self._set_by_query = Scope().including(query.items).triples

    def __iter__(self) -> Iterator[Join]:
        for name, expression in self._aliases:
            for source in variables(expression):
                self._reached[name] |= self._reached[source]
            if any(node.key in PARTS for node in within(expression)):
                self._reached[name] |= {(role, ANY, frozenset()) for role in (OBJECT, QUOTED_SUBJECT)}
        yield from self._in_paths
        for node in self._reached.keys() & self._left.keys() - self._set_by_query:
            for (role, predicate, here), (key, there) in product(self._reached[node], self._left[node]):
                if len(both := here | there) == len(dict(both)):
                    yield Join(node if isinstance(node, str) else "[ ]", role, predicate, key)

    def _query(self, items: Sequence[Node], branches: Branches) -> None:
        keys = [item.key for item in items]
        end = keys.index("VALUES") if "VALUES" in keys else len(items)
        if groups := [item for item in items[:end] if item.key == "{"]:
            self._group(groups[-1], branches)
        self._expression([item for item in items[:end] if item.key != "{"], branches)

    def _group(self, group: Node, branches: Branches) -> None:
        if group.items and group.items[0].key == "SELECT":
            self._query(group.items, branches)
            return
        for clause in clauses(group.items):
            if clause[0].key not in KEYWORDS:
                self._quotations(clause[:1], branches)
                self._properties(clause[0], clause[1:], branches)
            elif any(item.key == "UNION" for item in clause):
                for number, branch in enumerate(clause):
                    self._group(branch, branches | {(id(clause[0]), number)})
            elif clause[0].key != "VALUES":
                self._expression(clause, branches)

    def _expression(self, items: Sequence[Node], branches: Branches) -> None:
        for at, item in enumerate(items):
            if item.key == "{":
                self._group(item, branches)
            elif item.key == "(":
                self._expression(item.items, branches)
            elif item.key == "AS" and at + 1 < len(items):
                self._aliases.append((items[at + 1].key, list(items[:at])))

    def _properties(self, subject: Node, items: Sequence[Node], branches: Branches) -> None:
        for listed in split(items, ";"):
            self._quotations(listed, branches)
            if not (objects := split([item for item in listed if item.key != "{|"], ",")):
                continue
            path = within(objects[0][:-1])
            steps = [ANY if node.kind == "variable" or node.key == "!" else self._expand(node) for node in path]
            predicates, marks = [step for step in steps if step is not None], {node.key for node in path}
            if marks & {"/", "*", "+"}:
                following = product(predicates, repeat=2) if marks & {"*", "+"} else permutations(predicates, 2)
                self._in_paths += [Join("A step of a path", OBJECT, *pair) for pair in following]
            for ends in ((subject, cell[-1]) for cell in objects):
                for start, end in (ends, ends[::-1])[: 1 + ("^" in marks)]:
                    self._left[_identity(start)] |= {(key, branches) for key in predicates}
                    self._reached[_identity(end)] |= {(OBJECT, predicate, branches) for predicate in predicates}

    def _quotations(self, items: Sequence[Node], branches: Branches) -> None:
        for item in items:
            if item.key in ("[", "{|"):
                self._properties(item, item.items, branches)
            elif item.key == "<<" and len(item.items) >= 3:
                predicate = self._expand(item.items[1]) or ANY
                self._reached[_identity(item.items[0])].add((QUOTED_SUBJECT, predicate, branches))
                self._reached[_identity(item.items[-1])].add((OBJECT, predicate, branches))
                self._quotations(item.items, branches)


def _identity(node: Node) -> str | Node:
    """Variables and blank nodes join by name, and `[ ]` with its own content. No other token is seen twice."""
    return node.key if node.kind in ("variable", "blank") else node
