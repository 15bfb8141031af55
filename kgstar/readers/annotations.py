"""From quads to statements: which annotations belong to which triple, and which belong together."""

import numpy as np

from kgstar.graph import columns, merging
from kgstar.graph.columns import Mask, Texts, any_in_group, firsts, groups_of, marked
from kgstar.graph.facts import Ids
from kgstar.graph.statements import NONE, Flag, Statements
from kgstar.graph.terms import MAX_NESTING, TOKEN, quoted
from kgstar.readers.quads import Quads
from kgstar.readers.reifiers import Form, Reifiers, find_reifiers
from kgstar.readers.source import Source

MAX_SHARED_PAIRS = 5_000_000  # the copies made when one reifier has many triples and many properties


def statements_of(quads: Quads, dialect: str, source: Source) -> Statements:
    quads, reifiers, others = find_reifiers(quads, source)
    terms, places = quads.terms, np.flatnonzero(others)
    rows, size, count = quads.rows[places], len(terms), len(reifiers.nodes)

    nodes = groups_of(np.concatenate([reifiers.nodes, rows[:, 0]]), np.concatenate([reifiers.quads[:, 3], rows[:, 3]]))
    triples_each = np.bincount(nodes[:count], minlength=len(nodes))[nodes[count:]]
    if triples_each.sum() - len(rows) > MAX_SHARED_PAIRS:
        raise source.fault(None, f"reifiers of several triples make over {MAX_SHARED_PAIRS:,} qualifiers, the limit")
    is_plain = triples_each == 0
    properties, owners = columns.join(nodes[count:], nodes[:count])
    plain, pairs = rows[is_plain], rows[properties, 1:3]

    is_blank = columns.starting(terms, "_:")[reifiers.nodes]
    described = marked(count, owners)
    as_object = marked(size, rows[:, 2], reifiers.quads[:, 2])[reifiers.nodes]
    referred_to = as_object | marked(size, reifiers.quads[:, 0])[reifiers.nodes]
    pinned = marked(size, plain[:, 0], quads.rows[:, 3], _inside_triples(terms, rows[:, 2], reifiers.quads[:, 2]))
    free = is_blank & ~pinned[reifiers.nodes] & (np.bincount(reifiers.nodes)[reifiers.nodes] == 1)
    fragment = free & (reifiers.forms == Form.STAR) & (dialect == "2021")
    # In RDF 1.2 an object can be a triple or a reifier, so there the difference is kept.
    is_quotation = referred_to & (fragment | (free & ~described & ((reifiers.forms == Form.CLASSIC) | ~as_object)))
    terms, new_ids, is_quotation = _as_quotations(terms, reifiers, is_quotation, source)
    nameless = (free & described & (is_quotation | ~referred_to)) | (reifiers.forms == Form.ENCODED)

    everything = columns.renumbered(np.concatenate([reifiers.quads, plain]), new_ids)
    order = np.argsort(np.concatenate([reifiers.places, places[is_plain]]), kind="stable")
    order = order[np.append(described | ~is_quotation, np.ones(len(plain), np.bool_))[order]]
    new_rows = np.zeros(len(everything), np.int64)
    new_rows[order] = np.arange(len(order))
    statements = Statements(
        terms,
        everything[order, :3],
        np.zeros(len(order) + 1, np.int64),
        np.empty((0, 2), np.int32),
        everything[order, 3],
        np.append(np.where(nameless, NONE, reifiers.nodes), np.full(len(plain), NONE)).astype(np.int32)[order],
        np.where(order >= count, Flag.ASSERTED.value, 0).astype(np.uint8),
        quads.prefixes,
    )
    statements = merging.with_pairs(statements, new_rows[owners], new_ids[pairs])
    fragment = np.append(fragment & nameless, np.zeros(len(plain), np.bool_))[order]
    return _merge_fragments(statements, fragment, source) if fragment.any() else statements


def _inside_triples(terms: Texts, *objects: Ids) -> Ids:
    """The blank nodes that occur within the quoted triples among these terms."""
    ids = np.flatnonzero(marked(len(terms), *objects) & columns.starting(terms, "<<"))
    inside = {
        token for term in columns.take(terms, ids).to_pylist() for token in TOKEN.findall(term) if token[0] == "_"
    }
    return np.flatnonzero(columns.among(terms, list(inside))) if inside else ids[:0]


def _as_quotations(terms: Texts, reifiers: Reifiers, wanted: Mask, source: Source) -> tuple[Texts, Ids, Mask]:
    """Put the triple itself in place of each wanted node, innermost first. One that contains itself stays a node."""
    new_ids = np.arange(len(terms), dtype=np.int32)
    waiting = np.flatnonzero(wanted)
    for depth in range(MAX_NESTING + 1):
        ready = ~marked(len(new_ids), reifiers.nodes[waiting])[reifiers.quads[waiting, :3]].any(axis=1)
        if not ready.any():
            break
        if depth == MAX_NESTING:
            raise source.fault(None, f"quoted triples are nested deeper than the limit of {MAX_NESTING}")
        triples = new_ids[reifiers.quads[waiting[ready], :3]]
        distinct = groups_of(*triples.T)
        parts = [columns.take(terms, ids).to_pylist() for ids in triples[firsts(distinct)].T]
        try:
            terms, (_, ids) = columns.intern(terms, columns.texts(list(map(quoted, *parts, strict=True))))
        except ValueError as error:
            raise source.fault(None, error) from error
        new_ids[reifiers.nodes[waiting[ready]]] = ids[distinct]
        waiting = waiting[~ready]
    return terms, new_ids, wanted & ~marked(len(wanted), waiting)


def _merge_fragments(statements: Statements, fragment: Mask, source: Source) -> Statements:
    """A triple's annotations are one statement, unless a block of several pairs shares a key with another block."""
    triples = merging.triples_of(statements)
    alone = np.where(fragment, NONE, np.arange(len(statements)))
    blocks = groups_of(triples, alone, columns.sets_of(statements.offsets, statements.pairs))
    owners = merging.owners_of(statements)
    counted = (fragment & marked(len(statements), firsts(blocks)))[owners]
    owners, keys = owners[counted], statements.pairs[counted, 0]
    once = firsts(groups_of(owners, keys))
    owners, shared = owners[once], groups_of(triples[owners[once]], keys[once])
    clashing = owners[(np.bincount(shared)[shared] > 1) & (np.diff(statements.offsets)[owners] > 1)]
    apart = any_in_group(triples, marked(len(statements), clashing))
    groups = groups_of(triples, np.where(fragment & ~apart, NONE, blocks))
    source.merged += len(firsts(blocks)) - len(firsts(groups))
    return merging.fuse(statements, groups)
