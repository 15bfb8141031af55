"""Proposals as statements, to write or query beside the given ones."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kgstar.graph import columns, terms
from kgstar.graph.facts import Ids, offsets_of
from kgstar.graph.merging import concatenate, owners_of, select, with_pairs
from kgstar.graph.names import Names
from kgstar.graph.statements import NONE, Flag, Statements
from kgstar.writers.rows import batches
from kgstar.writers.spelling import KGS, nested

CONFIDENCE = f"<{KGS}confidence>"
QUALIFIER_CONFIDENCE = f"<{KGS}qualifierConfidence>"
MODEL = f"<{KGS}model>"
STATEMENT = f"<{KGS}statement>"
TERM_COLUMNS = ("subject", "predicate", "object", "key", "value")

type Triple = tuple[str, str, str]
type Pair = tuple[str, str]


class Proposal(NamedTuple):
    triple: Triple
    pair: Pair | None
    statement: int | None
    confidence: float
    model: str | None


class Completion:
    """A graph and its proposals, in which all that a proposal refers to has a name."""

    def __init__(self, graph: Statements, table: pa.Table, *, for_files: bool, blanks: Iterable[str] = ()) -> None:
        """A blank node in another file is a new one, so `for_files` names `blanks` and those of the proposals."""
        self._table = table
        self._listed = {name: table[name].to_pylist() for name in (*TERM_COLUMNS, "statement", "confidence", "model")}
        rows = np.array(sorted({row for row in self._listed["statement"] if row is not None}), np.int64)
        self.graph, self._names = _with_names(graph, rows, f"<{KGS}statement:{{}}>" if for_files else "_:n{}")
        mentioned = (blanks, self._names.values(), *(self._listed[name] for name in TERM_COLUMNS))
        self._blanks = {term for column in mentioned for term in column if term and term[0] == "_"} if for_files else ()
        if self._blanks:
            ids = np.flatnonzero(columns.matching(self.graph.terms, "^(_:|<<.* _:)"))
            named = map(nested(self._named), columns.take(self.graph.terms, ids).to_pylist())
            self.graph = replace(self.graph, terms=columns.replaced(self.graph.terms, ids, columns.texts(list(named))))
        self._for_files = for_files

    def table(self, least: float, names: Names) -> dict[str, list[Any]]:
        """Every stored column, with terms and statements named as in the graph, and then the labels."""
        kept = [row for row, confidence in enumerate(self._listed["confidence"]) if confidence >= least]
        listed = {name: self._listed.get(name) or self._table[name].to_pylist() for name in self._table.column_names}
        table = {name: [column[row] for row in kept] for name, column in listed.items()}
        distinct = list({term for name in TERM_COLUMNS for term in table[name] if term})
        labels = dict(zip(distinct, names.display(distinct), strict=True))
        for name in TERM_COLUMNS:
            table[f"{name}_label"] = [labels.get(term) for term in table[name]]
            table[name] = [term and self._named(term) for term in table[name]]
        table["statement"] = [None if row is None else self._name(row) for row in table["statement"]]
        return table

    def statements(self, include: str, least: float = 0.0, assume: float | None = None) -> Statements:
        proposals = [proposal for proposal in self._proposals if proposal.confidence >= least]
        assumed = [] if assume is None else [proposal for proposal in proposals if proposal.confidence >= assume]
        new: dict[Triple, list[Pair]] = {proposal.triple: [] for proposal in assumed if not proposal.pair}
        for_known = []
        for proposal in assumed:
            if proposal.pair and proposal.triple in new:
                new[proposal.triple].append(proposal.pair)
            elif proposal.pair:
                for_known.append(proposal)
        guessed = {proposal.triple for proposal in self._proposals if not proposal.pair} if for_known else set()
        for_known = [proposal for proposal in for_known if proposal.triple not in guessed]

        if include == "graph":  # what is assumed keeps its confidence, so that it can still be told from a fact
            proposals = [proposal for proposal in assumed if proposal.triple in new] + for_known
        own = statements_of(self._row(proposal, new.get(proposal.triple)) for proposal in proposals)
        given = _with_qualifiers(self.graph, for_known, only=include == "proposals")
        return replace(concatenate([given, own]), prefixes=self.graph.prefixes | ({"kgs": KGS} if len(own) else {}))

    @cached_property
    def _proposals(self) -> list[Proposal]:
        named = ([term and self._named(term) for term in self._listed[name]] for name in TERM_COLUMNS)
        rest = (self._listed[name] for name in ("statement", "confidence", "model"))
        return [
            Proposal((subject, predicate, object_), (key, value) if key else None, *others)
            for subject, predicate, object_, key, value, *others in zip(*named, *rest, strict=True)
        ]

    def _row(self, proposal: Proposal, assumed: list[Pair] | None) -> tuple[Triple, list[Pair], bool]:
        digits = f"{proposal.confidence:.6f}"
        confidence = terms.typed(digits[:3] + digits[3:].rstrip("0"), "decimal")
        model = [(MODEL, terms.string(proposal.model))] if proposal.model else []
        if proposal.pair is None:
            return proposal.triple, [*(assumed or ()), (CONFIDENCE, confidence), *model], assumed is not None
        subject, pairs = terms.quoted(*proposal.triple), [(QUALIFIER_CONFIDENCE, confidence)]
        if proposal.statement is not None:
            pairs.append((STATEMENT, self._name(proposal.statement)))
            if not self._for_files:  # in one store, the qualifier can be about the statement itself
                subject = self._name(proposal.statement)
        return (subject, *proposal.pair), pairs, False

    def _name(self, row: int) -> str:
        return self._named(self._names[row])

    def _named(self, term: str) -> str:
        return f"{terms.BLANK_IRI}{term[2:]}>" if term in self._blanks else term


def _with_names(graph: Statements, rows: Ids, pattern: str) -> tuple[Statements, dict[int, str]]:
    """Name the rows that have no reifier after their content, so that the name outlives other changes."""
    names = {}
    for batch in batches(graph, order=rows):
        for number, subject, predicate, value, pairs, where, reifier, _ in batch.rows():
            content = "\n".join([subject, predicate, value, where, *sorted(map(" ".join, pairs))])
            names[number] = reifier or pattern.format(hashlib.sha256(content.encode()).hexdigest()[:20])
    if not names:
        return graph, names
    all_terms, (_, ids) = columns.intern(graph.terms, columns.texts(list(names.values())))
    reifiers = graph.reifiers.copy()
    reifiers[rows] = ids
    return replace(graph, terms=all_terms, reifiers=reifiers), names


def statements_of(rows: Iterable[tuple[Triple, Sequence[Pair], bool]]) -> Statements:
    listed = list(rows)
    all_terms, (triples, pairs) = columns.intern(
        columns.texts([term for triple, _, _ in listed for term in triple]),
        columns.texts([term for _, pairs, _ in listed for pair in pairs for term in pair]),
    )
    offsets = offsets_of(np.array([len(pairs) for _, pairs, _ in listed], np.int64)).astype(np.int64)
    flags = np.array([Flag.ASSERTED.value * asserted for _, _, asserted in listed], np.uint8)
    none = np.full(len(listed), NONE, np.int32)
    return Statements(all_terms, triples.reshape(-1, 3), offsets, pairs.reshape(-1, 2), none, none, flags, {})


def _with_qualifiers(graph: Statements, proposals: list[Proposal], *, only: bool) -> Statements:
    """The graph with these qualifiers added; or `only` the statements that gain one, with just what they gain."""
    if not proposals:
        return select(graph, np.zeros(len(graph), np.bool_)) if only else graph
    listed = [term for proposal in proposals for term in (*proposal.triple, *(proposal.pair or ()))]
    all_terms, (_, flat) = columns.intern(graph.terms, columns.texts(listed))
    ids = flat.reshape(-1, 5)
    triples = columns.groups_of(*np.concatenate([ids[:, :3], graph.triples]).T)
    which, owners = columns.join(triples[: len(ids)], triples[len(ids) :])
    meant = np.array([NONE if proposal.statement is None else proposal.statement for proposal in proposals])[which]
    kept = (meant == NONE) | (meant == owners)
    owners, pairs = owners[kept], ids[which[kept], 3:]
    graph = replace(graph, terms=all_terms)
    if only:
        return select(with_pairs(graph, owners, pairs), columns.marked(len(graph), owners))
    return with_pairs(graph, np.concatenate([owners_of(graph), owners]), np.concatenate([graph.pairs, pairs]))
