"""Rewrites a 2021 SPARQL-star query as SPARQL 1.2.

The engine reads `<< s p o >>` in a pattern as "some reifier of that triple", which is right as it stands. What is left
is to hide `rdf:reifies` from open predicates, and to let a variable that holds a triple term find its reifiers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise

from kgstar.errors import KgstarError
from kgstar.sparql.expressions import (
    PARTS,
    is_triple,
    may_be_triple,
    rewrite_expression,
    rewrite_quoted,
    rewrite_sort_keys,
)
from kgstar.sparql.names import PLACEHOLDER, REIFIES
from kgstar.sparql.syntax import Node, one_line, split, wrap

_KEYWORDS = {"FILTER", "BIND", "VALUES", "GRAPH", "OPTIONAL", "MINUS", "UNION", "LATERAL", "{", "."}


@dataclass
class _Scope:
    """The variables that the query itself may set to a triple term, and those of them that may hold something else."""

    triples: set[str] = field(default_factory=set)
    mixed: set[str] = field(default_factory=set)

    def including(self, items: Sequence[Node]) -> "_Scope":
        scope = _Scope(set(self.triples), set(self.mixed))
        scope._scan(items)
        return scope

    def _scan(self, items: Sequence[Node]) -> None:
        for at, item in enumerate(items):
            if item.key == "VALUES" and at + 2 < len(items):
                names, rows = _table(items[at + 1], items[at + 2])
                for name, *cells in zip(names, *rows, strict=False):
                    self._assign(name.key, [cell for cell in cells if cell[0].key != "UNDEF"])
            elif item.key == "AS" and at + 1 < len(items):
                self._assign(items[at + 1].key, [items[:at]])
            elif item.items and not (at and items[at - 1].key == "EXISTS"):
                self._scan(item.items)

    def _assign(self, variable: str, values: Sequence[Sequence[Node]]) -> None:
        if any(may_be_triple(value, self.triples) for value in values):
            if not all(is_triple(value, self.triples - self.mixed) for value in values):
                self.mixed.add(variable)
            self.triples.add(variable)


def _table(header: Node, body: Node) -> tuple[list[Node], list[list[list[Node]]]]:
    """The variables and the rows of cells of a VALUES block."""
    if header.key == "(":
        return header.items, [_cells(row.items) for row in body.items]
    return [header], [[cell] for cell in _cells(body.items)]


def _cells(items: Sequence[Node]) -> list[list[Node]]:
    cells: list[list[Node]] = []
    for item in items:
        if cells and (item.key == "^^" or cells[-1][-1].key in ("^^", "-", "+")):
            cells[-1].append(item)
        else:
            cells.append([item])
    return cells


def _clauses(items: Sequence[Node]) -> Iterator[Sequence[Node]]:
    """The parts of a group: triples about one subject, a FILTER, a BIND, a group with its keyword, a whole UNION."""
    start = 0
    while start < len(items):
        end = start + 1
        if items[start].key not in _KEYWORDS:
            while end < len(items) and items[end].key not in _KEYWORDS:
                end += 1
        elif items[start].key != ".":
            last = ("(", "{") if items[start].key in ("FILTER", "BIND") else ("{",)
            while end < len(items) and (items[end - 1].key not in last or items[end].key == "UNION"):
                end += 1
        yield items[start:end]
        start = end


class Rewriter:
    def __init__(self, query: Node) -> None:
        self._labels = count()
        self._opened = {
            argument.key
            for parent in (query, *query.walk())
            for name, bracket in pairwise(parent.items)
            if name.key == "ISTRIPLE" or name.key in PARTS
            for argument in bracket.items
        }
        self._query(query.items, _Scope())

    def _query(self, items: list[Node], outer: _Scope) -> None:
        keys = [item.key for item in items]
        end = keys.index("VALUES") if "VALUES" in keys else len(items)
        groups = [item for item in items[:end] if item.key == "{"]
        if not groups:
            return
        where = groups[-1]
        scope = outer.including([where]).including(items)
        if len(items) == end + 3:
            self._values(items[end:], scope, inline=False)
        if "CONSTRUCT" in keys:
            if len(groups) == 1:  # the short form allows no FILTER, so its template is spelt out
                items[keys.index("CONSTRUCT")].closer += one_line([where])
            else:
                for clause in split(groups[0].items, "."):
                    self._triples(clause, scope, template=True)
        self._group(where, outer.including(items[end:]))
        self._expression([item for item in items[:end] if item.key != "{"], scope)
        if "ORDER" in keys:
            rewrite_sort_keys(items[keys.index("ORDER") : end])

    def _group(self, group: Node, outer: _Scope) -> None:
        if group.items and group.items[0].key == "SELECT":
            projection = group.items[: [item.key for item in (*group.items, group)].index("{")]
            keys = {item.key for item in projection}
            self._query(group.items, outer if "*" in keys else _Scope(outer.triples & keys, outer.mixed & keys))
            return
        scope = outer.including(group.items)
        for clause in _clauses(group.items):
            keyword = clause[0].key
            if keyword in ("FILTER", "BIND"):
                self._expression(clause[1:], scope)
            elif keyword == "VALUES" and len(clause) == 3:
                self._values(clause, scope, inline=True)
            elif keyword in _KEYWORDS:
                branches = [item for item in clause if item.key == "{"]
                around = scope
                if scope.triples and len(branches) > 1:  # one branch of a UNION does not see what another sets
                    around = outer.including([item for item in group.items if item not in branches])
                for branch in branches:
                    self._group(branch, around)
            else:
                group.closer = self._triples(clause, scope) + group.closer

    def _expression(self, items: Sequence[Node], scope: _Scope) -> None:
        rewrite_expression(items, scope.triples, lambda group: self._group(group, scope))

    def _values(self, clause: Sequence[Node], scope: _Scope, *, inline: bool) -> None:
        keyword, header, body = clause
        quoted = [node for node in body.walk() if node.key == "<<"]
        if not any(item.key == "<<" for node in quoted for item in node.items):
            for node in quoted:
                node.text, node.closer = "<<(", node.closer.removesuffix(">>") + ")>>"
            return
        if not inline:
            raise KgstarError("Nested quoted triples work in VALUES only inside the pattern: { VALUES ?t {...} ... }.")
        # A triple term cannot be the subject of a constant one, so each row is computed.
        names, rows = _table(header, body)
        branches = []
        for row in rows:
            if len(row) != len(names):
                raise KgstarError("Syntax error in the query: each row of VALUES needs one value for each variable.")
            for cell in row:
                if cell[0].key == "<<":
                    rewrite_quoted(cell[0], scope.triples)
            bound = [(name, cell) for name, cell in zip(names, row, strict=True) if cell[0].key != "UNDEF"]
            branches.append("{" + "".join(f"BIND({one_line(cell)} AS {name.key})" for name, cell in bound) + "}")
        keyword.text = "{" + " UNION ".join(branches) + "}" + "\n" * f"{header}{body}".count("\n")
        for node in (header, body):
            node.gap, node.text, node.items, node.closer = "", "", [], ""

    def _triples(self, items: Sequence[Node], scope: _Scope, *, template: bool = False) -> str:
        """Rewrite the triples about one subject, and return the filters that their group needs."""
        filters = "" if template else "".join(self._open_predicates(items, scope))
        for node in [node for item in items for node in (item, *item.walk()) if node.key in scope.triples]:
            if node.key in scope.mixed:
                raise KgstarError(
                    f"{node.key} is used in a triple pattern, but is set both to quoted triples and to other terms. "
                    f"Give each kind its own branch: {{ VALUES {node.key} {{ << s p o >> }} ... }} UNION {{ ... }}."
                )
            node.text = f"_:kgstar{next(self._labels)}"
            marker = f" ; {PLACEHOLDER} true" if template else ""
            items[0].gap += f" {node.text} {REIFIES} {node.key}{marker} . "
        return filters

    def _open_predicates(self, items: Sequence[Node], scope: _Scope) -> Iterator[str]:
        yield from self._properties(items[0], items[1:], scope)
        for node in [node for item in items for node in (item, *item.walk()) if node.key in ("[", "{|")]:
            yield from self._properties(node, node.items, scope)

    def _properties(self, subject: Node, items: Sequence[Node], scope: _Scope) -> Iterator[str]:
        """A named reifier keeps its `rdf:reifies`, unless the query treats it as a quoted triple."""
        _narrow_negations(items)
        if subject.kind in ("iri", "name"):
            return
        plain = subject.kind == "variable" and subject.key not in scope.triples and subject.key not in self._opened
        for verb, *_ in split(items, ";"):
            if verb.kind == "variable":
                unless = f" || isIRI({subject.key})" if plain else ""
                yield f" FILTER(!sameTerm({verb.key}, {REIFIES}){unless}) "


def _narrow_negations(items: Sequence[Node]) -> None:
    """Add `rdf:reifies` to each negated property set, in the directions that the set has."""
    for at, item in enumerate(items):
        if item.key == "(":
            _narrow_negations(item.items)
        if item.key != "!" or at + 1 == len(items):
            continue
        following = items[at + 1]
        members = following.items if following.key == "(" else items[at + 1 : at + 2 + (following.key == "^")]
        directions = {"^" if member[0].key == "^" else "" for member in split(members, "|")}
        extra = "".join(f"|{direction}{REIFIES}" for direction in sorted(directions))
        if following.key == "(":
            following.closer = extra + following.closer
        else:
            wrap(members, "(", extra + ")")
