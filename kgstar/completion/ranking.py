"""Answering a question that is taken to have one more answer. Confidences share that one answer out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kgstar.budget import Budget
from kgstar.completion.learner import Learner, fit_choice
from kgstar.completion.nearness import Exact, Numbers
from kgstar.completion.rehearsal import Rehearsal
from kgstar.completion.shortlist import LOG_SHARE, Knowledge, Shortlist
from kgstar.evidence.filed import are_filed
from kgstar.graph.facts import Facts, Ids
from kgstar.graph.questions import Answers, Questions, all_questions, end_questions
from kgstar.training.ensemble import exclude, in_batches

SIZES = (40, 20)
MOST_QUESTIONS, MOST_PREDICATE_QUESTIONS, PREDICATES = 40_000, 800, 24
MOST_ENTITIES = 100_000  # with more, the rehearsal's questions are asked roughly
LEAST_GAIN = 0.01  # in MRR: about what the real embedding's further parts add to a rehearsal's one
# The embedding's weight in a geometric mean with the network, which was fitted beside a weaker embedding.
HEDGE = 0.5
UNREHEARSED = 0.25  # scales the embedding's own shares on a graph too small to rehearse on


@dataclass(frozen=True)
class Ranked:
    """Ids as questions x places, best first, padded with -1."""

    answers: Ids
    confidences: Numbers


@dataclass(frozen=True)
class Ranker:
    knowledge: Knowledge
    given: Facts  # an answer that would repeat one of these is left out
    of_entities: Learner | None
    of_predicates: Learner | None

    @cached_property
    def _repeats(self) -> Answers:
        return repeats(self.given, self.knowledge.relations)

    def entities(self, questions: Questions, top: int) -> Ranked:
        top = min(top, self.knowledge.embedding.entities)

        def rank(chosen: Ids) -> tuple[Ids, Numbers]:
            batch = questions.take(chosen)
            shortlist = self.knowledge.shortlist(batch, self._repeats, batch.identity, SIZES)
            shares = _shares(self.of_entities, shortlist.features, shortlist.candidates)
            answers, confidences = shortlist.candidates, shares[:, :-1]
            if top > (answers[:, : SIZES[0]] >= 0).sum(1).min() // 2:
                tail, tail_shares = _tail(shortlist, shares, top)
                answers, confidences = np.hstack([answers, tail]), np.hstack([confidences, tail_shares])
            answers, confidences = _best_first(answers, confidences)
            return answers[:, :top], confidences[:, :top]

        parts = self.knowledge.embedding.in_batches(len(questions), rank, most=1024)
        return Ranked(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def predicates(self, ends: Facts, top: int) -> Ranked:
        """For facts whose predicate is open."""
        candidates, features = _predicate_shortlist(self.knowledge, ends, self._repeats, max(PREDICATES, top))
        answers, confidences = _best_first(candidates, _shares(self.of_predicates, features, candidates)[:, :-1])
        return Ranked(answers[:, :top], confidences[:, :top])


def repeats(facts: Facts, relations: int) -> Answers:
    questions = all_questions(facts, relations)
    return Answers(questions.identity, questions.answers)


def _is_huge(knowledge: Knowledge) -> bool:
    return knowledge.embedding.entities > MOST_ENTITIES and knowledge.cells is not None


def _about(facts: Facts, anchors: Ids) -> Facts:
    """The facts that can answer a question with one of these anchors."""
    return facts.take(np.flatnonzero(np.isin(facts.triples[:, ::2], anchors).any(1)))


def fit_rankers(
    rehearsals: Sequence[Rehearsal], seed: int, budget: Budget, share: float
) -> tuple[Learner | None, Learner | None]:
    if not rehearsals:
        return None, None
    random, evidence = np.random.default_rng(seed), rehearsals[0].knowledge.evidence
    cases = [case for rehearsal in rehearsals for case in _entity_cases(rehearsal, random, budget, share)]
    predicate_cases = [
        case for rehearsal in rehearsals for case in _predicate_cases(rehearsal, random, len(rehearsals))
    ]
    return _fit_if_better(cases, evidence, seed), _fit_if_better(predicate_cases, True, seed)


type Cases = tuple[Ids, Numbers, Ids]  # candidates, their features, and the right answers


def _entity_cases(rehearsal: Rehearsal, random: np.random.Generator, budget: Budget, share: float) -> list[Cases]:
    knowledge = rehearsal.knowledge
    ask = all_questions if knowledge.embedding.answers_values else end_questions
    questions = ask(rehearsal.hidden_singly(), knowledge.relations)
    unknown = np.bincount(questions.rows.owners, ~rehearsal.present[questions.rows.pairs[:, 1]], len(questions))
    askable = rehearsal.present[questions.anchors] & (unknown == 0) & knowledge.vocabulary.answerable[questions.answers]
    most = MOST_QUESTIONS if knowledge.evidence else MOST_QUESTIONS // 8
    questions = questions.take(random.permutation(np.flatnonzero(askable))[:most])
    known, true = (
        repeats(_about(facts, questions.anchors), knowledge.relations) for facts in (knowledge.facts, rehearsal.facts)
    )

    def describe(chosen: Ids) -> Cases:
        batch = questions.take(chosen)
        shortlist = knowledge.shortlist(batch, known, batch.identity, SIZES, roughly=_is_huge(knowledge))
        # Another hidden answer is no wrong one, so it is taken off the list.
        candidates = shortlist.candidates
        also_right = are_filed(true.under(batch.identity), candidates)
        candidates[also_right & (candidates != batch.answers[:, None])] = -1
        return candidates, shortlist.features.astype(np.float16), batch.answers

    deadline, size = budget.deadline(share), 2048 if _is_huge(knowledge) else min(knowledge.embedding.batch_size, 1024)
    return in_batches(
        len(questions), describe, size, lambda done: done * len(questions) < 1000 or not budget.overdue(deadline)
    )


def _predicate_cases(rehearsal: Rehearsal, random: np.random.Generator, rehearsals: int) -> list[Cases]:
    facts, knowledge = rehearsal.hidden(siblings=True), rehearsal.knowledge
    askable = np.flatnonzero(rehearsal.has_ends(facts))
    facts = facts.take(random.permutation(askable)[: MOST_PREDICATE_QUESTIONS // rehearsals])
    if not len(facts):
        return []
    known = repeats(_about(knowledge.facts, facts.triples[:, 0]), knowledge.relations)
    return [(*_predicate_shortlist(knowledge, facts, known, PREDICATES, _is_huge(knowledge)), facts.triples[:, 1])]


def _fit_if_better(cases: list[Cases], trusted: bool, seed: int) -> Learner | None:
    """The network gets a say only if, on questions that it was not fitted on, it clearly beats the embedding."""
    if sum(len(answers) for *_, answers in cases) < 10:
        return None
    candidates, features, answers = (np.concatenate(column) for column in zip(*cases, strict=True))
    listed, hits = candidates >= 0, candidates == answers[:, None]
    right = np.where(hits.any(1), hits.argmax(1), hits.shape[1])
    spared = min(len(answers) // 5, 3000)
    if trusted:
        learner = fit_choice(features[spared:], listed[spared:], right[spared:], True, seed)
        learnt = learner.shares(features[:spared], listed[:spared])[:, :-1]
        plain = np.where(listed, features[..., LOG_SHARE], -np.inf)[:spared]
        gains = _reciprocal_ranks(learnt, hits[:spared]) - _reciprocal_ranks(plain, hits[:spared])
        if gains.mean() - gains.std() / spared**0.5 > LEAST_GAIN:
            return learner
    return fit_choice(features, listed, right, False, seed)


def _reciprocal_ranks(scores: Numbers, hits: Ids) -> np.ndarray:
    rows, places = np.nonzero(hits)
    return np.bincount(rows, 1 / (scores[rows] >= scores[rows, places, None]).sum(1), len(hits))


def _predicate_shortlist(
    knowledge: Knowledge, ends: Facts, known: Answers, size: int, roughly: bool = False
) -> tuple[Ids, Numbers]:
    """The predicates that suit both ends best, each described as the object is when it is asked for."""
    census, relations = knowledge.census, knowledge.relations
    predicates = np.flatnonzero(census.slot_sizes[:relations])
    by_end = (census.profiles(ends.triples[:, end, None], predicates + slot) for end, slot in ((0, relations), (2, 0)))
    fit = sum(np.where(profile[..., 0] > 0, 0, profile[..., 3]) for profile in by_end) + 0.1 * np.log(
        census.slot_sizes[predicates]
    )
    chosen = predicates[np.argsort(-fit, axis=1, kind="stable")[:, :size]]
    facts = ends.take(np.repeat(np.arange(len(ends)), chosen.shape[1]))
    facts.triples[:, 1] = chosen.ravel()
    questions = end_questions(facts, relations).take(np.arange(len(facts)))

    def describe(some: Ids) -> tuple[Ids, Numbers]:
        batch = questions.take(some)
        shortlist = knowledge.shortlist(batch, known, batch.identity, (2, 1), batch.answers, roughly)
        features, _, listed = shortlist.about(batch.answers)
        return np.where(listed, batch.roles, -1), features.astype(np.float32)

    parts = (knowledge if roughly else knowledge.embedding).in_batches(len(questions), describe)
    candidates, features = (np.concatenate(column) for column in zip(*parts, strict=True))
    lacking = [(0, 0), (0, min(size, relations) - chosen.shape[1])]  # a rehearsal may have hidden a rare predicate
    candidates = np.pad(candidates.reshape(chosen.shape), lacking, constant_values=-1)
    return candidates, np.pad(features.reshape(*chosen.shape, -1), [*lacking, (0, 0)], mode="edge")


def _shares(learner: Learner | None, features: Numbers, candidates: Ids) -> Numbers:
    if learner is not None:
        shares = learner.shares(features, candidates >= 0)
        if learner.trust:
            mixed = shares[:, :-1] ** (1 - HEDGE) * np.exp(HEDGE * features[..., LOG_SHARE])
            shares[:, :-1] = mixed * (1 - shares[:, -1:]) / mixed.sum(1, keepdims=True).clip(min=1e-30)
        return shares
    shares = np.exp(features[..., LOG_SHARE]) * (candidates >= 0)
    shares /= shares.sum(1, keepdims=True).clip(min=1)
    return np.asarray(UNREHEARSED * np.column_stack([shares, 1 - shares.sum(1)]).clip(min=0), np.float32)


def _best_first(candidates: Ids, confidences: Numbers) -> tuple[Ids, Numbers]:
    order = np.argsort(np.where(candidates >= 0, -confidences, 1), axis=1, kind="stable")
    return np.take_along_axis(candidates, order, 1), np.take_along_axis(confidences, order, 1)


def _tail(shortlist: Shortlist, shares: Numbers, top: int) -> tuple[Ids, Numbers]:
    """The best entities beyond the shortlist, which share out what it leaves as the embedding would.

    Where a question has many answers, they rightly pass the weak candidates that the graph alone put forward. But they
    never pass the better half of the embedding's own, so a short list of answers is the start of a longer one.
    """
    near, listed = shortlist.near, shortlist.candidates >= 0
    assert isinstance(near, Exact)
    exclude(near.squares, np.nonzero(listed)[0], shortlist.candidates[listed])
    tail, log_total = near.nearest(top)
    tail_shares = np.exp((-near.distances(tail.clip(0)) - log_total[:, None]).clip(max=0)) * shares[:, -1:]
    own = -np.sort(-(shares[:, :-1] * listed)[:, : SIZES[0]], axis=1)
    middle = np.take_along_axis(own, listed[:, : SIZES[0]].sum(1, keepdims=True) // 2, 1)
    return tail, tail_shares * np.minimum(1, middle / tail_shares[:, :1].clip(min=1e-30))
