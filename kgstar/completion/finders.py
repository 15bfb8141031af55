"""Learning the search itself, by running it on a rehearsal and seeing which of its finds were hidden."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from kgstar.budget import Budget
from kgstar.completion.continuing import Change
from kgstar.completion.gaps import Gaps, bare, open_ends, open_keys
from kgstar.completion.learner import FOLDS, Learner, fit_folds, fit_odds, learner_in, states_of
from kgstar.completion.nearness import Numbers
from kgstar.completion.rehearsal import Rehearsal
from kgstar.completion.search import (
    Passed,
    claim_hashes,
    describe_claims,
    exact_hashes,
    judged,
    pair_hashes,
    relations_of,
    restrained,
    screened,
    shortlists,
)
from kgstar.completion.shortlist import LOG_SHARE
from kgstar.graph.columns import Mask, firsts, groups_of
from kgstar.graph.facts import Facts, Ids
from kgstar.graph.hashes import Hashes, hashed, occur_in, occur_in_sorted
from kgstar.graph.questions import answered, first_value_questions
from kgstar.progress import Report
from kgstar.training.tensors import Tensors, load_tensors, save_tensors

STATEMENTS, QUALIFIERS, DETAILS = KINDS = "statements", "qualifiers", "qualifiers of proposals"
SCREEN_QUESTIONS, MOST_QUESTIONS, FEWEST_QUESTIONS = 60_000, 400_000, 16_000
LEAST_LOGIT, FEWEST_HITS = -4.6, 10
WELL_TRIED = 2000  # questions of one sort: if none of them passed the screen, the search leaves that sort out
_BY_CLAIM = ("logits", "screen_logits", "hits", "relations")
_ARRAYS = (*_BY_CLAIM, "hidden", "tried", "best", "worth")


@dataclass(frozen=True)
class Finder:
    """One kind of search, and how it did: a row for each claim that it judged, by a judge that had not seen it."""

    screen: Learner
    least: float
    judges: list[Learner]
    logits: Numbers
    screen_logits: Numbers
    hits: Mask
    relations: Ids  # predicates, or keys
    hidden: Numbers  # by relation, how many claims there were to find
    tried: Ids  # by sort of question, how many were asked
    best: Numbers  # the greatest logit that the screen gave there
    worth: Numbers  # how much one of them found, where a sure claim outweighs many weak ones

    def verdicts(self, features: NDArray[np.float16]) -> Numbers:
        """The logits of claims, as `describe_claims` sees them."""
        return restrained(judged(self.judges, features), self.screen, features)

    def least_for(self, wanted: Mask) -> float:
        """A logit of the screen that nearly all of the `wanted` claims passed with room to spare."""
        if len(wanted) < 1000:
            return self.least
        surest = np.argsort(-self.logits)[: max(500, int(wanted.sum()))]
        return max(self.least, float(np.quantile(self.screen_logits[surest], 0.005)) - 0.25)

    def promising(self, gaps: Gaps, least: float) -> Gaps:
        """The questions whose sort may find something, those likeliest to first."""
        hopeful = (self.tried < WELL_TRIED) | (self.best >= least)
        return gaps.take(np.flatnonzero(hopeful[gaps.sorts])).by_sort(np.where(self.tried > 0, self.worth, 1))

    def renumbered(self, change: Change) -> Finder:
        """For a later graph's relations."""
        later = np.full(change.earlier_relations + 1, -1)
        later[change.relations] = np.arange(len(change.relations))
        kept, roles = later[self.relations] >= 0, change.by_relation(3)
        sorts = np.where(roles[:, None] < 0, -1, 2 * roles[:, None] + [0, 1]).ravel()
        moved = {name: getattr(self, name)[kept] for name in _BY_CLAIM}
        moved["relations"] = later[moved["relations"]]
        for name in ("tried", "best", "worth"):
            moved[name] = np.append(getattr(self, name), 0)[sorts]
        return replace(self, hidden=np.append(self.hidden, 0)[change.relations], **moved)


@dataclass(frozen=True)
class _Trial:
    rehearsal: Rehearsal
    gaps: Gaps
    hidden: Hashes
    hidden_relations: Ids
    neutral: Hashes  # true, but hidden for another purpose


