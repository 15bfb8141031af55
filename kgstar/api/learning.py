"""Training, and asking a trained model."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

lazy import pandas as pd

from kgstar.api.base import PROPOSALS, REVIEWED, WorkspaceBase
from kgstar.budget import Budget
from kgstar.completion.options import MODEL, PART, REVISION, Options
from kgstar.errors import KgstarError
lazy from kgstar.completion.asking import Question, answer
lazy from kgstar.completion.batch import reply_lines
lazy from kgstar.completion.evaluation import evaluate
lazy from kgstar.completion.shelf import Shelf
lazy from kgstar.completion.trained import Trained
lazy from kgstar.graph.files import load_encoding, load_names
lazy from kgstar.graph.names import Names
lazy from kgstar.patterns import patterns_of
lazy from kgstar.review.learning import join_accepted
lazy from kgstar.review.regions import projected_regions
lazy from kgstar.training.devices import find_device

type Qualifiers = Mapping[str, Any] | Iterable[tuple[str, Any]]
log = logging.getLogger("kgstar")


class Learning(WorkspaceBase):
    _loaded: tuple[tuple[str, str | None], Trained] | None = None
    _loaded_names: tuple[str, Names] | None = None

    def train(
        self,
        model: str = "shrinke",
        *,
        device: str | None = None,
        time_budget: float | None = None,
        fresh: bool = False,
        **options: Any,
    ) -> None:
        """Make all that `predict` needs, unless the workspace has it. Accepted proposals are learnt from.

        The options are `recipe`, `evidence`, `seed`, `parts`, `epochs` and `dimension`, as for `kgstar train`. The
        `time_budget` is in seconds. After a small change to the graph the model is continued, unless `fresh`.
        """
        with self._training(Options(model, **options), device, Budget(time_budget), fresh) as trained:
            learner = trained.ranker.of_entities
        if learner is None:
            count = len(trained.encoding.facts)
            log.warning(f"With {count} statements there is too little to rehearse on, so confidences are kept low.")

    def predict(
        self,
        subject: str | None = None,
        predicate: str | None = None,
        object: str | None = None,
        qualifiers: Qualifiers = (),
        *,
        model: str | None = None,
        top: int = 10,
        device: str | None = None,
    ) -> pd.DataFrame:
        """The likeliest terms for the one position that is None. Terms are typed as for the command."""
        _check_top(top)
        trained = self._ready(model, device)

        question = self._question(subject, predicate, object, qualifiers)
        (reply,) = answer(trained.encoding, trained.ranker, [question], top)
        if reply.error:
            raise KgstarError(reply.error)
        labels = self._names().display(reply.terms)
        return pd.DataFrame({"confidence": reply.confidences, "label": labels, "term": reply.terms})

    def predict_batch(
        self, lines: Iterable[str], *, model: str | None = None, top: int = 10, device: str | None = None
    ) -> Iterator[str]:
        """For each line of JSON that asks a question, one that answers it."""
        _check_top(top)
        trained = self._ready(model, device)

        return reply_lines(lines, partial(answer, trained.encoding, trained.ranker, top=top), top)

    def evaluate(
        self,
        folder: str | os.PathLike[str],
        model: str = "shrinke",
        *,
        held_out: bool = False,
        device: str | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Train on a folder's train and valid files, and rank its test file or a `held_out` tenth of them."""
        chosen = Options(model, **options)

        return pd.DataFrame(evaluate(Path(folder), chosen, find_device(device), held_out))

    def rules(self, model: str | None = None, *, device: str | None = None) -> pd.DataFrame:
        """The patterns that a trained model's geometry holds, with their support and precision in the graph."""
        trained = self._ready(model, device)

        return patterns_of(trained.knowledge, trained.encoding, self._names())

    def region(
        self,
        subject: str,
        predicate: str,
        qualifiers: Qualifiers = (),
        *,
        model: str | None = None,
        device: str | None = None,
    ) -> dict[str, Any]:
        """The box in which the embedding expects the object, as each qualifier is added, in two of its dimensions."""
        trained = self._ready(model, device)

        question = self._question(subject, predicate, None, qualifiers)
        regions = projected_regions(trained.knowledge.embedding, trained.encoding, self._names(), question)
        return regions | {"model": trained.options.model}

    def _join_accepted(self) -> None:
        """Only `train` and `complete` call this, so that no decision makes the proposals stale during a review."""
        self._given_stage()
        if (decisions := self._ledger.decisions()) or REVIEWED in self._storage.stages():
            with self._storage.transaction() as changes:
                join_accepted(self._storage, changes, REVIEWED, self._given_stage(), decisions)

    @contextmanager
    def _training(
        self, options: Options, device: str | None, budget: Budget, fresh: bool, searching: bool = False
    ) -> Iterator[Trained]:
        """A model that makes whatever it lacks."""
        self._given_stage()
        with self._storage.training():
            self._join_accepted()
            self._drop_damaged()
            self._loaded = None
            yield self._model(options, device, searching, budget=budget, training=True, fresh=fresh)
        if budget.hurried:
            log.warning("The time budget cut some steps short. A run with more time does them again in full.")

    def _drop_damaged(self) -> None:
        made = (stage for name, stage in self._storage.stages().items() if name.startswith((MODEL, PART, PROPOSALS)))
        if sum(map(self._storage.drop_if_damaged, made)):
            with self._storage.transaction() as changes:
                changes.stages.pop(PROPOSALS, None)  # or `complete` would find nothing to do

    def _model(self, options: Options, device: str | None, searching: bool = False, **shelving: Any) -> Trained:
        graph = self._graph_stage()
        shelf = Shelf(self._storage, graph.made_from, **shelving)
        return Trained(self._storage.load(graph, load_encoding), options, find_device(device), shelf, searching)

    def _stored_options(self, model: str | None, **changes: Any) -> Options:
        """How this model was last trained. Without a name, that is shrinke unless only another has been trained."""
        stored = {
            name.removeprefix(MODEL): stage.notes["options"]
            for name, stage in self._storage.stages().items()
            if name.startswith(MODEL)
        }
        model = model or (next(iter(stored)) if len(stored) == 1 else "shrinke")
        return replace(Options(**stored.get(model, {"model": model})), **changes)

    def _ready(self, model: str | None, device: str | None) -> Trained:
        """A model that `train` has made for the graph as it is now."""
        self._graph_stage()
        options = self._stored_options(model)
        stage, command = self._current(options.stage), f"Run `kgstar train --model {options.model}`"
        if options.stage not in self._storage.stages():
            raise KgstarError(f"No model {options.model!r} has been trained here. {command} first.")
        if stage is None or stage.notes["revision"] != REVISION:
            raise KgstarError(f"The graph or kgstar has changed since {options.model} was trained. {command} again.")
        loaded = self._loaded
        if loaded is None or loaded[0] != (stage.folder, device):
            loaded = self._loaded = (stage.folder, device), self._model(options, device)
        return loaded[1]

    def _names(self) -> Names:
        graph = self._given_stage()
        if self._loaded_names is None or self._loaded_names[0] != graph.folder:
            self._loaded_names = graph.folder, self._storage.load(graph, load_names)
        return self._loaded_names[1]

    def _question(self, subject: Any, predicate: Any, object_: Any, qualifiers: Qualifiers) -> Question:
        names = self._names()

        def term(typed: Any, relation: bool = False) -> str | None:
            return None if typed is None else names.resolve(str(typed), relation)

        pairs = [(names.resolve(str(key), key=True), term(value)) for key, value in pairs_in(qualifiers)]
        return Question(term(subject), term(predicate, relation=True), term(object_), pairs)


def pairs_in(qualifiers: Qualifiers) -> list[tuple[str, Any]]:
    return list(qualifiers.items() if isinstance(qualifiers, Mapping) else qualifiers)


def _check_top(top: int) -> None:
    if top < 1:
        raise KgstarError("The number of answers must be at least 1.")
