"""Wikibase's RDF: one statement for each statement node, as its JSON would give."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from kgstar.graph import columns, merging, vocabulary
from kgstar.graph.columns import Mask, firsts, groups_of, marked
from kgstar.graph.facts import Ids
from kgstar.graph.statements import Statements
from kgstar.graph.terms import OWL, RDF, SKOS, WIKIBASE, mended_iri
from kgstar.readers import wikibase_values as values
from kgstar.readers.quads import Quads
from kgstar.readers.source import Source

LINK = r"/prop/P\d+>$"
VALUE = r"/prop/statement/P\d+>$"
DIRECT = r"/prop/direct/P\d+>$"
TYPE = f"^<{RDF}type>$"
_ONTOLOGY = r"^<http://wikiba\.se/ontology[^#]*#"
_NAMES = "^(" + "|".join([vocabulary.LABEL, vocabulary.ALIAS, vocabulary.DESCRIPTION]) + ")$"
_REPEATS = rf"^<({SKOS}prefLabel|http://schema\.org/(name|version|dateModified))>$"
_FULL_VALUE = r"/prop/([a-z]+/value(-normalized)?|direct-normalized)/P\d+>$"
_BOOKKEEPING = "triples of sitelinks, full values and page data"
_PLAINLY_VALID = r"^<https?://[\w.-]+(/([\w.~!$&'()*+,;=:@/-]|%[0-9A-Fa-f]{2})*)?(#[\w-]*)?>$"


def is_dump(head: bytes) -> bool:
    """Whether text comes from Wikibase itself, and so needs a forgiving parser."""
    if b"wikiba.se/ontology" not in head[: 1 << 16]:
        return False
    return bool(re.search(rb"(?:ps:|/prop/statement/)P\d|(?:wikibase:|ontology#)(?:Item|Property|Dump)\b", head))


def is_wikibase(quads: Quads) -> bool:
    return bool(quads.under(VALUE).any() or (quads.under(LINK).any() and quads.under(_ONTOLOGY + "rank>").any()))


def mended(quads: Quads, source: Source) -> Quads:
    """Make valid what the forgiving parser let through, so that strict stores can load it again."""
    terms = quads.terms
    ids = np.flatnonzero(~columns.matching(terms, f'{_PLAINLY_VALID}|^(_:|<<)|^".*("|>|"@[a-z]{{2,3}})$'))
    new = []
    for term in columns.take(terms, ids).to_pylist():
        text, _, language = term.rpartition('"@')
        if term[0] == '"' and "--" not in language:
            term = f'{text}"@{values.language_tag(language)}'
        elif term[0] != '"':
            if not (term[0] == "<" and term[-1] == ">") or " <" in term:
                raise source.fault(None, f"an IRI holds a space, near {term}")
            term = mended_iri(term[1:-1])
        new.append(term)
    quads = quads.respelt(ids, new)
    if (broken := columns.starting(quads.terms, '"') & marked(len(quads.terms), quads.rows[:, [0, 1, 3]])).any():
        raise source.fault(None, f"{columns.where(quads.terms, broken)[0]} is not an IRI")
    return quads


def without_details(quads: Quads, source: Source) -> Quads:
    """Leave out the quads that say nothing new, or say it in another language. Each is judged on its own."""
    of_entity = quads.holds(0, vocabulary.WIKIBASE_ENTITY)
    wanted = "|".join(
        re.escape(values.language_tag(code)) for code in values.wanted_languages(source.options.languages)
    )
    foreign = of_entity & quads.under(_NAMES) & quads.holds(2, '"@[a-z0-9-]+$') & ~quads.holds(2, f'"@({wanted})$')
    foreign &= ~quads.holds(0, r"/entity/L\d+(-F\d+)?>$")  # a lexeme has one language, whichever that is
    details = quads.under(_FULL_VALUE) | (of_entity & quads.under(_REPEATS))
    details |= quads.under(_ONTOLOGY) & ~quads.under(_ONTOLOGY + "rank>")
    details |= quads.holds(2, _ONTOLOGY + "BestRank>") | (quads.under(TYPE) & quads.holds(2, _ONTOLOGY))
    source.left_out.update({values.OTHER_LANGUAGES: int(foreign.sum()), _BOOKKEEPING: int(details.sum())})
    return quads.select(~foreign & ~details)


def _without_pages(quads: Quads, source: Source) -> Quads:
    """Leave out all that is said about articles, data sets and the vocabulary itself."""
    pages = quads.under(r"^<http://schema\.org/about>$") & quads.holds(2, vocabulary.WIKIBASE_ENTITY)
    pages |= quads.under(f"^<{OWL}onProperty>$") & quads.holds(2, DIRECT)
    pages = marked(len(quads.terms), quads.rows[pages, 0])[quads.rows[:, 0]]
    pages |= quads.holds(0, rf"{_ONTOLOGY}|/prop/([a-z/-]+/)?P\d+>$")
    source.left_out[_BOOKKEEPING] += int(pages.sum())
    return quads.select(~pages)


def split_statements(quads: Quads, source: Source) -> tuple[Statements, Quads]:
    """Wikibase's statements, and the quads that are no part of one."""
    quads = _without_pages(without_details(quads, source), source)
    old = np.flatnonzero(columns.matching(quads.terms, r"^<http://wikiba\.se/ontology-"))
    new = [f"<{WIKIBASE}{term.partition('#')[2]}" for term in columns.take(quads.terms, old).to_pylist()]
    quads = quads.respelt(old, new)
    quads, as_path = _with_property_paths(quads)
    quads = _with_special_values(quads, as_path)
    rows, size = quads.rows, len(quads.terms)
    subjects, predicates, objects, graphs = rows.T

    is_value, is_direct = quads.under(VALUE), quads.under(DIRECT)
    links = quads.under(LINK) & (marked(size, subjects[is_value])[objects] | quads.holds(2, "/statement/"))
    claimed = columns.any_in_group(groups_of(subjects, as_path["direct"][predicates]), links)
    on_node = marked(size, objects[links])[subjects]
    valued, linked = np.flatnonzero(is_value & on_node), np.flatnonzero(links)
    found, matches = columns.join(objects[linked], subjects[valued])
    linked, valued = linked[found], valued[matches]
    source.left_out["statement nodes without a value"] += int((links & ~marked(len(rows), linked)).sum())

    # "No value" without a node is still to be quoted, not asserted.
    no_value = quads.holds(2, vocabulary.NO_VALUE)
    bare = np.flatnonzero(is_direct & ~claimed & no_value)
    heads, valued = np.concatenate([linked, bare]), np.concatenate([valued, bare])
    nodes = np.concatenate([objects[linked], np.full(len(bare), -1, np.int32)])
    is_rank = predicates == quads.id_of(vocabulary.RANK)
    ranked = is_rank & (objects != quads.id_of(values.NORMAL))
    qualifying = np.flatnonzero(on_node & ~is_value & (ranked | ~is_rank))
    owners, matches = columns.join(objects[linked], subjects[qualifying])
    unranked = np.flatnonzero(no_value[valued] & ~np.isin(nodes, subjects[ranked]))
    deprecated = np.isin(nodes, subjects[is_rank & (objects == quads.id_of(vocabulary.DEPRECATED))])
    statements = Statements(
        quads.terms,
        np.column_stack([subjects[heads], as_path["direct"][predicates[heads]], objects[valued]]),
        np.zeros(len(heads) + 1, np.int64),
        np.empty((0, 2), np.int32),
        graphs[heads],
        nodes,
        (~deprecated & ~no_value[valued]).astype(np.uint8),
        quads.prefixes,
    )
    normal = np.tile([quads.id_of(vocabulary.RANK), quads.id_of(values.NORMAL)], (len(unranked), 1))
    pairs = np.concatenate([rows[qualifying[matches], 1:3], normal])
    statements = merging.with_pairs(statements, np.concatenate([owners, unranked]), pairs)
    return statements, quads.select(~(links | on_node | (is_direct & (claimed | no_value))))


