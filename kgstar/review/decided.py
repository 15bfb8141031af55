"""The graph and the proposals that exports and queries see: with every decision applied."""

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from kgstar.completion.proposals import SCHEMA
from kgstar.graph.statements import Statements
from kgstar.review.accepted import Additions
from kgstar.review.ledger import Decisions
from kgstar.review.listing import Basis, Listing, Standing
from kgstar.writers.proposals import Completion


@dataclass(frozen=True)
class Decided:
    given: Statements
    proposed: pa.Table | None
    basis: Basis
    decisions: Decisions

    @cached_property
    def additions(self) -> Additions:
        return Additions(self.given, self.decisions)

    @cached_property
    def graph(self) -> Statements:
        return self.additions.with_graph(provenance=True)

    @cached_property
    def pending(self) -> pa.Table:
        if self.proposed is None:
            return SCHEMA.empty_table()
        table = self.proposed
        if self.decisions:
            table = Standing(Listing(table, self.basis, self.decisions, self.given), self.decisions).pending()
        rows = table["statement"].to_pylist()
        if all(row is None or row < len(self.given) for row in rows):
            return table
        # The rows of accepted statements move as others are accepted or withdrawn.
        moved = {triple: len(self.given) + at for at, triple in enumerate(self.additions.new)}
        triples = zip(*(column.to_pylist() for column in table.columns[:3]), strict=True)
        rows = [
            row if row is None or row < len(self.given) else moved.get(triple)
            for row, triple in zip(rows, triples, strict=True)
        ]
        return table.set_column(table.column_names.index("statement"), "statement", pa.array(rows, pa.int64()))

    def completion(self, *, for_files: bool) -> Completion | None:
        """None if the graph can be written as it is."""
        blanks = self.additions.blanks if for_files else set()
        if self.proposed is None and not blanks:
            return None
        return Completion(self.graph, self.pending, for_files=for_files, blanks=blanks)

    def accepted(self) -> Statements:
        alone = self.additions.alone()
        return Completion(alone, SCHEMA.empty_table(), for_files=True, blanks=self.additions.blanks).graph
