"""The proposals as they stand: which are decided, and how confident the others now are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kgstar.graph import columns
from kgstar.graph.facts import Ids
from kgstar.graph.statements import Statements
from kgstar.review.accepted import Occurrences
from kgstar.review.correction import Correction, Numbers
from kgstar.review.ledger import ACCEPTED, PENDING, REJECTED, VERDICTS, Claim, Decisions


@dataclass(frozen=True)
class Basis:
    """What a stated confidence depends on. Decisions made on another basis say nothing about its errors."""

    model: str | None
    missing_share: float | None

    def correction(self, decisions: Decisions) -> Correction:
        counted = [
            made
            for made in decisions.values()
            if made.verdict != PENDING and made.confidence and Basis(made.model, made.missing_share) == self
        ]
        return Correction.of(
            [made.confidence or 0 for made in counted],
            [relation_of(made.claim) for made in counted],
            [made.verdict == ACCEPTED for made in counted],
        )


def relation_of(claim: Claim) -> str:
    return f"key {claim.key}" if claim.key else claim.predicate


class Listing:
    """The rows of a table of proposals, and after them the claims that were decided and are no longer proposed."""

    def __init__(self, table: pa.Table, basis: Basis, decisions: Decisions, given: Statements) -> None:
        self.table, self.basis = table, basis
        terms = (table[name].fill_null("").to_pylist() for name in Claim._fields)
        self.claims = list(map(Claim._make, zip(*terms, strict=True)))
        self.rows = {claim: row for row, claim in enumerate(self.claims)}
        self.earlier = [claim for claim in decisions if claim not in self.rows]
        self.rows |= {claim: len(table) + at for at, claim in enumerate(self.earlier)}
        self.claims += self.earlier
        self.stated = np.append(table["confidence"].to_numpy(), [decisions[c].confidence or 0 for c in self.earlier])

        # A qualifier depends on the verdict on its statement, unless the graph has that statement anyway.
        found = Occurrences(given, {claim.triple for claim in self.earlier if not claim.key})
        free = {triple for triple in found.rows if found.facts(triple)}
        statements = {claim.triple: row for claim, row in self.rows.items() if not claim.key}
        self.parents = np.array(
            [statements.get(c.triple, -1) if c.key and c.triple not in free else -1 for c in self.claims], np.int64
        )
        # A qualifier of a proposed statement is stated as the chance of both.
        self.joint = (self.parents >= 0) & (self.parents < len(table)) & (np.arange(len(self.claims)) < len(table))
        self.own = np.where(self.joint, (self.stated / self.stated[self.parents].clip(1e-9)).clip(max=1), self.stated)

    def covers(self, decisions: Decisions) -> bool:
        return all(claim in self.rows for claim in decisions) and all(claim in decisions for claim in self.earlier)

    @cached_property
    def relations(self) -> tuple[list[str], NDArray[np.int32]]:
        names, (groups,) = columns.intern(columns.texts(map(relation_of, self.claims)))
        return names.to_pylist(), groups


class Standing:
    def __init__(self, listing: Listing, decisions: Decisions) -> None:
        self.listing, self.decisions = listing, decisions
        self.correction = listing.basis.correction(decisions)
        verdicts, parents, proposed = np.zeros(len(listing.claims), np.int8), listing.parents, len(listing.table)
        verdicts[[listing.rows[claim] for claim in decisions]] = [VERDICTS.index(m.verdict) for m in decisions.values()]
        rejected = VERDICTS.index(REJECTED)
        self.verdicts = np.where((parents >= 0) & (verdicts[parents] == rejected), rejected, verdicts)
        self.listed = (np.arange(len(verdicts)) < proposed) | (self.verdicts > 0)
        own = self.correction(listing.own, *listing.relations)
        both = own * np.where(listing.joint & (verdicts[parents] != VERDICTS.index(ACCEPTED)), own[parents], 1)
        self.confidences: Numbers = np.where(self.verdicts == 0, both.round(4), listing.stated)

    @cached_property
    def order(self) -> Ids:
        order = np.argsort(-self.confidences, kind="stable")
        return order[self.listed[order]]

    def having(self, verdict: str) -> columns.Mask:
        mask: columns.Mask = self.listed & (self.verdicts == VERDICTS.index(verdict))
        return mask

    def pending(self) -> pa.Table:
        """The undecided rows of the table, best first, with their corrected confidences."""
        rows, table = self.order[self.having(PENDING)[self.order]], self.listing.table
        place = table.column_names.index("confidence")
        return table.take(columns.to_arrow(rows)).set_column(place, "confidence", [self.confidences[rows]])
