"""Building, joining and tidying `Statements`, so that equal content is stored alike."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kgstar.graph import columns
from kgstar.graph.columns import Mask, any_in_group, firsts, groups_of, renumbered
from kgstar.graph.facts import Ids, offsets_of
from kgstar.graph.statements import NONE, Flag, Statements
from kgstar.graph.terms import PROPOSAL_KEY, TOKEN


def owners_of(statements: Statements) -> Ids:
    """For each pair, the statement that it belongs to."""
    return np.repeat(np.arange(len(statements)), np.diff(statements.offsets))


def with_pairs(statements: Statements, owners: Ids, pairs: Ids) -> Statements:
    """The same statements with these pairs in place of their own, each pair once."""
    kept = firsts(groups_of(owners, *pairs.T))
    kept = kept[np.argsort(owners[kept], kind="stable")]
    offsets = offsets_of(np.bincount(owners[kept], minlength=len(statements)))
    return replace(statements, offsets=offsets.astype(np.int64), pairs=pairs[kept].astype(np.int32))


def select(statements: Statements, kept: Mask) -> Statements:
    if kept.all():
        return statements
    counts = np.diff(statements.offsets)
    return replace(
        statements,
        triples=statements.triples[kept],
        offsets=offsets_of(counts[kept]).astype(np.int64),
        pairs=statements.pairs[np.repeat(kept, counts)],
        graphs=statements.graphs[kept],
        reifiers=statements.reifiers[kept],
        flags=statements.flags[kept],
    )


def fuse(statements: Statements, groups: Ids) -> Statements:
    """Make each group one statement, with all the pairs and flags of its members."""
    leaders = firsts(groups)
    if len(leaders) == len(statements):
        return statements
    flags = np.zeros(len(leaders), np.uint8)
    np.bitwise_or.at(flags, groups, statements.flags)
    fused = replace(select(statements, columns.marked(len(statements), leaders)), flags=flags)
    if len(fused.pairs) == len(statements.pairs):
        return fused
    return with_pairs(fused, groups[owners_of(statements)], statements.pairs)


def having_key(statements: Statements, keys: Mask) -> Mask:
    return columns.marked(len(statements), owners_of(statements)[keys[statements.pairs[:, 0]]])


def is_plain(statements: Statements) -> Mask:
    plain: Mask = (np.diff(statements.offsets) == 0) & (statements.reifiers == NONE)
    return plain


def triples_of(statements: Statements) -> Ids:
    """Number the distinct triples. A triple in another graph is another one."""
    return groups_of(*statements.triples.T, statements.graphs)


def without_repeats(statements: Statements, apart: Mask | None = None) -> Statements:
    """Each statement once, and no plain triple that only asserts a statement, unless that is to stand `apart`."""
    triples = triples_of(statements)
    if len(firsts(triples)) == len(statements):
        return statements
    plain = is_plain(statements)
    asserted = any_in_group(triples, statements.flags & Flag.ASSERTED.value > 0)
    statements = replace(statements, flags=np.where(asserted, np.uint8(Flag.ASSERTED), statements.flags))
    kept = ~(plain & any_in_group(triples, ~plain if apart is None else ~plain & ~apart))
    statements = select(statements, kept)
    content = np.where(statements.reifiers == NONE, columns.sets_of(statements.offsets, statements.pairs), NONE)
    return fuse(statements, groups_of(triples[kept], statements.reifiers, content))


def concatenate(parts: Sequence[Statements]) -> Statements:
    """The rows of all parts over one dictionary. The first part to declare a prefix gives its meaning."""
    terms, new_ids = columns.intern(*(part.terms for part in parts))

    def column(name: str) -> np.typing.NDArray[np.int32]:
        return np.concatenate([renumbered(getattr(part, name), ids) for part, ids in zip(parts, new_ids, strict=True)])

    return Statements(
        terms,
        column("triples"),
        offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])).astype(np.int64),
        column("pairs"),
        column("graphs"),
        column("reifiers"),
        np.concatenate([part.flags for part in parts]),
        dict(sorted({name: iri for part in parts[::-1] for name, iri in part.prefixes.items()}.items())),
    )


def merge(sources: Sequence[Statements]) -> Statements:
    """The graph that several sources make together."""
    if len(sources) == 1:
        return sources[0]
    statements = _with_properties_of_reifiers(concatenate(sources))
    # A fact from one source must stay a fact beside another source's guess at it.
    proposed = having_key(statements, columns.starting(statements.terms, PROPOSAL_KEY))
    return compact(without_repeats(statements, apart=proposed))


def _with_properties_of_reifiers(statements: Statements) -> Statements:
    """One source may name a statement, and another give its qualifiers."""
    is_reifier = columns.marked(len(statements.terms), statements.reifiers)
    loose = np.flatnonzero(is_plain(statements) & is_reifier[statements.triples[:, 0]])
    if not len(loose):
        return statements
    nodes = groups_of(
        np.concatenate([statements.reifiers, statements.triples[loose, 0]]),
        np.concatenate([statements.graphs, statements.graphs[loose]]),
    )
    found, owners = columns.join(nodes[len(statements) :], nodes[: len(statements)])
    pairs = np.concatenate([statements.pairs, statements.triples[loose[found], 1:]])
    statements = with_pairs(statements, np.concatenate([owners_of(statements), owners]), pairs)
    return select(statements, ~columns.marked(len(statements), loose[found]))


def compact(statements: Statements) -> Statements:
    """Drop unused terms, and number the rest in order of first use."""
    names = ("triples", "pairs", "graphs", "reifiers")
    used = np.concatenate([getattr(statements, name).ravel() for name in names])
    first_use = np.full(len(statements.terms) + 1, len(used))  # the last place is that of NONE
    np.minimum.at(first_use, used, np.arange(len(used)))
    used = used[columns.marked(len(used) + 1, first_use[:-1])[:-1]]
    new_ids = np.full(len(statements.terms), NONE, np.int32)
    new_ids[used] = np.arange(len(used))
    changed = {name: renumbered(getattr(statements, name), new_ids) for name in names}
    return replace(statements, terms=columns.take(statements.terms, used), **changed)  # type: ignore[arg-type]


def with_stable_blanks(statements: Statements) -> Statements:
    """Label blank nodes by the content of their source and their place in it, whatever the parser called them."""
    ids = np.flatnonzero(columns.starting(statements.terms, "_:") | columns.starting(statements.terms, "<<"))
    ids = ids[columns.matching(columns.take(statements.terms, ids), "(^| )_:")]
    if not len(ids):
        return statements
    old = columns.take(statements.terms, ids).to_pylist()
    numbers: dict[str, int] = {}

    def labelled(stem: str) -> Statements:
        def label(token: str) -> str:
            return f"_:{stem}{numbers.setdefault(token, len(numbers))}" if token[0] == "_" else token

        new = [label(term) if term[0] == "_" else " ".join(map(label, TOKEN.findall(term))) for term in old]
        return replace(statements, terms=columns.replaced(statements.terms, ids, columns.texts(new)))

    return labelled(f"b{fingerprint(labelled('n'))[:12]}n")


def fingerprint(statements: Statements) -> str:
    lengths = columns.lengths(statements.terms)
    digest = hashlib.sha256(repr((len(lengths), len(statements))).encode())
    digest.update(columns.bytes_of(statements.terms))
    for column in (lengths, *(getattr(statements, name) for name in _CONTENT)):
        digest.update(np.ascontiguousarray(column).ravel().data)
    return digest.hexdigest()


_CONTENT = ("triples", "offsets", "pairs", "graphs", "reifiers", "flags")
