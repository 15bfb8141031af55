"""Which statements and pairs count as what, and why some are not learnt from."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from kgstar.graph import columns, vocabulary
from kgstar.graph.columns import Mask
from kgstar.graph.facts import Ids
from kgstar.graph.merging import is_plain, owners_of
from kgstar.graph.statements import Statements
from kgstar.graph.terms import PROPOSAL_KEY, text_of

LEAST_CONFIDENCE = 0.5


class Treatment:
    """Masks over the statements, or over the slots: every statement's object, and then every pair's value."""

    def __init__(self, statements: Statements) -> None:
        self.statements = statements
        self.size = len(statements)
        self.owners = np.concatenate([np.arange(self.size), owners_of(statements)])
        self.relations: Ids = np.concatenate([statements.triples[:, 1], statements.pairs[:, 0]])
        self.values: Ids = np.concatenate([statements.triples[:, 2], statements.pairs[:, 1]])
        self.is_pair = np.arange(len(self.owners)) >= self.size
        self._relation_ids = np.flatnonzero(columns.marked(len(statements.terms), self.relations))

    def under(self, pattern: str) -> Mask:
        """The slots whose predicate or key matches."""
        found = columns.matching(columns.take(self.statements.terms, self._relation_ids), pattern)
        return columns.marked(len(self.statements.terms), self._relation_ids[found])[self.relations]

    def under_any(self, relations: Collection[str]) -> Mask:
        found = columns.among(columns.take(self.statements.terms, self._relation_ids), list(relations))
        return columns.marked(len(self.statements.terms), self._relation_ids[found])[self.relations]

    def having(self, slots: Mask) -> Mask:
        """The statements with a pair among these slots."""
        return columns.marked(self.size, self.owners[slots & self.is_pair])

    def with_value(self, slots: Mask, pattern: str) -> Mask:
        return self._matching(self.values, slots, pattern)

    def _matching(self, ids: Ids, where: Mask, pattern: str) -> Mask:
        terms = self.statements.terms
        tried = np.flatnonzero(columns.marked(len(terms), ids[where]))
        return where & columns.marked(len(terms), tried[columns.matching(columns.take(terms, tried), pattern)])[ids]

    @cached_property
    def is_literal(self) -> Mask:
        return columns.starting(self.statements.terms, '"')[self.values]

    @cached_property
    def in_wikibase(self) -> Mask:
        return self.under(vocabulary.WIKIBASE_PROPERTY)

    @cached_property
    def no_value(self) -> Mask:
        return self.with_value(self.in_wikibase & ~self.is_literal, vocabulary.NO_VALUE)

    @cached_property
    def unknown_value(self) -> Mask:
        return self.with_value(self.in_wikibase & ~self.is_literal, f"^_:|{vocabulary.SKOLEM}")

    @cached_property
    def deprecated(self) -> Mask:
        ranks = self.under_any([vocabulary.RANK])
        return self.having(self.with_value(ranks, f"^{vocabulary.DEPRECATED}$"))

    @cached_property
    def proposed(self) -> Mask:
        return columns.marked(self.size, self.owners[self.under("^" + PROPOSAL_KEY)])

    @cached_property
    def doubted(self) -> Mask:
        slots = self.under(vocabulary.CONFIDENCE_KEY) & self.is_pair & self.is_literal
        ids = np.flatnonzero(columns.marked(len(self.statements.terms), self.values[slots]))
        low = np.array([_is_low(term) for term in columns.take(self.statements.terms, ids).to_pylist()], np.bool_)
        return self.having(slots & columns.marked(len(self.statements.terms), ids[low])[self.values])

    @cached_property
    def quoting(self) -> Mask:
        """The slots that hold a quoted triple, or whose statement is about one."""
        terms = self.statements.terms
        anonymous = columns.starting(terms, "_:") & columns.marked(len(terms), self.statements.reifiers)
        is_quotation = columns.starting(terms, "<<") | anonymous
        slots: Mask = is_quotation[self.values]
        slots[: self.size] |= is_quotation[self.statements.triples[:, 0]]
        return slots

    @cached_property
    def provenance(self) -> Mask:
        keys = self.under(f"{vocabulary.SOURCE_KEY}|{vocabulary.CONFIDENCE_KEY}") & self.is_pair
        return keys | self.under(vocabulary.PROVENANCE)

    @cached_property
    def labels(self) -> Mask:
        """The rows that name a Wikibase entity. Wikibase does not count them as statements."""
        rows = self.under_any([vocabulary.LABEL, vocabulary.ALIAS, vocabulary.DESCRIPTION])[: self.size]
        rows &= is_plain(self.statements)
        return self._matching(self.statements.triples[:, 0], rows, vocabulary.WIKIBASE_ENTITY)

    @cached_property
    def references(self) -> Mask:
        slots: Mask = self.under_any([vocabulary.REFERENCE]) & self.is_pair & self.in_wikibase[self.owners]
        return slots

    @cached_property
    def counted(self) -> Mask:
        """The slots that are statements and qualifiers: all but Wikibase's labels, ranks and references."""
        slots = ~(self.references | (self.under_any([vocabulary.RANK]) & self.is_pair))
        slots[: self.size] = ~(self.labels | self.under(vocabulary.REFERENCE_PROPERTY)[: self.size])
        return slots

    def counts(self) -> dict[str, int]:
        return {
            "statements": int(self.counted[: self.size].sum()),
            "qualified": int(self.having(self.counted).sum()),
            "qualifiers": int(self.counted[self.size :].sum()),
            "labels": int(self.labels.sum()),
            "references": int(self.references.sum()),
        }


def _is_low(confidence: str) -> bool:
    try:
        return float(text_of(confidence)) < LEAST_CONFIDENCE
    except ValueError:
        return False
