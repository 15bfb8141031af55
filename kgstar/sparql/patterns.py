"""Rewrites a 2021 SPARQL-star query as SPARQL 1.2.

The engine reads `<< s p o >>` in a pattern as "some reifier of that triple", which is right as it stands. What is left
is to hide `rdf:reifies` from open predicates, and to let a variable that holds a triple term find its reifiers.
"""

from collections.abc import Iterator, Sequence
from itertools import count, pairwise

from kgstar.errors import KgstarError
from kgstar.sparql.expressions import (
    PARTS,
    rewrite_expression,
    rewrite_quoted,
    rewrite_sort_keys,
)
from kgstar.sparql.names import PLACEHOLDER, REIFIES
from kgstar.sparql.scope import Scope, values_table
from kgstar.sparql.syntax import Node, one_line, split, variables, within, wrap

KEYWORDS = {"FILTER", "BIND", "VALUES", "GRAPH", "OPTIONAL", "MINUS", "UNION", "LATERAL", "{", "."}


def clauses(items: Sequence[Node]) -> Iterator[Sequence[Node]]:
    """The parts of a group: triples about one subject, a FILTER, a BIND, a group with its keyword, a whole UNION."""
    start = 0
    while start < len(items):
        end = start + 1
        if items[start].key not in KEYWORDS:
            while end < len(items) and items[end].key not in KEYWORDS:
                end += 1
        elif items[start].key != ".":
            last = ("(", "{") if items[start].key in ("FILTER", "BIND") else ("{",)
            while end < len(items) and (items[end - 1].key not in last or items[end].key == "UNION"):
                end += 1
        yield items[start:end]
        start = end


def _has_blank_labels(group: Node) -> bool:
    """A label cannot span two groups, so the triples of such a group must stay where they are."""
    return any(node.kind == "blank" for node in group.walk())


def _detach(quoted: Node, label: str) -> str:
    """Leave a label in place of a quoted triple, and return the pattern that ties it to the triple."""
    pattern = f"{one_line([quoted]).removesuffix('>>')} ~ {label} >>"
    quoted.replace(label + " ")
    return pattern


def _is_better_looked_up(clause: Sequence[Node], scope: Scope) -> bool:
    """The engine joins on a variable from BIND by trying every pair of rows. For plain triples, LATERAL is the same."""
    if not scope.triples or clause[0].key in KEYWORDS - {"OPTIONAL"}:
        return False
    nodes = within(clause[-1].items if clause[0].key in KEYWORDS else clause)
    keys = {node.key for node in nodes}
    return keys.isdisjoint({"{", "BIND"}) and not keys.isdisjoint(scope.triples)


