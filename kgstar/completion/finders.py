"""Learning the search itself, by running it on a rehearsal and seeing which of its finds were hidden."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from kgstar.completion.gaps import bare, open_ends, open_keys
from kgstar.completion.learner import FOLDS, Learner, fit_folds, fit_odds, learner_in, states_of
from kgstar.completion.rehearsal import Rehearsal
from kgstar.completion.search import (
    claim_hashes,
    describe_claims,
    exact_hashes,
    pair_hashes,
    relations_of,
    screened,
    shortlists,
)
from kgstar.completion.shortlist import LOG_SHARE, Numbers
from kgstar.graph.columns import Mask, firsts, groups_of
from kgstar.graph.facts import Facts, Ids
from kgstar.graph.questions import Hashes, Questions, answered, first_value_questions, hashed
from kgstar.progress import Report
from kgstar.training.tensors import load_tensors, save_tensors

STATEMENTS, QUALIFIERS, DETAILS = KINDS = "statements", "qualifiers", "qualifiers of proposals"
SCREEN_QUESTIONS, LEAST_LOGIT, FEWEST_HITS = 60_000, -4.6, 10
_ARRAYS = ("logits", "hits", "relations", "hidden")


@dataclass(frozen=True)
class Finder:
    """One kind of search, and how it did: a row for each claim that it judged, by a judge that had not seen it."""

    screen: Learner
    least: float
    judges: list[Learner]
    logits: Numbers
    hits: Mask
    relations: Ids  # predicates, or keys
    hidden: Ids  # by relation, how many claims there were to find


@dataclass(frozen=True)
class _Trial:
    rehearsal: Rehearsal
    questions: Questions
    hidden: Hashes
    hidden_relations: Ids
    neutral: Hashes  # true, but hidden for another purpose


def fit_finder(kind: str, rehearsals: Sequence[Rehearsal], seed: int, report: Report) -> Finder | None:
    """None if the rehearsals find too little to learn from."""
    trials, random = [_TRIALS[kind](rehearsal) for rehearsal in rehearsals], np.random.default_rng(seed)
    samples = [part for trial in trials for part in _screen_sample(trial, SCREEN_QUESTIONS // len(trials), random)]
    if sum(hits.sum() for _, hits, _ in samples) < FEWEST_HITS:
        return None
    features, hits, weights = (np.concatenate(column) for column in zip(*samples, strict=True))
    screen = fit_odds(features, hits, weights, seed)
    passed = [screened(trial.rehearsal.knowledge, trial.questions, screen, LEAST_LOGIT, report) for trial in trials]
    most = 1000 + len(rehearsals[0].facts)
    least = max([LEAST_LOGIT, *(float(logits[most]) for _, logits in passed if len(logits) > most)])
    rows: list[tuple[np.ndarray, ...]] = []
    for trial, (found, logits) in zip(trials, passed, strict=True):
        found = found.take(np.flatnonzero((logits >= least) & ~np.isin(claim_hashes(found), trial.neutral)))
        if len(found):
            features = describe_claims(trial.rehearsal.knowledge, found).features
            own = hashed(claim_hashes(found), np.full(len(found), len(rows)))
            folds = (hashed(*found.triples.T) % FOLDS).astype(np.int64)
            rows.append((features, np.isin(exact_hashes(found), trial.hidden), relations_of(found), folds, own))
    if sum(row[1].sum() for row in rows) < FEWEST_HITS:
        return None
    features, hits, relations, folds, own = (np.concatenate(column) for column in zip(*rows, strict=True))
    judges, logits = fit_folds(features, hits, folds, seed)
    best = best_of_each(own, logits)
    hidden = np.concatenate([trial.hidden_relations for trial in trials])
    counts = np.bincount(hidden, minlength=rehearsals[0].knowledge.relations)
    return Finder(screen, least, judges, logits[best], hits[best], relations[best], counts)


def best_of_each(hashes: Hashes, logits: np.ndarray) -> Ids:
    """A qualifier can be found for several statements of one triple. It is proposed for the likeliest."""
    order = np.argsort(-logits, kind="stable")
    return order[np.sort(np.unique(hashes[order], return_index=True)[1])]


def _screen_sample(trial: _Trial, most: int, random: np.random.Generator) -> list[tuple[np.ndarray, Mask, Numbers]]:
    """Every hit among the answers to some questions, and a weighted sample of the misses."""
    knowledge, questions = (
        trial.rehearsal.knowledge,
        trial.questions.take(random.permutation(len(trial.questions))[:most]),
    )

    def sample(chosen: Ids) -> tuple[np.ndarray, Mask, Numbers]:
        shortlist = shortlists(knowledge, questions.take(chosen))
        rows, places = np.nonzero(shortlist.candidates >= 0)
        found = answered(questions.take(chosen[rows]), shortlist.candidates[rows, places], knowledge.relations)
        hashes, features = exact_hashes(found), shortlist.features[rows, places]
        hits = trial.hidden[np.searchsorted(trial.hidden, hashes) % len(trial.hidden)] == hashes
        chance = np.where(hits, 1, (0.1 + 10 * np.exp(features[:, LOG_SHARE])).clip(max=1)).astype(np.float32)
        kept = hashed(hashes, chosen[rows]) % 1024 < 1024 * chance
        return features[kept].astype(np.float16), hits[kept], np.reciprocal(chance[kept])

    return knowledge.embedding.in_batches(len(questions) if len(trial.hidden) else 0, sample)


def _trial(rehearsal: Rehearsal, questions: Questions, hidden: Facts, neutral: Hashes | None = None) -> _Trial:
    if len(hidden.pairs):  # a long context is cut as the search cuts it
        asked = first_value_questions(hidden, rehearsal.knowledge.relations)
        hidden = answered(asked, asked.answers, rehearsal.knowledge.relations)
    hashes, places = np.unique(exact_hashes(hidden), return_index=True)
    neutral = hashes[:0] if neutral is None else np.setdiff1d(neutral, claim_hashes(hidden))
    return _Trial(rehearsal, questions, hashes, relations_of(hidden)[places], neutral)


def _statement_trial(rehearsal: Rehearsal) -> _Trial:
    return _trial(rehearsal, open_ends(rehearsal.knowledge), bare(rehearsal.facts.triples[rehearsal.hiding.triples]))


def _qualifier_trial(rehearsal: Rehearsal) -> _Trial:
    facts, hiding, knowledge = rehearsal.facts, rehearsal.hiding, rehearsal.knowledge
    hidden = facts.keep_pairs(~hiding.pairs).take(facts.owners[hiding.pairs]).with_first(facts.pairs[hiding.pairs])
    neutral = pair_hashes(facts)[hiding.siblings[facts.owners]]
    return _trial(rehearsal, open_keys(knowledge, knowledge.facts), hidden, neutral)


def _detail_trial(rehearsal: Rehearsal) -> _Trial:
    facts = rehearsal.hidden(siblings=False)
    triples = facts.triples[firsts(groups_of(*facts.triples.T))]
    questions = open_keys(rehearsal.knowledge, bare(triples[rehearsal.present[triples[:, ::2]].all(1)]))
    return _trial(rehearsal, questions, bare(facts.triples[facts.owners]).with_first(facts.pairs))


_TRIALS: dict[str, Callable[[Rehearsal], _Trial]] = {
    STATEMENTS: _statement_trial,
    QUALIFIERS: _qualifier_trial,
    DETAILS: _detail_trial,
}


def save_finders(finders: dict[str, Finder], folder: Path) -> None:
    tensors: dict[str, torch.Tensor] = {}
    for kind, finder in finders.items():
        judges = {f"{kind}.judge{fold}": judge for fold, judge in enumerate(finder.judges)}
        tensors |= states_of({f"{kind}.screen": finder.screen, **judges})
        tensors |= {f"{kind}.{name}": torch.tensor(getattr(finder, name)) for name in (*_ARRAYS, "least")}
    save_tensors(tensors, folder / "finders.safetensors")


def load_finders(folder: Path) -> dict[str, Finder]:
    tensors, finders = load_tensors(folder / "finders.safetensors"), {}
    for kind in KINDS:
        if screen := learner_in(tensors, f"{kind}.screen"):
            judges = [judge for fold in range(FOLDS) if (judge := learner_in(tensors, f"{kind}.judge{fold}"))]
            arrays = (tensors[f"{kind}.{name}"].numpy() for name in _ARRAYS)
            finders[kind] = Finder(screen, float(tensors[f"{kind}.least"]), judges, *arrays)
    return finders
