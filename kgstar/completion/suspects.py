"""The given statements that the rest of the graph makes least plausible."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from kgstar.completion.learner import fit_folds
from kgstar.completion.rehearsal import FEWEST_FACTS, Hiding, Rehearsal, dealt
from kgstar.completion.search import describe, judged
from kgstar.completion.trained import Trained
from kgstar.errors import KgstarError
from kgstar.graph.columns import Mask, groups_of
from kgstar.graph.facts import Facts, Ids, offsets_of
from kgstar.graph.hashes import hashed, occur_in
from kgstar.graph.questions import end_questions
from kgstar.progress import task

FIFTHS = 5
MOST_FITTED, AT_A_TIME = 200_000, 1 << 15  # facts
Cases = tuple[NDArray[np.float16], Mask, Ids]  # features, whether the object was swapped, and the fact


def suspicion(trained: Trained, error_share: float) -> NDArray[np.float64]:
    """For each fact, the chance that its object is wrong; NaN where nothing else mentions one of its ends.

    Each fifth of the graph is scored by a model made without it. A learner then tells its facts from copies whose
    object was swapped for another of the same predicate. On a large graph it is fitted on a sample.
    """
    facts, random = trained.encoding.facts, np.random.default_rng(trained.options.seed)
    if len(facts) < FEWEST_FACTS:
        raise KgstarError(f"With {len(facts)} statements to learn from, kgstar cannot tell which are implausible.")
    trained.check_memory()
    triples = groups_of(*facts.triples.T)
    lots, fitted = (
        dealt(triples, FIFTHS, trained.options.seed),
        dealt(triples, 1 + len(facts) // MOST_FITTED, 2**32) == 0,
    )
    cases, others = list[Cases](), list[Cases]()
    for lot in range(FIFTHS):
        hiding = Hiding(lots == lot, np.zeros(len(facts), np.bool_), np.zeros(len(facts.pairs), np.bool_))
        rehearsal = trained.rehearsal(hiding, f"fifth {lot + 1}", keep=False)
        with task(f"Scoring fifth {lot + 1}"):
            given, rows = rehearsal.hidden(siblings=False), np.flatnonzero(hiding.triples)
            sample, rest = np.flatnonzero(fitted[rows]), np.flatnonzero(~fitted[rows])
            cases += _cases(rehearsal, given.take(sample), rows[sample], swapped=False)
            cases += _cases(rehearsal, *_swaps(facts, given.take(sample), rows[sample], random), swapped=True)
            others += _cases(rehearsal, given.take(rest), rows[rest], swapped=False)
        del rehearsal  # before the next is trained beside it
    logits = np.full(len(facts), np.nan)
    if cases:
        features, swapped, places = (np.concatenate(column) for column in zip(*cases, strict=True))
        judges, unseen = fit_folds(features, swapped, triples[places], trained.options.seed)
        logits[places[~swapped]] = unseen[~swapped]
        for features, _, places in others:
            logits[places] = judged(judges, features)
    odds = np.exp(logits.clip(max=50)) * error_share / (1 - error_share)
    return np.asarray(odds / (1 + odds))


def _swaps(facts: Facts, given: Facts, rows: Ids, random: np.random.Generator) -> tuple[Facts, Ids]:
    """Copies with another object of the same predicate, but for those that are then true."""
    pool = facts.triples[np.argsort(facts.triples[:, 1], kind="stable")]
    starts, predicates = offsets_of(np.bincount(pool[:, 1])), given.triples[:, 1]
    wrong = given.triples.copy()
    wrong[:, 2] = pool[random.integers(starts[predicates], starts[predicates + 1]), 2]
    false = np.flatnonzero(~occur_in(hashed(*wrong.T), hashed(*facts.triples.T)))
    return Facts(wrong, given.offsets, given.pairs).take(false), rows[false]


def _cases(rehearsal: Rehearsal, facts: Facts, rows: Ids, swapped: bool) -> Iterator[Cases]:
    knowledge, usable = rehearsal.knowledge, np.flatnonzero(rehearsal.present[facts.triples[:, ::2]].all(1))
    for start in range(0, len(usable), AT_A_TIME):
        some = usable[start : start + AT_A_TIME]
        described = describe(knowledge, end_questions(facts.take(some), knowledge.relations), 2)
        if len(possible := np.flatnonzero(described.possible)):
            yield described.features[possible], np.full(len(possible), swapped), rows[some[possible]]