def fit_finder(
    kind: str, rehearsals: Sequence[Rehearsal], seed: int, report: Report, budget: Budget, share: float
) -> Finder | None:
    """None if the rehearsals find too little to learn from. On a large graph a sample of the questions is asked."""
    trials, random = [_TRIALS[kind](rehearsal) for rehearsal in rehearsals], np.random.default_rng(seed)
    orders = [random.permutation(len(trial.gaps)) for trial in trials]
    for trial, order in zip(trials, orders, strict=True):
        _screen_sample(trial, order[:1])  # builds what later questions reuse, so that their pace can be measured
    samples, start, end, asked = [], time.monotonic(), budget.deadline(share), 0
    fewest = FEWEST_QUESTIONS // (4 if kind == DETAILS else 1)  # far more of those have an answer to find
    for first in range(0, SCREEN_QUESTIONS // len(trials), fewest):
        if first and budget.overdue(start + (end - start) / 3):
            break
        for trial, order in zip(trials, orders, strict=True):
            samples += _screen_sample(trial, some := order[: SCREEN_QUESTIONS // len(trials)][first : first + fewest])
            asked += len(some)
    if sum(hits.sum() for _, hits, _ in samples) < FEWEST_HITS:
        return None
    pace = asked / (time.monotonic() - start)
    budget.foreseen += len(trials[0].gaps) / pace
    features, hits, weights = (np.concatenate(column) for column in zip(*samples, strict=True))
    screen = fit_odds(features, hits, weights, seed)
    affordable = max((end - time.monotonic()) * pace / 2 / len(trials), fewest)
    budget.hurried |= affordable < min(MOST_QUESTIONS, len(trials[0].gaps))
    chosen = [np.sort(order[: int(min(MOST_QUESTIONS, affordable))]) for order in orders]

    def going_on(done: float) -> bool:
        report(done)
        return True

    passed = [
        screened(trial.rehearsal.knowledge, trial.gaps.take(some).by_sort(), screen, LEAST_LOGIT, going_on)
        for trial, some in zip(trials, chosen, strict=True)
    ]
    return _judged_finder(trials, passed, screen, seed)


def _judged_finder(trials: list[_Trial], passed: list[Passed], screen: Learner, seed: int) -> Finder | None:
    claims, sampled = [some.claims() for some in passed], len(passed[0].gaps) / max(len(trials[0].gaps), 1)
    most, relations = 1000 + int(sampled * len(trials[0].rehearsal.facts)), trials[0].gaps.relations
    least = max([LEAST_LOGIT, *(float(logits[most]) for _, logits in claims if len(logits) > most)])
    rows: list[tuple[np.ndarray, ...]] = []
    for trial, some, (found, logits) in zip(trials, passed, claims, strict=True):
        kept = np.flatnonzero((logits >= least) & ~occur_in(claim_hashes(found), trial.neutral))
        if len(kept):
            found = found.take(kept)
            features = describe_claims(trial.rehearsal.knowledge, found).features
            own = hashed(claim_hashes(found), np.full(len(found), len(rows)))
            folds = (hashed(*found.triples.T) % FOLDS).astype(np.int64)
            columns = (
                features,
                logits[kept],
                occur_in(exact_hashes(found), trial.hidden),
                relations_of(found),
                folds,
                own,
            )
            fair = _fairly_sampled(found, features, screen, trial.gaps, some.gaps)
            rows.append(tuple(column[fair] for column in columns))
    if sum(row[2].sum() for row in rows) < FEWEST_HITS:
        return None
    features, screen_logits, hits, of_relations, folds, own = (
        np.concatenate(column) for column in zip(*rows, strict=True)
    )
    judges, logits = fit_folds(features, hits, folds, seed)
    logits = restrained(logits, screen, features)
    best = best_of_each(own, logits)
    hidden = sampled * np.bincount(np.concatenate([trial.hidden_relations for trial in trials]), minlength=relations)
    by_claim = logits[best], screen_logits[best], hits[best], of_relations[best]
    return Finder(screen, least, judges, *by_claim, hidden.astype(np.float32), *_by_sort(passed, 6 * relations))


def _fairly_sampled(found: Facts, features: np.ndarray, screen: Learner, gaps: Gaps, sample: Gaps) -> Mask:
    """A statement that both its ends find is twice as likely to be in a sample. It counts only from the better end."""
    if len(found.pairs) or len(sample) == len(gaps):
        return np.ones(len(found), np.bool_)
    subjects, predicates, objects = found.triples.T
    ends = np.stack([hashed(subjects, predicates), hashed(objects, predicates + gaps.relations)], axis=1)
    asked, sampled = (occur_in(ends.ravel(), hashed(some.owners, some.roles)).reshape(-1, 2) for some in (gaps, sample))
    better = np.where(asked, screen.logits(features.reshape(len(found), 2, -1)), -np.inf).argmax(1)
    return np.asarray(sampled[np.arange(len(found)), better])


def _by_sort(passed: list[Passed], count: int) -> tuple[Ids, Numbers, Numbers]:
    tried = np.bincount(np.concatenate([some.gaps.sorts for some in passed]), minlength=count)
    sorts = np.concatenate([some.gaps.sorts[some.rows] for some in passed])
    logits, best = np.concatenate([some.logits for some in passed]), np.full(count, -np.inf, np.float32)
    np.maximum.at(best, sorts, logits)
    return tried, best, (np.bincount(sorts, (1 + np.exp(-logits)) ** -4.0, count) / (tried + 1)).astype(np.float32)


def best_of_each(hashes: Hashes, logits: np.ndarray) -> Ids:
    """A qualifier can be found for several statements of one triple. It is proposed for the likeliest."""
    order = np.argsort(-logits, kind="stable")
    return order[np.sort(np.unique(hashes[order], return_index=True)[1])]


def _screen_sample(trial: _Trial, asked: Ids) -> list[tuple[np.ndarray, Mask, Numbers]]:
    """Every hit among the answers to some questions, and a weighted sample of the misses."""
    knowledge = trial.rehearsal.knowledge

    def sample(chosen: Ids) -> tuple[np.ndarray, Mask, Numbers]:
        questions = trial.gaps.questions(asked[chosen])
        shortlist = shortlists(knowledge, questions)
        rows, places = np.nonzero(shortlist.candidates >= 0)
        found = answered(questions.take(rows), shortlist.candidates[rows, places], knowledge.relations)
        hashes, features = exact_hashes(found), shortlist.features[rows, places]
        hits = occur_in_sorted(hashes, trial.hidden)
        chance = np.where(hits, 1, (0.1 + 10 * np.exp(features[:, LOG_SHARE])).clip(max=1)).astype(np.float32)
        kept = hashed(hashes, asked[chosen[rows]]) % 1024 < 1024 * chance
        return features[kept].astype(np.float16), hits[kept], np.reciprocal(chance[kept])

    return knowledge.in_batches(len(asked) if len(trial.hidden) else 0, sample)


def _trial(rehearsal: Rehearsal, gaps: Gaps, hidden: Facts, neutral: Hashes | None = None) -> _Trial:
    if len(hidden.pairs):  # a long context is cut as the search cuts it
        asked = first_value_questions(hidden, rehearsal.knowledge.relations)
        hidden = answered(asked, asked.answers, rehearsal.knowledge.relations)
    hashes, places = np.unique(exact_hashes(hidden), return_index=True)
    neutral = hashes[:0] if neutral is None else neutral[~occur_in(neutral, claim_hashes(hidden))]
    return _Trial(rehearsal, gaps, hashes, relations_of(hidden)[places], neutral)


def _statement_trial(rehearsal: Rehearsal) -> _Trial:
    return _trial(rehearsal, open_ends(rehearsal.knowledge), bare(rehearsal.facts.triples[rehearsal.hiding.triples]))


def _qualifier_trial(rehearsal: Rehearsal) -> _Trial:
    facts, hiding, knowledge = rehearsal.facts, rehearsal.hiding, rehearsal.knowledge
    hidden = facts.keep_pairs(~hiding.pairs).take(facts.owners[hiding.pairs]).with_first(facts.pairs[hiding.pairs])
    neutral = pair_hashes(facts)[hiding.siblings[facts.owners]]
    return _trial(rehearsal, open_keys(knowledge, knowledge.facts), hidden, neutral)


def _detail_trial(rehearsal: Rehearsal) -> _Trial:
    facts = rehearsal.hidden(siblings=False)
    triples = bare(facts.triples[firsts(groups_of(*facts.triples.T))])
    gaps = open_keys(rehearsal.knowledge, triples.take(np.flatnonzero(rehearsal.has_ends(triples))))
    return _trial(rehearsal, gaps, bare(facts.triples[facts.owners]).with_first(facts.pairs))


_TRIALS: dict[str, Callable[[Rehearsal], _Trial]] = {
    STATEMENTS: _statement_trial,
    QUALIFIERS: _qualifier_trial,
    DETAILS: _detail_trial,
}


def save_finders(finders: dict[str, Finder], folder: Path) -> None:
    tensors: Tensors = {}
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
