"""Facts with one position open."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kgstar.graph.facts import Facts, Ids, offsets_of, ranges
from kgstar.graph.hashes import Hashes, hashed, set_hashes

OBJECT, SUBJECT, VALUE = range(3)
OPEN = -1
MOST_PAIRS = 12  # of context; without a limit a fact with n qualifiers would cost n squared


@dataclass(frozen=True)
class Questions:
    """Rows of (anchor, role, answer) with pairs of context.

    With R relations, role `position * R + relation` asks for the object, the subject or a key's value. A question for
    a value is anchored at the subject, and its context starts with the pair (R + predicate, object).
    """

    rows: Facts
    identity: Hashes  # equal for equal questions, whatever the answer, and however long the context

    def __len__(self) -> int:
        return len(self.rows)

    def __add__(self, other: Questions) -> Questions:
        return Questions(self.rows + other.rows, np.concatenate([self.identity, other.identity]))

    def take(self, chosen: Ids) -> Questions:
        return Questions(self.rows.take(chosen), self.identity[chosen])

    @property
    def anchors(self) -> Ids:
        return self.rows.triples[:, 0]

    @property
    def roles(self) -> Ids:
        return self.rows.triples[:, 1]

    @property
    def answers(self) -> Ids:
        return self.rows.triples[:, 2]


def questions_of(rows: Facts) -> Questions:
    places = np.arange(len(rows.pairs)) - rows.offsets[rows.owners]
    identity = hashed(-1 - rows.triples[:, 1], rows.triples[:, 0]) + context_hashes(rows)
    return Questions(rows.keep_pairs(places < MOST_PAIRS), identity)


def end_questions(facts: Facts, relations: int) -> Questions:
    """A question for each fact's object, then one for each fact's subject."""
    backward = facts.triples[:, ::-1] + np.array([0, relations, 0], np.int32)
    return questions_of(facts + Facts(backward, facts.offsets, facts.pairs))


def value_questions(facts: Facts, relations: int, chosen: Ids | None = None) -> Questions:
    """A question for the value of each qualifier, or of the `chosen` places in `facts.pairs`."""
    chosen = np.arange(len(facts.pairs)) if chosen is None else chosen
    owners, (keys, values) = facts.owners[chosen], facts.pairs[chosen].T
    subjects, predicates, objects = facts.triples[owners].T
    counts = np.minimum(facts.counts[owners], MOST_PAIRS)
    offsets, places = offsets_of(counts), ranges(facts.offsets[owners] - 1, counts)
    pairs = facts.pairs[places + (places >= np.repeat(chosen, counts))]
    pairs[offsets[:-1]] = np.stack([relations + predicates, objects], axis=1)
    roles = VALUE * relations + keys
    context = context_hashes(facts)[owners] - hashed(keys, values) + hashed(relations + predicates, objects)
    rows = Facts(np.stack([subjects, roles, values], axis=1), offsets, pairs)
    return Questions(rows, hashed(-1 - roles, subjects) + context)


def first_value_questions(facts: Facts, relations: int) -> Questions:
    return value_questions(facts, relations, facts.offsets[:-1])


def all_questions(facts: Facts, relations: int) -> Questions:
    return end_questions(facts, relations) + value_questions(facts, relations)


def context_hashes(facts: Facts) -> Hashes:
    return set_hashes(facts.offsets, facts.pairs)


class Filed(NamedTuple):
    """For each of some keys, a sorted range of `entities`. A hub's is too long to copy for every question."""

    starts: Ids
    counts: Ids
    entities: Ids

    def listed(self) -> tuple[Ids, Ids]:
        """Every entity, after the position of its key."""
        return np.repeat(np.arange(len(self.counts)), self.counts), self.entities[ranges(self.starts, self.counts)]


class Answers:
    """The entities filed under each of many keys."""

    def __init__(self, keys: Hashes, entities: Ids) -> None:
        order = np.argsort(keys)
        keys, new = keys[order], np.ones(len(keys), np.bool_)
        new[1:] = keys[1:] != keys[:-1]
        self._keys, filed = keys[new], np.sort(np.cumsum(new) << 32 | entities[order])  # far quicker than lexsort
        filed = filed[np.diff(filed, prepend=-1) > 0]
        self.offsets, self.entities = offsets_of(np.bincount(filed >> 32)[1:]), filed.astype(np.int32)

    def under(self, keys: Hashes) -> Filed:
        starts, stops = (self.offsets[np.searchsorted(self._keys, keys, side)] for side in ("left", "right"))
        return Filed(starts, stops - starts, self.entities)


def answered(questions: Questions, answers: Ids, relations: int) -> Facts:
    """The facts that these answers would make. A qualifier asked for comes first among its fact's pairs."""
    rows, positions = questions.rows, questions.roles // relations
    triples = np.stack([questions.anchors, questions.roles % relations, answers], axis=1)
    triples[positions == SUBJECT] = triples[positions == SUBJECT, ::-1]
    pairs, for_value = rows.pairs.copy(), positions == VALUE
    firsts = rows.offsets[:-1][for_value]
    pairs[firsts], triples[for_value, 1:] = triples[for_value, 1:], rows.pairs[firsts] - [relations, 0]
    return Facts(triples, rows.offsets, pairs)


def claims(questions: Questions, relations: int) -> Hashes:
    """Like `identity`, but blind to qualifiers: what makes an answer new to the graph."""
    about = np.zeros((len(questions), 2), np.int64)
    for_value = questions.roles >= VALUE * relations
    about[for_value] = questions.rows.pairs[questions.rows.offsets[:-1][for_value]]
    return hashed(questions.anchors, questions.roles, *about.T)
