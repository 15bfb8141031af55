"""Which variables a 2021 query sets to quoted triples itself, with BIND, VALUES or AS."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kgstar.sparql.expressions import is_triple, may_be_triple
from kgstar.sparql.syntax import Node, variables


@dataclass
class Scope:
    """The variables that the query itself may set to a triple term, and those of them that may hold something else."""

    triples: set[str] = field(default_factory=set)
    mixed: set[str] = field(default_factory=set)

    def including(self, items: Sequence[Node]) -> Scope:
        scope = Scope(set(self.triples), set(self.mixed))
        scope._scan(items)
        if items and items[0].key == "SELECT":  # its pattern comes later, but sets its variables first
            scope._scan([item for item in items if item.key == "("])
        return scope

    def visible_across(self, group: Node) -> Scope:
        """A subquery shares only the variables that it selects."""
        keys = [item.key for item in group.items]
        if keys[:1] != ["SELECT"] or "{" not in keys or "*" in keys:
            return self
        selected = {(item.items or [item])[-1].key for item in group.items[: keys.index("{")]}
        return Scope(self.triples & selected, self.mixed & selected)

    def _scan(self, items: Sequence[Node]) -> None:
        for at, item in enumerate(items):
            if item.key == "VALUES" and at + 2 < len(items):
                names, rows = values_table(items[at + 1], items[at + 2])
                for name, *cells in zip(names, *rows, strict=False):
                    self._assign(name.key, cells)
            elif item.key == "AS" and at + 1 < len(items):
                self._assign(items[at + 1].key, [items[:at]])
            elif item.key == "(":
                self._scan(item.items)
            elif item.key == "{" and (keyword := items[at - 1].key if at else "") != "EXISTS":
                inner = self.including(item.items).visible_across(item)
                if new := inner.triples - self.triples:
                    # Rows that pass this group by may hold anything in the variable.
                    others = items[:at] if keyword in ("OPTIONAL", "MINUS") else _other_branches(items, at)
                    loose = [variables([other]).keys() - Scope().including([other]).triples for other in others]
                    self.triples |= new
                    self.mixed |= new & set().union(*loose)
                self.mixed |= inner.mixed

    def _assign(self, variable: str, values: Sequence[Sequence[Node]]) -> None:
        if any(may_be_triple(value, self.triples) for value in values):
            if not all(is_triple(value, self.triples - self.mixed) for value in values):
                self.mixed.add(variable)
            self.triples.add(variable)


def _other_branches(items: Sequence[Node], at: int) -> list[Node]:
    branches = []
    for step in (-1, 1):
        place = at + 2 * step
        while 0 <= place < len(items) and items[place - step].key == "UNION":
            branches.append(items[place])
            place += 2 * step
    return branches


def values_table(header: Node, body: Node) -> tuple[list[Node], list[list[list[Node]]]]:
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
