"""Filtered ranking metrics on a folder of train, valid and test files."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from kgstar.completion.options import Options
from kgstar.completion.ranking import Ranker
from kgstar.completion.trained import Trained
from kgstar.errors import KgstarError
from kgstar.evidence.filed import are_filed
from kgstar.graph import columns
from kgstar.graph.encoding import Encoding, encode
from kgstar.graph.facts import Facts, Ids
from kgstar.graph.questions import Answers, Questions, end_questions
from kgstar.graph.statements import Statements
from kgstar.progress import task
from kgstar.readers import read_statements
from kgstar.training.ranks import filtered_ranks

DEEPEST = 200  # with evidence, a lower rank counts as none
MOST_HELD_OUT = 5000
type Ranks = NDArray[np.float64]


def load_benchmark(folder: Path, held_out: bool = False) -> tuple[Encoding, Facts]:
    """What to train on, and the facts to ask. A term that training lacks gets an id past the last."""
    if not folder.is_dir():
        raise KgstarError(f"{folder} is not a folder.")
    train, valid, test = (
        sorted(path for path in folder.iterdir() if path.name.lower().partition(".")[0] in names)
        for names in (("train",), ("valid", "validation", "dev"), ("test",))
    )
    if not train or not (test or held_out):
        raise KgstarError(f"{folder} needs files named train.* and test.*, such as train.txt.")
    encoding = encode(read_statements(train + valid, names=True))
    if not held_out:
        return encoding, in_ids(encoding, read_statements(test, names=True))
    order = np.random.default_rng(0).permutation(len(encoding.facts))
    asked, kept = np.split(order, [min(len(order) // 10, MOST_HELD_OUT)])
    return replace(encoding, facts=encoding.facts.take(kept), rows=encoding.rows[kept]), encoding.facts.take(asked)


def evaluate(folder: Path, options: Options, device: torch.device, held_out: bool) -> list[dict[str, Any]]:
    encoding, test = load_benchmark(folder, held_out)
    if not len(test):
        raise KgstarError(f"{folder} has no statement to test on.")
    trained, start = Trained(encoding, options, device), time.perf_counter()
    questions, askable, true = benchmark_questions(encoding, test)
    rows = []
    for ranking in ["embedding", "evidence"][: 1 + options.evidence]:
        ranker, embedding = trained.ranker if ranking == "evidence" else None, trained.embedding
        seconds, ranks = time.perf_counter() - start, np.full(2 * len(test), np.inf)
        with task(f"Ranking by {ranking}"):
            ranks[askable] = (
                listed_ranks(ranker, questions, true) if ranker else filtered_ranks(embedding, questions, true)
            )
        rows += [
            {"ranking": ranking, "questions": name, **_metrics(ranks[chosen]), "train_seconds": round(seconds, 1)}
            for name, chosen in _slices(test, askable).items()
            if chosen.any()
        ]
    return rows


def benchmark_questions(encoding: Encoding, test: Facts) -> tuple[Questions, columns.Mask, Answers]:
    """The questions whose triple training knows, without unknown qualifiers; which those are; and all true answers."""
    entities, relations = len(encoding.entities), len(encoding.relations)
    known = (test.triples < [entities, relations, entities]).all(1)
    asked = test.take(np.flatnonzero(known))
    rows = end_questions(
        asked.keep_pairs((asked.pairs[:, 0] < relations) & (asked.pairs[:, 1] < entities)), relations
    ).rows
    every = end_questions(encoding.facts + asked, relations)
    questions = Questions(rows, end_questions(asked, relations).identity)
    return questions, np.tile(known, 2), Answers(every.identity, every.answers)


def in_ids(encoding: Encoding, statements: Statements) -> Facts:
    def ids(terms: Ids, under: Ids | None = None) -> Ids:
        texts = columns.take(statements.terms, terms).to_pylist()
        found = encoding.relation_ids(texts) if under is None else encoding.ids_of(texts, under.tolist())
        return np.where(found < 0, len(encoding.entities) + len(encoding.relations) + terms, found)

    (subjects, predicates, objects), (keys, values) = statements.triples.T, statements.pairs.T
    predicates, keys = ids(predicates), ids(keys)
    under = [np.where(found < len(encoding.relations), found, -1) for found in (predicates, keys)]
    triples = np.stack([ids(subjects, np.full(len(subjects), -1)), predicates, ids(objects, under[0])], axis=1)
    pairs = np.split(np.stack([keys, ids(values, under[1])], axis=1), statements.offsets[1:-1])
    return Facts.of(
        (triple, map(tuple, listed.tolist())) for triple, listed in zip(triples.tolist(), pairs, strict=False)
    )


def listed_ranks(ranker: Ranker, questions: Questions, true: Answers) -> Ranks:
    """Ranks in the lists that `predict` gives. Other true answers are filtered only after it has answered."""
    ranks, crowded = np.full(len(questions), np.inf), true.under(questions.identity).counts > DEEPEST // 4
    for rows, top in ((np.flatnonzero(~crowded), DEEPEST + DEEPEST // 4), (np.flatnonzero(crowded), 5 * DEEPEST)):
        for some in np.array_split(rows, 1 + len(rows) // 2048) if len(rows) else ():
            batch = questions.take(some)
            listed = ranker.entities(batch, top).answers
            wrong = ~are_filed(true.under(batch.identity), listed)
            found, places = np.nonzero(listed == batch.answers[:, None])
            ranks[some[found]] = 1 + wrong.cumsum(1)[found, places]
    return np.where(ranks > DEEPEST, np.inf, ranks)


def _slices(test: Facts, askable: columns.Mask) -> dict[str, columns.Mask]:
    objects, counts = np.arange(2 * len(test)) < len(test), np.tile(test.counts, 2)
    slices = {"all": np.ones_like(objects), "known terms": askable, "object": objects, "subject": ~objects}
    return slices | {
        "0 qualifiers": counts == 0,
        "1 qualifier": counts == 1,
        "2 qualifiers": counts == 2,
        "3+ qualifiers": counts > 2,
    }


def _metrics(ranks: Ranks) -> dict[str, float]:
    hits = {f"hits@{k}": round(float((ranks <= k).mean()), 4) for k in (1, 3, 10)}
    return {"count": len(ranks), "mrr": round(float((1 / ranks).mean()), 4), **hits}
