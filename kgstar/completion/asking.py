"""Questions in terms, answered in terms."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kgstar.completion.ranking import Ranked, Ranker
from kgstar.errors import KgstarError
from kgstar.graph.encoding import Encoding
from kgstar.graph.facts import Facts, Ids, offsets_of
from kgstar.graph.questions import OPEN, Questions, end_questions, first_value_questions
from kgstar.graph.terms import BLANK_IRI

MOST_QUALIFIERS = 1000
SUBJECT, PREDICATE, OBJECT, VALUE = range(4)
type Term = str | None
type Encoded = tuple[int, list[int], list[tuple[int, int]]]  # the open position, the triple, the pairs


@dataclass(frozen=True)
class Question:
    """Terms in N-Triples syntax, with None in the open position."""

    s: Term = None
    p: Term = None
    o: Term = None
    q: Sequence[tuple[str, Term]] = ()


@dataclass(frozen=True)
class Reply:
    terms: list[str] = field(default_factory=list)
    confidences: list[float] = field(default_factory=list)
    error: str | None = None


def ids_of(encoding: Encoding, question: Question) -> tuple[list[int], list[tuple[int, int]]]:
    """The triple and the pairs, with OPEN for None. A pair with an open value comes first."""

    def relation(term: Term) -> int:
        return OPEN if term is None else known(term, int(encoding.relation_ids([term])[0]))

    def entity(term: Term, under: int) -> int:
        return OPEN if term is None else known(term, int(encoding.ids_of([term], [under])[0]))

    def known(term: str, found: int) -> int:
        if found < 0:
            raise KgstarError(f"The model has not learnt {term[:200]}.")
        return found

    if len(question.q) > MOST_QUALIFIERS:
        raise KgstarError(f"A question can have at most {MOST_QUALIFIERS} qualifiers.")
    predicate = relation(question.p)
    pairs = {(key := relation(term), entity(value, key)) for term, value in question.q}
    triple = [entity(question.s, OPEN), predicate, entity(question.o, predicate)]
    return triple, sorted(pairs, key=lambda pair: (pair[1] != OPEN, pair))


def facts_of(rows: Sequence[tuple[list[int], list[tuple[int, int]]]]) -> Facts:
    pairs = np.array([pair for _, listed in rows for pair in listed], np.int32).reshape(-1, 2)
    offsets = offsets_of(np.array([len(listed) for _, listed in rows]))
    return Facts(np.array([triple for triple, _ in rows], np.int32), offsets, pairs)


def answer(encoding: Encoding, ranker: Ranker, questions: Sequence[Question], top: int) -> list[Reply]:
    replies, groups = [Reply()] * len(questions), dict[int, dict[int, tuple[list[int], list[tuple[int, int]]]]]()
    for number, question in enumerate(questions):
        try:
            position, triple, pairs = _encoded(encoding, ranker, question)
            groups.setdefault(position, {})[number] = triple, pairs
        except KgstarError as error:
            replies[number] = Reply(error=str(error))
    for position, group in groups.items():
        facts = facts_of(list(group.values()))
        if position == PREDICATE:
            ranked, terms = ranker.predicates(facts, top), encoding.relations
        else:
            ranked, terms = (
                ranker.entities(_questions(facts, position, len(encoding.relations)), top),
                encoding.entities,
            )
        for number, reply in zip(group, _replies(ranked, terms), strict=True):
            replies[number] = reply
    return replies


def _encoded(encoding: Encoding, ranker: Ranker, question: Question) -> Encoded:
    terms = [question.s, question.p, question.o, *(value for _, value in question.q)]
    if terms.count(None) != 1:
        raise KgstarError(f"Leave exactly one position open, not {terms.count(None)}.")
    position, (triple, pairs) = min(terms.index(None), VALUE), ids_of(encoding, question)
    sizes, relations = ranker.knowledge.census.slot_sizes, len(encoding.relations)
    if position != PREDICATE and not sizes[triple[1]]:
        raise KgstarError(f"The graph uses {question.p} only as a qualifier key, not as a predicate.")
    if position == VALUE and not sizes[2 * relations + pairs[0][0]]:
        raise KgstarError(f"The graph never uses {encoding.relations[pairs[0][0]]} as a qualifier key.")
    if position == VALUE and not ranker.knowledge.embedding.answers_values:
        raise KgstarError("The papers' recipes learn no qualifier values. Train with --recipe default to ask for one.")
    return position, triple, pairs


def _questions(facts: Facts, position: int, relations: int) -> Questions:
    if position == VALUE:
        return first_value_questions(facts, relations)
    rows: Ids = np.arange(len(facts)) + len(facts) * (position == SUBJECT)
    return end_questions(facts, relations).take(rows)


def _replies(ranked: Ranked, terms: list[str]) -> list[Reply]:
    counts, confidences = (ranked.answers >= 0).sum(1).tolist(), ranked.confidences.astype(np.float64).round(4).tolist()
    return [
        Reply([_stable(terms[answer]) for answer in answers[:count]], shares[:count])
        for answers, shares, count in zip(ranked.answers.tolist(), confidences, counts, strict=True)
    ]


def _stable(term: str) -> str:
    return f"{BLANK_IRI}{term[2:]}>" if term.startswith("_:") else term
