"""The whole job on the real graph: search, judge, calibrate, and keep what the graph allows."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np

from kgstar.budget import Budget
from kgstar.completion.calibration import Calibration
from kgstar.completion.constraints import Axioms, unvetoed
from kgstar.completion.finders import DETAILS, KINDS, LEAST_LOGIT, QUALIFIERS, STATEMENTS, Finder, best_of_each
from kgstar.completion.gaps import Gaps, bare, open_ends, open_keys
from kgstar.completion.proposals import Rows
from kgstar.completion.reasons import Reason, Words, reasons_for
from kgstar.completion.rehearsal import FEWEST_FACTS
from kgstar.completion.search import (
    Described,
    claim_hashes,
    describe_claims,
    relations_of,
    screened,
)
from kgstar.completion.shortlist import Knowledge
from kgstar.errors import KgstarError
from kgstar.graph.columns import Mask, firsts, groups_of, sets_of, take
from kgstar.graph.encoding import Encoding
from kgstar.graph.facts import Facts, Ids
from kgstar.graph.hashes import hashed
from kgstar.graph.names import Names
from kgstar.graph.questions import VALUE, claims, end_questions, first_value_questions
from kgstar.graph.statements import Statements
from kgstar.progress import Report, task

UNREHEARSED = 0.1
SINGLE_VALUED, STRONG = 0.95, 0.8  # a second value where this share of subjects have one needs this confidence
RARE = 2  # a rehearsal says little of a relation with n uses, so its claims stay under n / (n + RARE)
JUDGED_AT_A_TIME = 1 << 15
TIMES, WORDING = {STATEMENTS: 5, QUALIFIERS: 2, DETAILS: 1}, 1.5  # how a time budget is split, in this order


@dataclass(frozen=True)
class Scope:
    subjects: Collection[int]
    predicates: Collection[int]
    top: int | None
    min_confidence: float

    def covers(self, subjects: Ids | None, predicates: Ids) -> Mask:
        inside = np.isin(predicates, list(self.predicates)) | (not self.predicates)
        return inside & np.isin(subjects, list(self.subjects)) if self.subjects and subjects is not None else inside


@dataclass(frozen=True)
class Judged:
    kind: str
    claims: Facts
    confidences: np.ndarray
    described: Described

    def take(self, rows: Ids) -> Judged:
        seen = self.described
        described = Described(seen.features[rows], seen.witnesses[rows], seen.possible[rows])
        return Judged(self.kind, self.claims.take(rows), self.confidences[rows], described)

    @classmethod
    def joined(cls, parts: list[Judged]) -> Judged:
        columns = [(part.confidences, *vars(part.described).values()) for part in parts]
        confidences, *described = (np.concatenate(column) for column in zip(*columns, strict=True))
        return cls(parts[0].kind, reduce(add, (part.claims for part in parts)), confidences, Described(*described))


class Completer:
    def __init__(
        self,
        knowledge: Knowledge,
        finders: dict[str, Finder],
        encoding: Encoding,
        names: Names,
        missing_share: float,
        budget: Budget,
    ) -> None:
        self._knowledge, self.finders, self._encoding = knowledge, finders, encoding
        self._names, self._missing_share, self._budget = names, missing_share, budget
        self.calibrations = {
            kind: Calibration.of(finder.logits, finder.hits, None if kind == DETAILS else missing_share)
            for kind, finder in finders.items()
        }

    def proposals(self, scope: Scope, statements: Statements) -> Rows:
        """Rows for the table of proposals, best first. Each has an "origin", from which its `reasons` are made."""
        knowledge, found = self._knowledge, []
        if new := self._find(STATEMENTS, self._open_ends(scope), scope):
            axioms = Axioms(statements)
            new = new.take(
                np.flatnonzero([axioms.admit(*self._terms(triple)) for triple in new.claims.triples])[: scope.top]
            )
            found.append(new)
        if knowledge.embedding.answers_values and len(knowledge.facts.pairs):
            known = knowledge.facts.take(np.flatnonzero(scope.covers(*knowledge.facts.triples[:, :2].T)))
            if more := self._find(QUALIFIERS, open_keys(knowledge, known), scope):
                found.append(more)
            if new and (details := self._find(DETAILS, open_keys(knowledge, new.claims), scope, of=new)):
                found.append(details)
        confidences = np.sort(np.concatenate([[], *(part.confidences for part in found)]))[::-1][: scope.top]
        parts = [part.take(np.flatnonzero(part.confidences >= confidences[-1])) for part in found if len(confidences)]
        rows = [row for part in parts if len(part.claims) for row in self._rows(part, statements)]
        return sorted(rows, key=lambda row: -row["confidence"])[: scope.top]

    def reasons(self, rows: Rows) -> list[list[Reason]]:
        origins = [row["origin"] for row in rows]
        worded = {
            kind: iter(self._reasons(part.take(np.array([place for own, place in origins if own is part]))))
            for kind, part in {part.kind: part for part, _ in origins}.items()
        }
        return [next(worded[part.kind]) for part, _ in origins]

    def explain(self, triple: list[int], pair: tuple[int, int] | None) -> tuple[float, list[Reason]]:
        """The confidence of one claim, found by the search or not, and its reasons."""
        facts, statement = self._knowledge.facts, bare(np.array([triple]))
        rows = np.flatnonzero(facts.triples[:, 0] == triple[0])
        known = facts.take(rows[(facts.triples[rows] == triple).all(1)])
        kind, claim = STATEMENTS, statement
        if pair:
            kind, claim = (QUALIFIERS, known) if len(known) else (DETAILS, statement)
            claim = claim.with_first(np.tile(pair, (len(claim), 1)))
        if not unvetoed(self._encoding, claim).all():
            raise KgstarError("That is never proposed: the graph has it or vetoes it, or it is provenance or a number.")
        part = self._judge(kind, claim)
        part = part.take(np.array([part.confidences.argmax()]))
        both = self._judge(STATEMENTS, statement).confidences[0].round(4) if kind == DETAILS else 1
        return round(float(part.confidences[0] * both), 4), self._reasons(part)[0]

    @cached_property
    def rehearsed(self) -> dict[str, np.ndarray]:
        """For statements and for qualifiers, the confidence that each claim of the rehearsal would have been given."""
        return {
            kind: self._capped(kind, self.calibrations[kind](finder.logits), finder.relations)
            for kind, finder in self.finders.items()
            if kind != DETAILS
        }

    def cautions(self) -> list[str]:
        facts = self._knowledge.facts
        if len(facts) < FEWEST_FACTS:
            causes = [f"{len(facts)} statements are too few to rehearse on, so kgstar cannot tell what is missing"]
        else:
            kinds = [STATEMENTS, QUALIFIERS][: 1 + bool(len(facts.pairs) and self._knowledge.embedding.answers_values)]
            lacking = " and ".join(kind for kind in kinds if kind not in self.finders)
            causes = [f"The rehearsal found too few hidden {lacking} to tell which are missing"] * bool(lacking)
        return [f"{cause}. Guesses stay under {UNREHEARSED}; --min-confidence 0 shows them." for cause in causes]

    def _judge(self, kind: str, found: Facts) -> Judged:
        """A kind too little rehearsed gets the embedding's belief, times the chance that any answer is missing."""
        described = describe_claims(self._knowledge, found)
        if finder := self.finders.get(kind):
            confidences = self.calibrations[kind](finder.verdicts(described.features)) * described.possible
        else:
            confidences = min(self._missing_share, UNREHEARSED) * described.embedding_share.astype(np.float64)
        return Judged(kind, found, self._capped(kind, confidences, relations_of(found)), described)

    def _capped(self, kind: str, confidences: np.ndarray, relations: Ids) -> np.ndarray:
        uses = self._uses[kind != STATEMENTS][relations]
        return np.asarray(np.minimum(confidences, uses / (uses + RARE)))

    @cached_property
    def _uses(self) -> list[Ids]:
        """Of each relation as a predicate, and as a key."""
        facts = self._knowledge.facts
        return [
            np.bincount(ids, minlength=self._knowledge.relations) for ids in (facts.triples[:, 1], facts.pairs[:, 0])
        ]

    def _reasons(self, part: Judged) -> list[list[Reason]]:
        words = Words(self._encoding, self._knowledge.links, self._names)
        return reasons_for(part.described, relations_of(part.claims), self.finders.get(part.kind), words)

    def _open_ends(self, scope: Scope) -> Gaps:
        gaps = open_ends(self._knowledge, np.array(scope.subjects) if scope.subjects else None)
        backward, predicates = np.divmod(gaps.roles, gaps.relations)
        wanted = scope.covers(gaps.owners, predicates) & self._encoding.proposable_relations[predicates]
        return gaps.take(np.flatnonzero(wanted & ((backward == 0) | (not scope.subjects))))

    def _likely(self, kind: str, gaps: Gaps, scope: Scope, report: Report) -> Judged | None:
        """Screen the most promising questions first, and judge the likeliest claims first, while there is time."""
        finder, budget, least = self.finders.get(kind), self._budget, LEAST_LOGIT / 2
        if finder:
            least = finder.least_for(self.calibrations[kind](finder.logits) >= scope.min_confidence)
            gaps = finder.promising(gaps, least)
        later = sum(TIMES[other] for other in KINDS[KINDS.index(kind) + 1 :] if other in self.finders) + WORDING
        screening, judging = (budget.deadline(part * TIMES[kind] / (TIMES[kind] + later)) for part in (0.7, 1))

        def going_on(done: float) -> bool:
            report(done)
            return not budget.overdue(screening)

        found, _ = screened(self._knowledge, gaps, finder.screen if finder else None, least, going_on).claims()
        rows, parts = np.flatnonzero(unvetoed(self._encoding, found))[: scope.top and 1000 + 10 * scope.top], []
        for start in range(0, len(rows), JUDGED_AT_A_TIME):
            if start and budget.overdue(judging):
                break
            part = self._judge(kind, found.take(rows[start : start + JUDGED_AT_A_TIME]))
            parts.append(part.take(np.flatnonzero(part.confidences.round(4) >= scope.min_confidence)))
        return Judged.joined(parts) if any(len(part.claims) for part in parts) else None

    def _find(self, kind: str, gaps: Gaps, scope: Scope, of: Judged | None = None) -> Judged | None:
        """Claims that reach the least confidence, best first. A qualifier `of` a proposal needs both to be true."""
        if not len(gaps) or (kind not in self.finders and scope.min_confidence > UNREHEARSED):
            return None
        with task(f"Searching for {kind}") as report:
            if not (part := self._likely(kind, gaps, scope, report)):
                return None
        found = part.claims
        if of:
            hashes = claim_hashes(of.claims)
            order = np.argsort(hashes)
            part.confidences[:] *= of.confidences[order[np.searchsorted(hashes[order], hashed(*found.triples.T))]]
        part = part.take(best_of_each(claim_hashes(found), part.confidences))
        part.confidences[:] = part.confidences.round(4)
        enough = (part.confidences >= scope.min_confidence) & (part.confidences > 0)
        kept = np.flatnonzero(enough & ((part.confidences >= STRONG) | ~self._second_values(part.claims)))
        return part.take(kept) if len(kept) else None

    def _second_values(self, found: Facts) -> Mask:
        """Claims that would add a value where there is one, under a relation that nearly always has just one."""
        knowledge, facts, relations = self._knowledge, self._knowledge.facts, self._knowledge.relations
        if len(found.pairs):
            questions, groups, roles = (
                first_value_questions(found, relations),
                groups_of(facts.owners, facts.pairs[:, 0]),
                VALUE * relations + facts.pairs[:, 0],
            )
        else:
            triples = facts.triples[firsts(groups_of(*facts.triples.T))]
            questions, groups, roles = (
                end_questions(found, relations).take(np.arange(len(found))),
                groups_of(*triples[:, :2].T),
                triples[:, 1],
            )
        roles, sizes = roles[firsts(groups)], np.bincount(groups)
        single = np.bincount(roles, sizes == 1, 3 * relations) / (np.bincount(roles, minlength=3 * relations) + 1)
        return (single[questions.roles] >= SINGLE_VALUED) & (
            knowledge.stated.under(claims(questions, relations)).counts > 0
        )

    def _terms(self, ids: Ids) -> list[str]:
        tables = self._encoding.entities, self._encoding.relations
        return [tables[place % 2][term] for place, term in enumerate(ids.tolist())]

    def _rows(self, part: Judged, given: Statements) -> Rows:
        ids = (
            part.claims.triples
            if part.kind == STATEMENTS
            else np.hstack([part.claims.triples, part.claims.first_pairs])
        )
        rows = [
            dict(zip(("subject", "predicate", "object", "key", "value"), self._terms(claim), strict=False))
            | {"statement": None, "confidence": confidence, "origin": (part, place)}
            for place, (claim, confidence) in enumerate(zip(ids, part.confidences.tolist(), strict=True))
        ]
        if part.kind == QUALIFIERS:
            statements, triples = self._statements_of(part.claims), groups_of(*given.triples.T)
            objects = take(given.terms, given.triples[statements, 2]).to_pylist()  # a date as given, not as its year
            several = np.bincount(triples)[triples[statements]] > 1
            for row, object_, statement, shared in zip(rows, objects, statements.tolist(), several, strict=True):
                row |= {"object": object_, "statement": statement if shared else None}
        return rows

    def _statements_of(self, found: Facts) -> Ids:
        """The row in `Statements` that each proposed qualifier is for."""
        facts, relations = self._encoding.facts, self._knowledge.relations
        # A long context was cut, so each fact is cut the same way before comparing.
        blank = np.full((len(facts), 2), -1)
        asked = first_value_questions(facts.with_first(blank), relations).rows
        contexts = Facts(facts.triples, asked.offsets, asked.pairs) + found
        later = np.ones(len(contexts.pairs), np.bool_)
        later[contexts.offsets[:-1]] = False
        contexts = contexts.keep_pairs(later)
        groups = groups_of(*contexts.triples.T, sets_of(contexts.offsets, contexts.pairs))
        return self._encoding.rows[firsts(groups)[groups[len(facts) :]]]
