"""The nodes that stand for a triple, in each of the ways that RDF has to say so."""

import base64
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow.compute as pc

from kgstar.graph import columns
from kgstar.graph.columns import Mask, firsts, groups_of
from kgstar.graph.facts import Ids
from kgstar.graph.terms import OWL, RDF, canonical, parts_of
from kgstar.readers.quads import Quads
from kgstar.readers.source import Source

_CLASSIC = (
    ((f"<{RDF}subject>", f"<{RDF}predicate>", f"<{RDF}object>"), f"<{RDF}Statement>"),
    ((f"<{OWL}annotatedSource>", f"<{OWL}annotatedProperty>", f"<{OWL}annotatedTarget>"), f"<{OWL}Axiom>"),
)
_ENCODED = ("<urn:rdf4j:triple:", "<urn:rdf4j:tripleTerm:")


class Form(IntEnum):
    STAR = 0
    CLASSIC = 1
    ENCODED = 2


@dataclass(frozen=True)
class Reifiers:
    """Row i says that `nodes[i]` stands for `quads[i]`, first at quad `places[i]` of the source."""

    nodes: Ids
    quads: Ids
    forms: Ids
    places: Ids


def find_reifiers(quads: Quads, source: Source) -> tuple[Quads, Reifiers, Mask]:
    """The quads with the terms that this adds, their reifiers, and which quads say something else."""
    quads, decoded = _decoded(quads, source)
    rows, others = quads.rows, np.ones(len(quads.rows), np.bool_)
    found: list[tuple[Ids, Ids, Form]] = [(np.empty(0, np.int64), np.empty((0, 3), np.int32), Form.STAR)]
    used = set(columns.take(quads.terms, np.flatnonzero(columns.marked(len(quads.terms), rows[:, 1]))).to_pylist())
    for roles, kind in _CLASSIC:
        if used.issuperset(roles):
            found.append((*_classic(quads, roles, kind, others), Form.CLASSIC))

    is_triple = columns.starting(quads.terms, "<<")
    starred = np.flatnonzero((rows[:, 1] == quads.id_of(f"<{RDF}reifies>")) & is_triple[rows[:, 2]])
    others[starred] = False
    nested = decoded[rows[starred, 2]]
    inner = pc.binary_slice(columns.take(quads.terms, rows[starred[~nested], 2]).cast("large_binary"), 4, -4)
    flat = pc.split_pattern(inner.cast("large_string"), " ", max_splits=2).flatten()

    about = np.flatnonzero(is_triple[rows[:, 0]])
    about = about[firsts(groups_of(rows[about, 0], rows[about, 3]))]
    whole = columns.take(quads.terms, np.concatenate([rows[starred[nested], 2], rows[about, 0]])).to_pylist()
    terms, (_, flat_ids, ids) = columns.intern(
        quads.terms, flat, columns.texts([part for term in whole for part in parts_of(term)])
    )
    found.append((starred[~nested], flat_ids.reshape(-1, 3), Form.STAR))
    found.append((starred[nested], ids.reshape(-1, 3)[: nested.sum()], Form.STAR))
    found.append((about, ids.reshape(-1, 3)[nested.sum() :], Form.ENCODED))

    places = np.concatenate([some for some, _, _ in found])
    reified = np.column_stack([np.concatenate([triples for _, triples, _ in found]), rows[places, 3]])
    forms = np.concatenate([np.full(len(some), form, np.int8) for some, _, form in found])
    kept = firsts(groups_of(rows[places, 0], *reified.T))
    reifiers = Reifiers(rows[places[kept], 0], reified[kept], forms[kept], places[kept])
    return Quads(terms, rows, quads.prefixes), reifiers, others


def _classic(quads: Quads, roles: tuple[str, ...], kind: str, others: Mask) -> tuple[Ids, Ids]:
    """Where the nodes with one value for each role start, and their triples. Takes their quads out of `others`."""
    rows = quads.rows
    nodes = groups_of(rows[:, 0], rows[:, 3])
    triples = np.zeros((len(rows), 3), np.int32)
    whole = np.ones(len(rows), np.bool_)
    defining = (rows[:, 1] == quads.id_of(f"<{RDF}type>")) & (rows[:, 2] == quads.id_of(kind))
    for column, role in enumerate(roles):
        where = np.flatnonzero(rows[:, 1] == quads.id_of(role))
        defining[where] = True
        where = where[firsts(groups_of(nodes[where], rows[where, 2]))]
        whole &= np.bincount(nodes[where], minlength=len(rows)) == 1
        triples[nodes[where], column] = rows[where, 2]
    whole &= ~columns.starting(quads.terms, '"')[triples[:, 0]] & columns.matching(quads.terms, "^<[^<]")[triples[:, 1]]
    others &= ~(defining & whole[nodes])
    return firsts(nodes)[np.flatnonzero(whole)], triples[whole]


def _decoded(quads: Quads, source: Source) -> tuple[Quads, Mask]:
    """RDF4J's IRIs for quoted triples, as quoted triples; and the terms that may now have one as their subject."""
    ids = np.flatnonzero(columns.starting(quads.terms, _ENCODED[0][:-1]))
    new = []
    for term in columns.take(quads.terms, ids).to_pylist():
        try:
            if term.startswith(_ENCODED):
                term = canonical(base64.urlsafe_b64decode(term[:-1].split(":", 3)[3] + "==").decode())
        except ValueError as error:
            source.refuse_or_skip(None, f"{term[:80]} does not encode a triple: {error}")
        new.append(term)
    quads = quads.respelt(ids, new)
    if new and columns.starting(quads.terms, "<<")[quads.rows[:, 1]].any():
        raise source.fault(None, "an encoded triple is used as a predicate")
    return quads, columns.starting(quads.terms, "<<( <<")
