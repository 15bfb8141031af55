"""The given statements that the rest of the graph makes least plausible."""

import numpy as np
from numpy.typing import NDArray

from kgstar.completion.learner import fit_folds
from kgstar.completion.rehearsal import FEWEST_FACTS, Hiding, Rehearsal, dealt
from kgstar.completion.search import describe
from kgstar.completion.trained import Trained
from kgstar.errors import KgstarError
from kgstar.graph.columns import groups_of
from kgstar.graph.facts import Facts, Ids, offsets_of
from kgstar.graph.hashes import hashed, occur_in
from kgstar.graph.questions import end_questions
from kgstar.progress import task

FIFTHS = 5


def suspicion(trained: Trained, error_share: float) -> NDArray[np.float64]:
    """For each fact, the chance that its object is wrong; NaN where nothing else mentions one of its ends.

    Each fifth of the graph is scored by a model made without it. A learner then tells its facts from copies whose
    object was swapped for another of the same predicate.
    """
    facts, random = trained.encoding.facts, np.random.default_rng(trained.options.seed)
    if len(facts) < FEWEST_FACTS:
        raise KgstarError(f"With {len(facts)} statements to learn from, kgstar cannot tell which are implausible.")
    trained.check_memory()
    triples = groups_of(*facts.triples.T)
    lots, parts = dealt(triples, FIFTHS, trained.options.seed), []
    for lot in range(FIFTHS):
        hiding = Hiding(lots == lot, np.zeros(len(facts), np.bool_), np.zeros(len(facts.pairs), np.bool_))
        rehearsal = trained.rehearsal(hiding, f"fifth {lot + 1}", keep=False)
        with task(f"Scoring fifth {lot + 1}"):
            parts += _cases(rehearsal, random)
    chances = np.full(len(facts), np.nan)
    if parts:
        features, swapped, rows = (np.concatenate(column) for column in zip(*parts, strict=True))
        logits = fit_folds(features, swapped, triples[rows], trained.options.seed)[1]
        odds = np.exp(logits[~swapped].astype(np.float64).clip(max=50)) * error_share / (1 - error_share)
        chances[rows[~swapped]] = odds / (1 + odds)
    return chances


def _cases(rehearsal: Rehearsal, random: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray, Ids]]:
    knowledge, given, rows = (
        rehearsal.knowledge,
        rehearsal.hidden(siblings=False),
        np.flatnonzero(rehearsal.hiding.triples),
    )
    pool = rehearsal.facts.triples[np.argsort(rehearsal.facts.triples[:, 1], kind="stable")]
    starts, predicates = offsets_of(np.bincount(pool[:, 1])), given.triples[:, 1]
    wrong = given.triples.copy()
    wrong[:, 2] = pool[random.integers(starts[predicates], starts[predicates + 1]), 2]
    both = given + Facts(wrong, given.offsets, given.pairs)
    swapped = np.arange(len(both)) >= len(given)
    true = occur_in(hashed(*both.triples.T), hashed(*rehearsal.facts.triples.T))
    usable = np.flatnonzero(rehearsal.present[both.triples[:, ::2]].all(1) & ~(swapped & true))
    if not len(usable):
        return []
    described = describe(knowledge, end_questions(both.take(usable), knowledge.relations), 2)
    usable = usable[described.possible]
    return [(described.features[described.possible], swapped[usable], np.tile(rows, 2)[usable])]
