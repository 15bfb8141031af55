"""What a curator works on: finding proposals in the list, and deciding them."""

import threading
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstar.errors import KgstarError
from kgstar.graph import columns, terms
from kgstar.graph.facts import Ids
from kgstar.graph.names import Names
from kgstar.graph.statements import Statements
from kgstar.review.accepted import Occurrences, target_of
from kgstar.review.ledger import ACCEPTED, PENDING, REJECTED, VERDICTS, Claim, Decision, Ledger, Target
from kgstar.review.listing import Basis, Listing, Standing

KINDS = ("statements", "qualifiers")
MOST_WORDS = 20


@dataclass(frozen=True)
class Filter:
    search: str = ""  # words, each of which is in some label or name
    verdict: str = PENDING  # or "all"
    kind: str | None = None
    relation: str | None = None  # a predicate or a key
    entity: str | None = None
    min_confidence: float = 0.0

    def __post_init__(self) -> None:
        if self.verdict not in (*VERDICTS, "all"):
            raise KgstarError(f"There is no verdict {self.verdict!r}. Choose from {', '.join(VERDICTS)}, all.")
        if self.kind not in (None, *KINDS):
            raise KgstarError(f"There is no kind {self.kind!r}. Choose from {', '.join(KINDS)}.")
        if len(self.search.split()) > MOST_WORDS:
            raise KgstarError(f"A search can have at most {MOST_WORDS} words.")


class Index:
    """The terms of a listing, to filter and to show it by."""

    def __init__(self, listing: Listing, names: Names) -> None:
        self.listing, self._names = listing, names
        self.terms, (ids,) = columns.intern(columns.texts(term for claim in listing.claims for term in claim))
        self.ids = ids.reshape(-1, len(Claim._fields))
        self.is_qualifier: columns.Mask = columns.lengths(self.terms)[self.ids[:, 3]] > 0

    def matching(self, wanted: Filter) -> columns.Mask:
        kept = np.ones(len(self.ids), np.bool_)
        for word in _folded(wanted.search).split():
            kept &= columns.to_numpy(pc.match_substring(self._texts, word))[self.ids].any(1)
        if wanted.kind:
            kept &= self.is_qualifier == KINDS.index(wanted.kind)
        if wanted.relation:
            kept &= columns.among(self.terms, [wanted.relation])[self.ids[:, 1::2]].any(1)
        if wanted.entity:
            kept &= columns.among(self.terms, [wanted.entity])[self.ids[:, ::2]].any(1)
        return kept

    @cached_property
    def _texts(self) -> columns.Texts:
        listed = self.terms.to_pylist()
        named = zip(listed, self._names.display(listed), strict=True)
        return columns.texts(
            _folded(label if term.startswith('"') else f"{label} {self._names.short(term)}") for term, label in named
        )


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return "".join(sign for sign in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(sign))


@dataclass(frozen=True)
class View:
    """The list at one moment. Rows keep their numbers as long as the `edition` stays."""

    edition: str
    index: Index
    standing: Standing
    names: Names

    def select(self, wanted: Filter) -> Ids:
        standing = self.standing
        kept = self.index.matching(wanted) & (standing.confidences >= wanted.min_confidence)
        if wanted.verdict != "all":
            kept &= standing.having(wanted.verdict)
        return standing.order[kept[standing.order]]

    def counts(self) -> dict[str, int]:
        return {verdict: int(self.standing.having(verdict).sum()) for verdict in VERDICTS}

    def record(self, claim: Claim) -> dict[str, Any]:
        standing = self.standing
        row, made = standing.listing.rows.get(claim), standing.decisions.get(claim)
        record: dict[str, Any] = {"id": row, "confidence": None, "verdict": PENDING, "decided": None, "reviewer": None}
        if row is not None:
            record["confidence"] = round(float(standing.confidences[row]), 4) or None
            record["verdict"] = VERDICTS[standing.verdicts[row]]
        for role, term, label in zip(Claim._fields, claim, self.names.display(claim), strict=True):
            record |= {role: term or None, f"{role}_label": label if term else None}
        if made and made.verdict != PENDING:
            record |= {"decided": made.decided, "reviewer": made.reviewer}
        return record


@dataclass(frozen=True)
class Run:
    """What `complete` last stored for this graph, which may be nothing."""

    name: str
    table: pa.Table
    reasons: Callable[[], pa.Table]
    basis: Basis
    notes: dict[str, Any]
    lacking: str | None  # why there are no proposals


