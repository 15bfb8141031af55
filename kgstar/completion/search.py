"""The search for what is missing: screen the answers to many questions, then judge the few that pass.

A claim is a fact. If it has pairs, it proposes the first of them, and the others are its context.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kgstar.completion.gaps import Gaps
from kgstar.completion.learner import Learner
from kgstar.completion.nearness import Numbers
from kgstar.completion.shortlist import LOG_SHARE, Knowledge, Shortlist
from kgstar.graph.columns import Mask, firsts, groups_of, sets_of
from kgstar.graph.facts import Facts, Ids
from kgstar.graph.hashes import Hashes, hashed
from kgstar.graph.questions import Questions, answered, claims, context_hashes, end_questions, first_value_questions

SIZES = (8, 4)
MOST_OVERRULING = 2.5  # in log odds


@dataclass(frozen=True)
class Described:
    """Claims as each of their questions sees them: a statement from both ends, a qualifier from its value."""

    features: NDArray[np.float16]  # claims x (views x features)
    witnesses: Ids  # claims x views x kinds x parts
    possible: Mask

    @property
    def embedding_share(self) -> Numbers:
        views = self.features.reshape(*self.witnesses.shape[:2], -1)
        return np.where(self.possible, np.exp(views[..., LOG_SHARE].astype(np.float32).max(1)), 0)


def shortlists(knowledge: Knowledge, questions: Questions, included: Ids | None = None) -> Shortlist:
    return knowledge.shortlist(
        questions, knowledge.stated, claims(questions, knowledge.relations), SIZES, included, roughly=True
    )


@dataclass(frozen=True)
class Passed:
    """The answers that passed a screen."""

    gaps: Gaps
    rows: Ids
    answers: Ids
    logits: Numbers

    def claims(self) -> tuple[Facts, Numbers]:
        """Each once, best first."""
        order = np.argsort(-self.logits, kind="stable")
        found = answered(self.gaps.questions(self.rows[order]), self.answers[order], self.gaps.relations)
        distinct = firsts(groups_of(*found.triples.T, sets_of(found.offsets, found.pairs)))
        return found.take(distinct), self.logits[order][distinct]


def screened(
    knowledge: Knowledge, gaps: Gaps, screen: Learner | None, least: float, going_on: Callable[[float], bool]
) -> Passed:
    """The answers that reach a logit. Without a `screen`, the embedding's log share serves."""

    def passing(chosen: Ids) -> tuple[Ids, Ids, Numbers]:
        shortlist = shortlists(knowledge, gaps.questions(chosen))
        logits = shortlist.features[..., LOG_SHARE] if screen is None else screen.logits(shortlist.features)
        rows, places = np.nonzero((shortlist.candidates >= 0) & (logits >= least))
        return chosen[rows], shortlist.candidates[rows, places], logits[rows, places]

    nothing = np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32)
    parts = knowledge.in_batches(len(gaps), passing, going_on)
    return Passed(gaps, *(np.concatenate(column) for column in zip(nothing, *parts, strict=True)))


def describe(knowledge: Knowledge, questions: Questions, views: int) -> Described:
    """Each question's own answer. With two views, the second half of the questions is the other view of the first."""

    def own(chosen: Ids) -> tuple[NDArray[np.float16], Ids, Mask]:
        batch = questions.take(chosen)
        return shortlists(knowledge, batch, batch.answers).about(batch.answers)

    parts = knowledge.in_batches(len(questions), own)
    features, witnesses, listed = (
        np.stack(np.split(np.concatenate(column), views), axis=1) for column in zip(*parts, strict=True)
    )
    return Described(features.reshape(len(features), -1), witnesses, np.asarray(listed.all(1)))


def describe_claims(knowledge: Knowledge, found: Facts) -> Described:
    if len(found.pairs):
        return describe(knowledge, first_value_questions(found, knowledge.relations), 1)
    return describe(knowledge, end_questions(found, knowledge.relations), 2)


def judged(judges: Sequence[Learner], features: NDArray[np.float16]) -> Numbers:
    return np.mean([judge.logits(features) for judge in judges], axis=0, dtype=np.float32)


def restrained(logits: Numbers, screen: Learner, features: NDArray[np.float16]) -> Numbers:
    """A judge has seen only claims that passed the screen, so it cannot speak for one that all but failed."""
    views = features.reshape(len(features), -1, len(screen.mean))
    return np.asarray(np.minimum(logits, screen.logits(views).max(1) + MOST_OVERRULING))


def claim_hashes(found: Facts) -> Hashes:
    """What each claim proposes, whatever its context."""
    return hashed(*found.triples.T, *(found.first_pairs.T if len(found.pairs) else ()))


def pair_hashes(facts: Facts) -> Hashes:
    """The same, for every qualifier of these facts."""
    return hashed(*facts.triples[facts.owners].T, *facts.pairs.T)


def exact_hashes(found: Facts) -> Hashes:
    """What each claim proposes, and for which statement."""
    return claim_hashes(found) + context_hashes(found)


def relations_of(found: Facts) -> Ids:
    """The predicate or the key that each claim proposes a value for."""
    return found.first_pairs[:, 0] if len(found.pairs) else found.triples[:, 1]
