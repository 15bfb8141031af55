"""The given statements that the rest of the graph makes least plausible."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from kgstar.completion.learner import fit_folds
from kgstar.completion.rehearsal import FEWEST_FACTS, Hiding, Rehearsal, dealt
from kgstar.completion.search import describe, judged
from kgstar.completion.shortlist import Knowledge
from kgstar.completion.trained import Trained
from kgstar.errors import KgstarError
from kgstar.graph.columns import Mask, groups_of
from kgstar.graph.facts import Facts, Ids, offsets_of
from kgstar.graph.hashes import Hashes, hashed, occur_in_sorted
from kgstar.graph.questions import end_questions
from kgstar.progress import task
from kgstar.training.tensors import load_tensors, save_tensors

STAGE, FILE = "check", "check.safetensors"
FIFTHS = 5
MOST_FITTED, AT_A_TIME = 200_000, 1 << 15  # facts
FEWEST_JUDGED, JUDGED_SHARE = 40_000, 0.05  # of a fifth's other facts, since evidence costs 100 times what distances do
type Arrays = dict[str, np.ndarray]


def suspicion(trained: Trained, error_share: float) -> NDArray[np.float64]:
    """For each fact, the chance that its object is wrong; NaN where it was not judged."""
    count = len(trained.encoding.facts)
    if count < FEWEST_FACTS:
        raise KgstarError(f"With {count} statements to learn from, kgstar cannot tell which are implausible.")
    odds = np.exp(_logits(trained).astype(np.float64).clip(max=50)) * error_share / (1 - error_share)
    return np.asarray(odds / (1 + odds))


def _logits(trained: Trained) -> np.ndarray:
    """The workspace keeps the cases of the finished fifths, and in the end only what they came to."""
    shelf, notes, check = trained.shelf, trained.options.notes(), _Check(trained)

    def keep(arrays: Arrays, fifths: int) -> None:
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        shelf.put(STAGE, notes | {"fifths": fifths}, lambda folder: save_tensors(tensors, folder / FILE))

    stage = shelf.usable(STAGE, notes)
    kept = shelf.loaded(stage, _load) or {}
    for lot in range(stage.notes["fifths"] if stage else 0, FIFTHS):
        trained.check_memory()
        parts = [*filter(None, [kept]), *check.cases_of(lot)]
        kept = {name: np.concatenate([part[name] for part in parts]) for name in (parts[0] if parts else ())}
        keep(kept, lot + 1)
    if "logits" not in kept:
        keep(kept := {"logits": check.logits_of(kept)}, FIFTHS)
    return kept["logits"]


def _load(folder: Path) -> Arrays:
    return {name: tensor.numpy() for name, tensor in load_tensors(folder / FILE).items()}


@dataclass(frozen=True)
class _Check:
    """Each fifth of the graph is described by a model made without it.

    A learner then tells facts from copies whose object was swapped for another of the same predicate. On a large graph
    it is fitted on a sample, and judges only the most doubtful of the rest.
    """

    trained: Trained

    def cases_of(self, lot: int) -> list[Arrays]:
        facts, seed = self.trained.encoding.facts, self.trained.options.seed
        hidden = dealt(self._triples, FIFTHS, seed) == lot
        hiding = Hiding(hidden, np.zeros(len(facts), np.bool_), np.zeros(len(facts.pairs), np.bool_))
        rehearsal = self.trained.rehearsal(hiding, f"fifth {lot + 1}", keep=False)
        with task(f"Scoring fifth {lot + 1}"):
            given, rows = rehearsal.hidden(siblings=False), np.flatnonzero(hidden)
            sample = np.flatnonzero(self._fitted[rows])
            rest = np.flatnonzero(~self._fitted[rows] & rehearsal.has_ends(given))
            chosen = np.union1d(sample, rest[_most_doubtful(rehearsal.knowledge, given.take(rest))])
            swaps, swapped = self._swaps(given.take(sample), np.random.default_rng([seed, lot]))
            return [
                *_cases(rehearsal, given.take(chosen), rows[chosen], swapped=False),
                *_cases(rehearsal, swaps, rows[sample[swapped]], swapped=True),
            ]

    def logits_of(self, cases: Arrays) -> np.ndarray:
        logits = np.full(len(self._triples), np.nan, np.float32)
        if cases:
            features, swapped, rows = cases["features"], cases["swapped"], cases["rows"]
            sample, found = self._fitted[rows], np.empty(len(rows), np.float32)
            folds, seed = self._triples[rows[sample]], self.trained.options.seed
            judges, found[sample] = fit_folds(features[sample], swapped[sample], folds, seed)
            found[~sample] = judged(judges, features[~sample])
            logits[rows[~swapped]] = found[~swapped]
        return logits

    def _swaps(self, given: Facts, random: np.random.Generator) -> tuple[Facts, Ids]:
        """Copies with another object of the same predicate, but for those that are then true; and their places."""
        (starts, objects), predicates, wrong = self._objects, given.triples[:, 1], given.triples.copy()
        wrong[:, 2] = objects[random.integers(starts[predicates], starts[predicates + 1])]
        false = np.flatnonzero(~occur_in_sorted(hashed(*wrong.T), self._true))
        return Facts(wrong, given.offsets, given.pairs).take(false), false

    @cached_property
    def _triples(self) -> Ids:
        return groups_of(*self.trained.encoding.facts.triples.T)

    @cached_property
    def _fitted(self) -> Mask:
        return np.asarray(dealt(self._triples, 1 + len(self._triples) // MOST_FITTED, 2**32) == 0)

    @cached_property
    def _true(self) -> Hashes:
        return np.sort(hashed(*self.trained.encoding.facts.triples.T))

    @cached_property
    def _objects(self) -> tuple[Ids, Ids]:
        """In order of their predicate, after each predicate's offset."""
        _, predicates, objects = self.trained.encoding.facts.triples.T
        return offsets_of(np.bincount(predicates)), objects[np.argsort(predicates, kind="stable")]


def _most_doubtful(knowledge: Knowledge, facts: Facts) -> Ids:
    """Those whose ends lie furthest apart for their predicate, given that common answers lie nearer to everything."""
    count = max(FEWEST_JUDGED, int(JUDGED_SHARE * len(facts)))
    if count >= len(facts):
        return np.arange(len(facts))
    questions, predicates = end_questions(facts, knowledge.relations), facts.triples[:, 1]
    log_uses = knowledge.census.profiles(questions.answers, questions.roles)[:, 0].clip(min=0)
    of_object, of_subject = np.split(knowledge.embedding.own_distances(questions) + log_uses, 2)
    doubts = 2 * of_object + of_subject
    usual = np.bincount(predicates, doubts)[predicates] / np.bincount(predicates)[predicates]
    return np.argsort(usual - doubts, kind="stable")[:count]


def _cases(rehearsal: Rehearsal, facts: Facts, rows: Ids, swapped: bool) -> Iterator[Arrays]:
    knowledge, usable = rehearsal.knowledge, np.flatnonzero(rehearsal.has_ends(facts))
    for start in range(0, len(usable), AT_A_TIME):
        some = usable[start : start + AT_A_TIME]
        described = describe(knowledge, end_questions(facts.take(some), knowledge.relations), 2)
        if len(possible := np.flatnonzero(described.possible)):
            features = described.features[possible]
            yield {"features": features, "swapped": np.full(len(possible), swapped), "rows": rows[some[possible]]}