class Desk:
    """For one graph and one run's proposals. It follows the ledger, whoever writes to it, and threads may share it."""

    def __init__(self, run: Run, given: Statements, learnt: Statements, names: Names, ledger: Ledger) -> None:
        self.run, self.given, self.learnt, self.names = run, given, learnt, names
        self._table, self._basis, self._ledger = run.table, run.basis, ledger
        self._lock = threading.RLock()
        self._seen: tuple[str, View] | None = None

    def view(self) -> View:
        with self._lock:
            revision = self._ledger.revision()
            if self._seen and self._seen[0] == revision:
                return self._seen[1]
            decisions = self._ledger.decisions()
            if self._seen and self._seen[1].index.listing.covers(decisions):
                edition, index = self._seen[1].edition, self._seen[1].index
            else:
                index = Index(Listing(self._table, self._basis, decisions, self.given), self.names)
                edition = f"{self.run.name}-{revision if index.listing.earlier else ''}"
            self._seen = revision, View(edition, index, Standing(index.listing, decisions), self.names)
            return self._seen[1]

    def find(self, typed: Sequence[str]) -> Claim:
        """The claim that three or five typed terms mean. A literal may be typed as it is shown, as a year is."""
        view = self.view()
        listing = view.standing.listing
        claim = Claim(*(f"_:{t[len(terms.BLANK_IRI) : -1]}" if t.startswith(terms.BLANK_IRI) else t for t in typed))
        if claim in listing.rows:
            return claim
        claim = Claim(*(self._resolved(text, place) for place, text in enumerate(typed)))
        if claim in listing.rows:
            return claim
        near = np.flatnonzero(view.index.matching(Filter(entity=claim.subject)))
        alike = [listing.claims[row] for row in near if _as_shown(listing.claims[row]) == _as_shown(claim)]
        return alike[0] if len(alike) == 1 else claim

    def decide(self, verdicts: dict[Claim, str], reviewer: str | None = None) -> tuple[int | None, list[Claim]]:
        """Record all or none. Returns the action, and the claims whose verdict has changed.

        To accept a qualifier of a proposed statement is to accept that too. To withdraw a statement is to withdraw
        its accepted qualifiers.
        """
        if not set(verdicts.values()) <= set(VERDICTS):
            raise KgstarError(f"A verdict is one of {', '.join(VERDICTS)}.")
        with self._lock:
            standing = self.view().standing
            before = {claim: made.verdict for claim, made in standing.decisions.items()}
            found = Occurrences(self.given, {claim.triple for claim in verdicts})
            after = before | verdicts
            for claim, verdict in list(after.items()):
                if claim.key and verdict == ACCEPTED and claim.triple in found.rows and not found.facts(claim.triple):
                    after |= self._implied(claim, verdicts, after, standing.listing)
            changed = [claim for claim in verdicts | after if after[claim] != before.get(claim, PENDING)]
            made = [self._decision(claim, after, standing, found) for claim in changed]
            return self._ledger.record(made, reviewer) if made else None, changed

    def undo(self, action: int | None = None) -> list[Claim]:
        return self._ledger.undo(action)

    def statement_of(self, claim: Claim, row: int, found: Occurrences) -> Target | None:
        """The given statement that a proposed qualifier is for."""
        facts = found.facts(claim.triple)
        number = self._table["statement"][row].as_py() if row < len(self._table) else None
        meant = [fact for fact in facts if number in (None, fact[0])]
        return target_of(meant[0]) if len(meant) == 1 else None

    def _resolved(self, text: str, place: int) -> str:
        return self.names.resolve(text, relation=place == 1, key=place == 3)

    def _implied(
        self, qualifier: Claim, verdicts: dict[Claim, str], after: dict[Claim, str], listing: Listing
    ) -> dict[Claim, str]:
        statement = qualifier.statement
        if qualifier not in verdicts:
            return {qualifier: PENDING} if verdicts.get(statement, ACCEPTED) != ACCEPTED else {}
        if after.get(statement) == REJECTED:
            raise KgstarError(f"Cannot accept {self._said(qualifier)}: its statement is rejected.")
        if statement not in listing.rows and statement not in verdicts:
            raise KgstarError(f"Cannot accept {self._said(qualifier)}: its statement is neither given nor proposed.")
        return {statement: ACCEPTED}

    def _decision(self, claim: Claim, after: dict[Claim, str], standing: Standing, found: Occurrences) -> Decision:
        listing, verdict = standing.listing, after[claim]
        row = listing.rows.get(claim, len(self._table))
        if row < len(self._table):
            # While a statement is undecided, its qualifier may have been rejected for the fault of either.
            settled = after.get(claim.statement) == ACCEPTED
            stated = float((listing.own if settled else listing.stated)[row])
            if claim.key and after.get(claim.statement) == REJECTED:
                stated = 0
            target = self.statement_of(claim, row, found) if claim.key else None
            made = Decision(claim, verdict, target, stated or None, self._basis.model, self._basis.missing_share)
        else:
            facts = found.facts(claim.triple) if claim.key else []
            unlisted = Decision(claim, verdict, target_of(facts[0]) if len(facts) == 1 else None)
            made = standing.decisions.get(claim, unlisted)._replace(verdict=verdict)
        if claim.key and verdict == ACCEPTED and made.target is None and len(found.facts(claim.triple)) > 1:
            raise KgstarError(f"Cannot accept {self._said(claim)}: nothing says which of several statements it is for.")
        return made

    def _said(self, claim: Claim) -> str:
        return terms.visible(" ".join(self.names.display(filter(None, claim))))


def _as_shown(claim: Claim) -> list[str]:
    return [terms.text_of(term) if term.startswith('"') else term for term in claim]
