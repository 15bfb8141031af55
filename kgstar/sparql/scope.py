"""Which variables a 2021 query sets to quoted triples itself, with BIND, VALUES or AS."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kgstar.sparql.expressions import is_triple, may_be_triple
from kgstar.sparql.syntax import Node


@dataclass
class Scope:
    """The variables that the query itself may set to a triple term, and those of them that may hold something else."""

    triples: set[str] = field(default_factory=set)
    mixed: set[str] = field(default_factory=set)

    def including(self, items: Sequence[Node]) -> "Scope":
        scope = Scope(set(self.triples), set(self.mixed))
        scope._scan(items)
        return scope

    def _scan(self, items: Sequence[Node]) -> None:
        for at, item in enumerate(items):
            if item.key == "VALUES" and at + 2 < len(items):
                names, rows = values_table(items[at + 1], items[at + 2])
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