class Rewriter:
    def __init__(self, query: Node) -> None:
        self._labels = count()
        self._variables = variables([query])
        self._given: set[str] = set()  # inside EXISTS, the variables that come from outside it
        self._opened = {
            argument.key
            for parent in (query, *query.walk())
            for name, bracket in pairwise(parent.items)
            if name.key == "ISTRIPLE" or name.key in PARTS
            for argument in bracket.items
        }
        self._query(query.items, Scope())

    def _query(self, items: list[Node], outer: Scope) -> None:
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

    def _group(self, group: Node, outer: Scope) -> None:
        if group.items and group.items[0].key == "SELECT":
            self._query(group.items, outer.visible_across(group))
            return
        scope = outer.including(group.items)
        movable = not _has_blank_labels(group)
        for clause in clauses(group.items):
            keyword = clause[0].key
            lateral = movable and clause[0] is not group.items[0] and _is_better_looked_up(clause, scope)
            if keyword in ("FILTER", "BIND"):
                self._expression(clause[1:], scope)
            elif keyword == "VALUES" and len(clause) == 3:
                self._values(clause, scope, inline=True)
            elif keyword in KEYWORDS:
                branches = [item for item in clause if item.key == "{"]
                around = scope
                if scope.triples:  # one branch of a UNION does not see what another sets
                    around = outer.including([item for item in group.items if item not in clause])
                for branch in branches:
                    self._group(branch, around)
            else:
                group.closer = self._triples(clause, scope) + group.closer
            if lateral:
                clause[0].gap = " LATERAL { " + clause[0].gap
                clause[-1].closer += " }"

    def _expression(self, items: Sequence[Node], scope: Scope) -> None:
        rewrite_expression(items, scope.triples, lambda group: self._exists(group, scope))

    def _exists(self, group: Node, scope: Scope) -> None:
        before = self._given
        if not _has_blank_labels(group):
            self._given = set(self._variables - variables([group]))
        self._group(group, scope)
        self._given = before

    def _values(self, clause: Sequence[Node], scope: Scope, *, inline: bool) -> None:
        keyword, header, body = clause
        quoted = [node for node in body.walk() if node.key == "<<"]
        if not any(item.key == "<<" for node in quoted for item in node.items):
            for node in quoted:
                node.text, node.closer = "<<(", node.closer.removesuffix(">>") + ")>>"
            return
        if not inline:
            raise KgstarError("Nested quoted triples work in VALUES only inside the pattern: { VALUES ?t {...} ... }.")
        # A triple term cannot be the subject of a constant one, so each row is computed.
        names, rows = values_table(header, body)
        branches = []
        for row in rows:
            if len(row) != len(names):
                raise KgstarError("Syntax error in the query: each row of VALUES needs one value for each variable.")
            for cell in row:
                if cell[0].key == "<<":
                    rewrite_quoted(cell[0], scope.triples)
            bound = [(name, cell) for name, cell in zip(names, row, strict=True) if cell[0].key != "UNDEF"]
            branches.append("{" + "".join(f"BIND({one_line(cell)} AS {name.key})" for name, cell in bound) + "}")
        keyword.replace("{" + " UNION ".join(branches) + "}")
        header.replace("")
        body.replace("")

    def _triples(self, items: Sequence[Node], scope: Scope, *, template: bool = False) -> str:
        """Rewrite the triples about one subject, and return the filters that their group needs."""
        filters = "" if template else "".join(self._open_predicates(items, scope))
        if self._given:
            self._start_from_given(items, scope)
            return filters
        links = self._links(items, scope, "_:", f" ; {PLACEHOLDER} true" if template else "")
        if items[0].key == "<<" and len(items) > 1 and not template:
            # Between equal choices the engine starts with the first, and all reifiers are a slow start.
            items[-1].closer += f" . {_detach(items[0], self._label('_:'))}"
        items[0].gap += links
        return filters

    def _start_from_given(self, items: Sequence[Node], scope: Scope) -> None:
        """The engine plans EXISTS as if nothing were bound, and would scan a whole key for each row."""
        links = self._links(items, scope, "?", "")
        if items[0].key == "<<" and len(items) > 1 and self._given.issuperset(variables(items[:1])):
            links += _detach(items[0], self._label("?"))
        if links:
            wrap(items, f"{links} LATERAL {{ ", " }")
        elif len(items) == 4 and items[3].key == "{|" and self._given.issuperset(variables(items[:3])):
            label = self._label("?")
            items[3].text = f" ~ {label} LATERAL {{ {label} "
            items[3].closer = items[3].closer.removesuffix("|}") + "}"

    def _links(self, items: Sequence[Node], scope: Scope, sigil: str, marker: str) -> str:
        """Put a reifier in place of each variable that holds a triple term, and return the triples that tie them."""
        links = ""
        for node in within(items):
            if node.key in scope.mixed:
                raise KgstarError(
                    f"{node.key} is used in a triple pattern, but is set to a quoted triple in only some rows. Give "
                    f"those their own branch, {{ VALUES {node.key} {{ << s p o >> }} ... }} UNION {{ ... }}, or match "
                    f"first and then compare: FILTER({node.key} = << s p o >>)."
                )
            if node.key in scope.triples:
                node.text = self._label(sigil)
                links += f" {node.text} {REIFIES} {node.key}{marker} . "
        return links

    def _label(self, sigil: str) -> str:
        return f"{sigil}kgstar__{next(self._labels)}"

    def _open_predicates(self, items: Sequence[Node], scope: Scope) -> Iterator[str]:
        yield from self._properties(items[0], items[1:], scope)
        for node in within(items):
            if node.key in ("[", "{|"):
                yield from self._properties(node, node.items, scope)

    def _properties(self, subject: Node, items: Sequence[Node], scope: Scope) -> Iterator[str]:
        """A named reifier keeps its `rdf:reifies`, unless the query treats it as a quoted triple."""
        _narrow_negations(items)
        if subject.kind in ("iri", "name"):
            return
        plain = subject.kind == "variable" and subject.key not in scope.triples and subject.key not in self._opened
        for verb, *_ in split(items, ";"):
            if verb.kind == "variable":
                kept = f"isIRI({subject.key})" if plain else "false"
                yield f" FILTER(IF(sameTerm({verb.key}, {REIFIES}), {kept}, true)) "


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