def _with_property_paths(quads: Quads) -> tuple[Quads, dict[str, Ids]]:
    """Add every spelling of each property, and for each spelling give the map from any other to it."""
    ids = np.flatnonzero(columns.matching(quads.terms, r"^<[^<]*/prop/([a-z]+/)?P\d+>$"))
    paths = ("direct", "statement", "qualifier", "reference", "novalue")
    known = columns.take(quads.terms, ids)
    spelt = [pc.replace_substring_regex(known, r"/prop/(?:[a-z]+/)?(P\d+>)$", rf"/prop/{path}/\1") for path in paths]
    terms, (_, _, *new_ids) = columns.intern(quads.terms, columns.texts([vocabulary.RANK, values.NORMAL]), *spelt)
    maps: dict[str, Ids] = {path: np.full(len(terms), -1, np.int32) for path in paths}
    for path, targets in zip(paths, new_ids, strict=True):
        maps[path][np.stack([ids, *new_ids])] = targets
    return replace(quads, terms=terms), maps


def _with_special_values(quads: Quads, as_path: dict[str, Ids]) -> Quads:
    """Turn `a wdno:P1` into a value of P1, and give each unknown value the IRI that it has in JSON."""
    rows, size = quads.rows.copy(), len(quads.terms)
    subjects, predicates, objects, _ = rows.T
    old_style = quads.holds(2, f"^<{WIKIBASE}Novalue>$") & (as_path["novalue"][predicates] >= 0)
    objects[old_style] = as_path["novalue"][predicates[old_style]]
    links = quads.under(LINK)
    expected = np.full(size, -1, np.int32)
    expected[objects[links]] = as_path["novalue"][predicates[links]]
    is_main = (expected[subjects] == objects) & ~marked(size, subjects[quads.under(VALUE)])[subjects]
    typed = quads.under(TYPE) & quads.holds(2, vocabulary.NO_VALUE)
    places: dict[str, Mask] = {
        "direct": typed,
        "reference": typed & quads.holds(0, "/reference/"),
        "qualifier": typed & (expected[subjects] >= 0),
        "statement": typed & is_main,
    }
    for path, where in places.items():
        predicates[where] = as_path[path][objects[where]]

    has_value = quads.under(r"/prop/(statement|qualifier|reference)/P\d+>$")
    unknown = np.flatnonzero(has_value & quads.holds(2, f"^_:|{vocabulary.SKOLEM}") & ~quads.holds(0, "^_:"))
    distinct = groups_of(*rows[unknown, :3].T)
    seen, new = Counter[tuple[str, str]](), []
    for node, relation in zip(
        *(columns.take(quads.terms, ids).to_pylist() for ids in rows[unknown[firsts(distinct)], :2].T), strict=True
    ):
        relation = relation.replace("/prop/statement/", "/prop/direct/")
        new.append(values.unknown_value(relation[1 : relation.rindex("prop/")], node, relation, seen[node, relation]))
        seen[node, relation] += 1
    terms, (_, new_ids) = columns.intern(quads.terms, columns.texts(new))
    objects[unknown] = new_ids[distinct]
    return Quads(terms, rows, quads.prefixes)
