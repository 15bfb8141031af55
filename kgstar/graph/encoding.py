"""From everything that was given to what a model learns from."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

from kgstar.graph import columns, literals, vocabulary
from kgstar.graph.columns import Mask, Texts, firsts, groups_of
from kgstar.graph.facts import Facts, Ids, offsets_of
from kgstar.graph.literals import Scale
from kgstar.graph.statements import Flag, Statements
from kgstar.graph.terms import BLANK_IRI, canonical
from kgstar.graph.treatment import Treatment

# A relation with this many texts, of which under this share recur, holds identifiers: those that recur do so by chance.
MANY_TEXTS, RECURRING_SHARE = 50, 0.1


@dataclass(frozen=True)
class Encoding:
    """Dense ids for a graph. Entities and relations are terms in N-Triples syntax, as they would be proposed."""

    facts: Facts  # what is learnt from, each once
    rows: Ids  # for each fact, its row in `Statements`
    entities: list[str]
    relations: list[str]
    proposable_entities: Mask
    proposable_relations: Mask
    settled: Facts  # what else the graph asserts or vetoes
    closed: Ids  # (subject, relation) with "no value"
    closed_keys: Ids  # (subject, predicate, object, key) with "no value"
    scales: dict[str, Scale]  # by relation
    unlearnt: dict[str, int]  # statements, or qualifiers where the reason says so

    def ids_of(self, terms: Sequence[str], relations: Sequence[int]) -> Ids:
        """The entity for each term, as it stands under that relation; -1 if there is none."""
        pairs = zip(terms, relations, strict=True)
        return np.array([self._id_of(term, relation) for term, relation in pairs], np.int32)

    def relation_ids(self, terms: Sequence[str]) -> Ids:
        return np.array([self._relation_ids.get(term, -1) for term in terms], np.int32)

    @cached_property
    def _entity_ids(self) -> dict[str, int]:
        return {term: number for number, term in enumerate(self.entities)}

    @cached_property
    def _relation_ids(self) -> dict[str, int]:
        return {term: number for number, term in enumerate(self.relations)}

    def _id_of(self, term: str, relation: int) -> int:
        if not term.startswith('"') and term in self._entity_ids:
            return self._entity_ids[term]
        if term.startswith(BLANK_IRI):
            return self._entity_ids.get("_:" + term[len(BLANK_IRI) : -1], -1)
        try:
            term = canonical(term)
        except ValueError:
            return -1
        if value := literals.value_of(term):
            name = self.relations[relation] if relation >= 0 else ""
            if name in self.scales or value.kind in ("date", "boolean"):
                term = literals.learnt_as(value, name, self.scales.get(name, Scale()))
        return self._entity_ids.get(term, -1)


def encode(statements: Statements, opaque: Collection[str] = ()) -> Encoding:
    """`opaque` lists the keys, in N-Triples syntax, under which a statement does not imply its triple."""
    return encode_treated(Treatment(statements), opaque)


def encode_treated(slots: Treatment, opaque: Collection[str]) -> Encoding:
    statements, size = slots.statements, slots.size
    opaque_rows = slots.having(slots.under_any(opaque))
    vetoed = slots.deprecated | slots.doubted | opaque_rows
    sieve = _Sieve(slots)
    sieve.drop_statements("proposals", slots.proposed)
    sieve.drop_statements("deprecated", slots.deprecated)
    sieve.drop("no value", slots.no_value)
    sieve.drop("unknown value", slots.unknown_value)
    sieve.drop("nested quotation", slots.quoting)
    sieve.drop_statements("opaque", opaque_rows)
    sieve.drop_statements("low confidence", slots.doubted)
    sieve.drop_statements("only quoted", statements.flags == 0)
    sieve.drop("provenance", slots.provenance & slots.is_pair)
    sieve.drop("labels and descriptions", slots.under(vocabulary.FOR_DISPLAY) & slots.is_literal)
    added, values, is_text, scales = _learnt_values(slots, sieve.kept)
    sieve.drop("identifiers and one-off text", _one_off(slots, is_text & sieve.kept))
    learnt = sieve.kept

    terms, subjects = statements.terms, statements.triples[:, 0]
    entities, entity_ids = _dense(len(terms) + len(added), subjects[learnt[:size]], values[learnt])
    relations, relation_ids = _dense(len(terms), slots.relations[learnt])
    encoded = np.stack([entity_ids[subjects][slots.owners], relation_ids[slots.relations], entity_ids[values]], axis=1)
    known = encoded.min(axis=1) >= 0
    known &= known[slots.owners]
    facts, rows = _facts(slots, encoded, learnt)
    holds = vetoed | (statements.flags & np.where(slots.proposed, Flag.ASSERTED.value, 0xFF) > 0)
    unsaid = holds & columns.marked(size, slots.owners[known & ~learnt])
    closing = slots.no_value & ~(vetoed | slots.proposed)[slots.owners] & (encoded[:, :2] >= 0).all(axis=1)
    closing_keys = closing & slots.is_pair & known[slots.owners]
    given = entities < len(terms)
    entity_terms = pa.concat_arrays(
        [columns.take(terms, entities[given]), columns.take(added, entities[~given] - len(terms))]
    )
    proposable = ~columns.ending(entity_terms, literals.RANGE)
    worth_asking = learnt & ~slots.provenance & np.append(proposable, False)[encoded[:, 2]]
    return Encoding(
        facts=facts,
        rows=rows,
        entities=entity_terms.to_pylist(),
        relations=columns.take(terms, relations).to_pylist(),
        proposable_entities=proposable,
        proposable_relations=columns.marked(len(relations), encoded[worth_asking, 1]),
        settled=_facts(slots, encoded, known & unsaid[slots.owners])[0],
        closed=encoded[closing & ~slots.is_pair, :2],
        closed_keys=np.column_stack([encoded[slots.owners[closing_keys]], encoded[closing_keys, 1]]),
        scales=scales,
        unlearnt=dict(sieve.reasons),
    )


class _Sieve:
    """The slots still learnt from. What is dropped counts once, under the first reason that applies."""

    def __init__(self, slots: Treatment) -> None:
        self._slots = slots
        self.kept = slots.counted & slots.counted[slots.owners]
        self.reasons: Counter[str] = Counter()

    def drop_statements(self, reason: str, rows: Mask) -> None:
        if count := int((rows & self.kept[: len(rows)]).sum()):
            self.reasons[reason] += count
            self.kept &= ~rows[self._slots.owners]

    def drop(self, reason: str, slots: Mask) -> None:
        self.drop_statements(reason, slots[: self._slots.size])
        if count := int((slots & self.kept).sum()):
            self.reasons[f"{reason} (qualifiers)"] += count
            self.kept &= ~slots


def _learnt_values(slots: Treatment, kept: Mask) -> tuple[Texts, Ids, Mask, dict[str, Scale]]:
    """Put years and ranges in place of dates and numbers.

    Returns the terms that this adds, the value of each slot, which slots hold text, and the scales.
    """
    terms = slots.statements.terms
    if not slots.is_literal.any():
        return terms[:0], slots.values, slots.is_literal, {}
    measured = np.flatnonzero(slots.with_value(slots.is_literal, literals.MEASURED))
    groups = groups_of(slots.relations[measured], slots.values[measured])
    uses = np.bincount(groups[kept[measured]], minlength=len(measured))
    examples = measured[firsts(groups)]
    order = np.argsort(slots.relations[examples], kind="stable")
    relations, starts = np.unique(slots.relations[examples[order]], return_index=True)
    scales, spelt = {}, dict[str, int]()
    spelling = np.full(len(examples), -1)
    for relation, (start, stop) in zip(
        columns.take(terms, relations).to_pylist(), pairwise([*starts, len(order)]), strict=True
    ):
        members = order[start:stop]
        read = list(map(literals.value_of, columns.take(terms, slots.values[examples[members]]).to_pylist()))
        members = members[[value is not None for value in read]]
        values = [value for value in read if value]
        scale = scales[relation] = literals.scale_of(values, uses[members])
        places = {
            value: spelt.setdefault(literals.learnt_as(value, relation, scale), len(spelt))
            for value in dict.fromkeys(values)
        }
        spelling[members] = [places[value] for value in values]
    # A year may already be a term. Only literals can be, so the rest need no hashing.
    given = np.flatnonzero(columns.marked(len(terms), slots.values[measured]))
    known, (_, found) = columns.intern(columns.take(terms, given), columns.texts(spelt))
    added = known[len(given) :]
    spelt_ids = np.append(given, len(terms) + np.arange(len(added)))[found]
    understood = spelling[groups] >= 0
    new_values = slots.values.copy()
    new_values[measured[understood]] = spelt_ids[spelling[groups[understood]]]
    return added, new_values, slots.is_literal & ~columns.marked(len(new_values), measured[understood]), scales


def _one_off(slots: Treatment, texts: Mask) -> Mask:
    """A text recurs if it stands under one relation in statements about two subjects, or two triples if a value."""
    where = np.flatnonzero(texts)
    relations, triples = slots.relations[where], slots.statements.triples[slots.owners[where]]
    groups = groups_of(relations, slots.values[where])
    recurs = np.bincount(groups[firsts(groups_of(groups, *triples.T))])[groups] > 1
    uses, recurring = np.bincount(relations)[relations], np.bincount(relations, recurs)[relations]
    identifiers = (uses >= MANY_TEXTS) & (recurring < RECURRING_SHARE * uses)
    return columns.marked(len(texts), where[~recurs | identifiers])


def _dense(size: int, *used: Ids) -> tuple[Ids, Ids]:
    """The terms that are used, and for every term its place among them or -1."""
    mask = columns.marked(size, *used)
    return np.flatnonzero(mask), np.where(mask, np.cumsum(mask) - 1, -1).astype(np.int32)


def _facts(slots: Treatment, encoded: Ids, kept: Mask) -> tuple[Facts, Ids]:
    """The distinct facts that these slots make, and their rows."""
    rows = np.flatnonzero(kept[: slots.size])
    where = np.flatnonzero(kept & slots.is_pair)
    where = where[firsts(groups_of(slots.owners[where], encoded[where, 1], encoded[where, 2]))]
    where = where[np.lexsort((encoded[where, 2], encoded[where, 1], slots.owners[where]))]
    counts = np.bincount(slots.owners[where], minlength=slots.size)[rows]
    facts = Facts(encoded[rows], offsets_of(counts), encoded[where, 1:])
    distinct = firsts(groups_of(*facts.triples.T, columns.sets_of(facts.offsets, facts.pairs)))
    return facts.take(distinct), rows[distinct]
