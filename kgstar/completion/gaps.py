"""The questions worth asking of a whole graph. Their number grows with its facts, not entities x relations."""

import numpy as np

from kgstar.completion.shortlist import Knowledge
from kgstar.graph.columns import firsts, groups_of, join
from kgstar.graph.facts import Facts, Ids, offsets_of
from kgstar.graph.questions import OPEN, VALUE, Questions, first_value_questions, questions_of

LEAST_AFFINITY, LIKELY_ROLES, LIKELY_PER_ENTITY = 0.1, 8, 3
LEAST_KEY_SHARE, LIKELY_KEYS = 0.03, 6


def bare(triples: Ids) -> Facts:
    return Facts(triples, np.zeros(len(triples) + 1, np.int64), np.zeros((0, 2), np.int32))


def open_ends(knowledge: Knowledge) -> Questions:
    """For each entity, the roles that it has, and the few that entities with its roles most often have too."""
    census, relations = knowledge.census, knowledge.relations
    likely = np.flatnonzero((census.affinity >= LEAST_AFFINITY) & (census.wanted < VALUE * relations))
    likely = likely[best_of_groups(census.had[likely], census.affinity[likely], LIKELY_ROLES)]
    holders, rules = join(census.held, census.had[likely])
    entities = np.concatenate([census.holders, census.holders[holders]])
    slots = np.concatenate([census.held, census.wanted[likely[rules]]])
    affinity = np.concatenate([np.full(len(census.held), 2.0), census.affinity[likely[rules]]])
    distinct = best_of_groups(groups_of(entities, slots), affinity, 1)
    has = np.bincount(census.holders)[entities[distinct]]
    chosen = distinct[best_of_groups(entities[distinct], affinity[distinct], 2 * has + LIKELY_PER_ENTITY)]
    entities, slots = entities[chosen], slots[chosen]
    roles = (slots + relations) % (2 * relations)
    askable = (slots < VALUE * relations) & ~((roles < relations) & knowledge.vocabulary.literal[entities])
    return questions_of(bare(np.stack([entities, roles, np.full_like(roles, OPEN)], axis=1)[askable]))


def open_keys(knowledge: Knowledge, facts: Facts) -> Questions:
    """For each of these facts, the keys that it has and those that its predicate most often takes."""
    known = knowledge.facts
    uses = np.column_stack([known.triples[known.owners, 1], known.pairs[:, 0]])[
        firsts(groups_of(known.owners, known.pairs[:, 0]))
    ]
    usual, counts = np.unique(uses, axis=0, return_counts=True)
    shares = counts / np.bincount(known.triples[:, 1])[usual[:, 0]]
    likely = best_of_groups(usual[:, 0], shares, LIKELY_KEYS)
    usual = usual[likely[shares[likely] >= LEAST_KEY_SHARE]]
    rows, kinds = join(facts.triples[:, 1], usual[:, 0])
    rows, keys = np.concatenate([rows, facts.owners]), np.concatenate([usual[kinds, 1], facts.pairs[:, 0]])
    distinct = firsts(groups_of(rows, keys))
    pairs = np.stack([keys[distinct], np.full(len(distinct), OPEN)], axis=1)
    return first_value_questions(facts.take(rows[distinct]).with_first(pairs), knowledge.relations)


def best_of_groups(groups: Ids, worth: np.ndarray, most: Ids | int) -> Ids:
    """The rows that are among the `most` worthy of their group, best first within it."""
    order = np.lexsort((-worth, groups))
    places = np.arange(len(order)) - offsets_of(np.bincount(groups))[groups[order]]
    return order[places < np.broadcast_to(most, len(order))[order]]
