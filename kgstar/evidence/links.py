"""The graph as links between the members of each fact, so that qualifiers count like subjects and objects.

A member's slot is the role that asks for it. A link's type is the slots of its two ends.
"""

from typing import NamedTuple

import numpy as np

from kgstar.graph.columns import groups_of, join, sorted_order
from kgstar.graph.facts import Facts, Ids, offsets_of
from kgstar.graph.questions import VALUE, Questions
from kgstar.kernels.compiled import Array, inner

MOST_MEMBERS = 8  # of one fact, whose links grow as the square


class Members(NamedTuple):
    offsets: Array
    slots: Array
    entities: Array


class Links(NamedTuple):
    """An entity's links lie in runs of one type. Runs are sorted by type, and a run's links by target."""

    slots: int
    types: Array  # source slot * slots + target slot, sorted
    reverse: Array  # by type
    sources: Array  # by type, how many entities have such a link
    totals: Array  # by type, how many links there are
    runs: Array  # offsets, by entity
    run_types: Array
    starts: Array  # offsets, by run
    targets: Array
    facts: Array  # one that holds the link
    triples: Array  # a number for that fact's triple, or minus the count where several triples hold the link
    members: Members  # by fact
    mentions: Members  # by entity: its slots and its facts


def members_of(facts: Facts, relations: int) -> Members:
    subjects, predicates, objects = facts.triples.T
    return _members(
        [(relations + predicates, subjects), (predicates, objects)], facts, VALUE * relations + facts.pairs[:, 0]
    )


def known_members(questions: Questions, relations: int) -> Members:
    """The anchor comes first."""
    rows, keys = questions.rows, questions.rows.pairs[:, 0]
    slots = (questions.roles + relations) % (2 * relations)
    for_value = questions.roles >= VALUE * relations
    slots[for_value] = keys[rows.offsets[:-1][for_value]]
    return _members(
        [(slots, questions.anchors)], rows, np.where(keys < relations, VALUE * relations + keys, keys - relations)
    )


def _members(ends: list[tuple[Ids, Ids]], rows: Facts, pair_slots: Ids) -> Members:
    owners = np.concatenate([*[np.arange(len(rows))] * len(ends), rows.owners])
    slots, entities = (np.concatenate(parts) for parts in zip(*ends, (pair_slots, rows.pairs[:, 1]), strict=True))
    order = np.argsort(owners, kind="stable")
    return Members(offsets_of(rows.counts + len(ends)), slots[order].astype(np.int32), entities[order].astype(np.int32))


def links_of(facts: Facts, entities: int, relations: int) -> Links:
    slots, members = 3 * relations, members_of(facts, relations)
    owners = np.repeat(np.arange(len(facts), dtype=np.int32), np.diff(members.offsets))
    linked = np.flatnonzero(np.arange(len(owners)) - members.offsets[owners] < MOST_MEMBERS)
    source, target = (linked[side] for side in join(owners[linked], owners[linked]))
    source, target = source[source != target], target[source != target]
    kinds = members.slots[source].astype(np.int64) * slots + members.slots[target]
    kinds = np.searchsorted(types := np.unique(kinds), kinds)
    holders, run_codes = owners[source], members.entities[source].astype(np.int64) * len(types) + kinds
    targets, triples = members.entities[target], groups_of(*facts.triples.T)[holders]
    del linked, source, target, kinds  # on a large graph, the peak of memory is here
    order = sorted_order(run_codes, targets, triples)
    run_codes, targets, triples, holders = run_codes[order], targets[order], triples[order], holders[order]
    new_run = np.diff(run_codes, prepend=-1) != 0
    new_link = new_run | (np.diff(targets, prepend=-1) != 0)
    uses = np.bincount(np.cumsum(new_link) - 1, new_link | (np.diff(triples, prepend=-1) != 0))
    by_entity = sorted_order(members.entities, members.slots)
    run_types, starts = (
        (run_codes[new_run] % len(types)).astype(np.int32),
        np.append(np.flatnonzero(new_run[new_link]), new_link.sum()),
    )
    return Links(
        slots,
        types,
        np.searchsorted(types, types % slots * slots + types // slots),
        np.bincount(run_types, minlength=len(types)),
        np.bincount(run_types, np.diff(starts), len(types)),
        offsets_of(np.bincount(run_codes[new_run] // len(types), minlength=entities)),
        run_types,
        starts,
        targets[new_link],
        holders[new_link],
        np.where(uses > 1, -uses, triples[new_link]).astype(np.int32),
        members,
        Members(
            offsets_of(np.bincount(members.entities, minlength=entities)), members.slots[by_entity], owners[by_entity]
        ),
    )


@inner
def position(values: Array, start: int, stop: int, wanted: int) -> int:
    """Where a value first stands in a sorted range, or -1."""
    end = stop
    while start < stop:
        middle = (start + stop) // 2
        if values[middle] < wanted:
            start = middle + 1
        else:
            stop = middle
    return start if start < end and values[start] == wanted else -1


@inner
def type_of(links: Links, source_slot: int, target_slot: int) -> int:
    return position(links.types, 0, len(links.types), source_slot * links.slots + target_slot)


@inner
def run_of(runs: Array, run_types: Array, starts: Array, entity: int, kind: int) -> tuple[int, int]:
    """The range of an entity's links of one type."""
    run = position(run_types, runs[entity], runs[entity + 1], kind)
    return (starts[run], starts[run + 1]) if run >= 0 else (0, 0)


@inner
def spread(start: int, stop: int, most: int) -> range:
    """At most so many places, evenly spread over a range. This is what keeps hubs cheap."""
    return range(start, stop, max(1, -((start - stop) // most)))
