"""What the accepted proposals add to the given graph."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from urllib.parse import quote

import numpy as np

from kgstar.graph import columns, terms
from kgstar.graph.facts import Ids
from kgstar.graph.merging import concatenate, owners_of, select, with_pairs
from kgstar.graph.statements import NONE, Flag, Statements
from kgstar.graph.terms import PROPOSAL_KEY, PROV
from kgstar.review.ledger import ACCEPTED, Claim, Decision, Decisions, Pair, Target, Triple
from kgstar.writers.proposals import statements_of
from kgstar.writers.rows import Row, batches
from kgstar.writers.spelling import KGS


class Occurrences:
    """The statements that a graph has of some triples."""

    def __init__(self, graph: Statements, triples: Collection[Triple]) -> None:
        self._flags = graph.flags
        self.rows: dict[Triple, list[Row]] = {triple: [] for triple in triples}
        if triples:
            wanted = columns.among(graph.terms, list({term for triple in triples for term in triple}))
            for batch in batches(graph, order=np.flatnonzero(wanted[graph.triples].all(1))):
                for row in batch.rows():
                    self.rows.get(row[1:4], []).append(row)

    def given(self, triple: Triple) -> list[Row]:
        """All but the proposals that were ingested."""
        return [row for row in self.rows[triple] if not any(key.startswith(PROPOSAL_KEY) for key, _ in row[4])]

    def facts(self, triple: Triple) -> list[Row]:
        """Those of them that are no mere claim."""
        return [row for row in self.given(triple) if self._flags[row[0]]]


def target_of(row: Row) -> Target:
    return Target(reifier=row[6], graph=row[5], pairs=list(row[4]))


def _meant(rows: list[Row], target: Target | None) -> Row | None:
    """The statement that has become of the target, which a later ingest may have edited or given siblings."""
    if target is None:
        return rows[0] if len(rows) == 1 else None
    likeness = {
        (bool(row[6]) and row[6] == target.reifier, len(set(row[4]) & set(target.pairs)), row[5] == target.graph,
         -len(row[4]), -row[0]): row
        for row in rows
    }  # fmt: skip
    best = max(likeness, default=None)
    if best is None or (target.pairs and not any(best[:2])) or sum(other[:4] == best[:4] for other in likeness) > 1:
        return None
    return likeness[best]


class Additions:
    """New statements, and qualifiers for given ones. What the graph has since gained is not added again."""

    def __init__(self, graph: Statements, decisions: Decisions) -> None:
        self._graph, self._decisions = graph, decisions
        accepted = [
            decisions[claim] for claim in sorted(c for c, made in decisions.items() if made.verdict == ACCEPTED)
        ]
        self.found = Occurrences(graph, {made.claim.triple for made in accepted})
        self.new: dict[Triple, list[Claim]] = {}  # each with its accepted qualifiers
        self.gains: list[tuple[Row, Claim]] = []
        self.adrift: list[Claim] = []  # about a statement or a blank node that the graph no longer has
        gone = _blanks(made.claim for made in accepted)
        if gone:
            gone -= set(columns.where(graph.terms, columns.among(graph.terms, list(gone))).to_pylist())
        for claim, _, target, *_ in accepted:
            facts = self.found.facts(claim.triple)
            if not gone.isdisjoint(claim):
                self.adrift.append(claim)
            elif not claim.key:
                self.new |= {} if facts else {claim.triple: []}
            elif claim.triple in self.new:
                self.new[claim.triple].append(claim)
            elif any(claim[3:] in row[4] for row in facts):
                continue
            elif row := _meant(facts, target):
                self.gains.append((row, claim))
            else:
                self.adrift.append(claim)

    def __bool__(self) -> bool:
        return bool(self.new or self.gains)

    @property
    def blanks(self) -> set[str]:
        return _blanks([*self.new, *self._qualifiers, *([row[6]] for row, _ in self.gains)])

    def with_graph(self, *, provenance: bool) -> Statements:
        """Every given statement keeps its row, and the new ones follow in the order of `new`."""
        if not self:
            return self._graph
        graph, owners, pairs = self._joined(provenance)
        flags = graph.flags.copy()
        quoted = np.array([row[0] for triple in self.new for row in self.found.rows[triple]], np.int64)
        flags[quoted[graph.graphs[quoted] == NONE]] = Flag.ASSERTED
        graph = replace(graph, flags=flags)
        return with_pairs(graph, np.concatenate([owners_of(graph), owners]), np.concatenate([graph.pairs, pairs]))

    def alone(self) -> Statements:
        """With a given statement only to carry what it gains."""
        graph, owners, pairs = self._joined(provenance=True)
        given, first = len(self._graph), len(self._graph.pairs)
        graph = with_pairs(
            graph, np.concatenate([owners, owners_of(graph)[first:]]), np.concatenate([pairs, graph.pairs[first:]])
        )
        return select(graph, columns.marked(len(graph), owners, np.arange(given, len(graph))))

    @property
    def _qualifiers(self) -> list[Claim]:
        return [*(claim for claims in self.new.values() for claim in claims), *(claim for _, claim in self.gains)]

    def _joined(self, provenance: bool) -> tuple[Statements, Ids, Ids]:
        def origin(claim: Claim) -> list[Pair]:
            return _provenance(self._decisions[claim]) if provenance else []

        rows = [
            (triple, [*(claim[3:] for claim in claims), *origin(Claim(*triple))], True)
            for triple, claims in self.new.items()
        ]
        if provenance:
            rows += [((terms.quoted(*claim.triple), *claim[3:]), origin(claim), False) for claim in self._qualifiers]
        graph = concatenate([self._graph, statements_of(rows)])
        all_terms, (_, ids) = columns.intern(
            graph.terms, columns.texts(t for _, claim in self.gains for t in claim[3:])
        )
        prefixes = ({"kgs": KGS, "prov": PROV} if provenance else {}) | self._graph.prefixes
        owners = np.array([row[0] for row, _ in self.gains], np.int64)
        return replace(graph, terms=all_terms, prefixes=prefixes), owners, ids.reshape(-1, 2)


def _blanks(rows: Iterable[Iterable[str]]) -> set[str]:
    return {term for row in rows for term in row if term.startswith("_:")}


def _provenance(made: Decision) -> list[Pair]:
    """Only `prov:` keys: a `kgs:` key would mark the statement as a proposal, which is never learnt from."""
    pairs = [("wasGeneratedBy", f"<{KGS}review>"), ("generatedAtTime", terms.typed(made.decided, "dateTime"))]
    for key, kind, name in (("wasInfluencedBy", "model", made.model), ("wasAttributedTo", "reviewer", made.reviewer)):
        if name:
            pairs.append((key, f"<{KGS}{kind}:{quote(name, safe='')}>"))
    return [(f"<{PROV}{key}>", value) for key, value in pairs]
