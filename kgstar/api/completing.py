"""Finding what the graph lacks, saying why, and finding what it has wrong."""

import logging
import os
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

lazy import numpy as np
lazy import pandas as pd

from kgstar.api.base import PROPOSALS
from kgstar.api.learning import Learning, Qualifiers
from kgstar.api.reading import Input, Reading
from kgstar.api.writing import Writing, basis_of, check_confidence
from kgstar.budget import Budget
from kgstar.errors import KgstarError
from kgstar.storage import Stage
from kgstar.writers import check_output
lazy from kgstar.completion.asking import ids_of
lazy from kgstar.completion.completer import Completer, Scope
lazy from kgstar.completion.proposals import proposals_saver
lazy from kgstar.completion.report import COLUMNS, rehearsal_report
lazy from kgstar.completion.suspects import STAGE, suspicion
lazy from kgstar.completion.trained import Trained
lazy from kgstar.graph import columns
lazy from kgstar.graph.files import load_statements
lazy from kgstar.review.curves import rehearsal_curves
lazy from kgstar.review.learning import claim_of, corrected, still_proposed, with_vetoes
lazy from kgstar.review.listing import Basis

MIN_CONFIDENCE, MISSING_SHARE = 0.2, 0.1
TERMS = ("subject", "predicate", "object", "key", "value")
log = logging.getLogger("kgstar")


class Completing(Reading, Learning, Writing):
    _loaded_completer: tuple[Trained, float, Completer] | None = None

    def complete(
        self,
        *sources: Input,
        model: str | None = None,
        output: str | os.PathLike[str] | None = None,
        format: str | None = None,
        min_confidence: float = MIN_CONFIDENCE,
        missing_share: float = MISSING_SHARE,
        subject: str | Iterable[str] = (),
        predicate: str | Iterable[str] = (),
        top: int | None = None,
        device: str | None = None,
        time_budget: float | None = None,
        fresh: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """Ingest and train as needed, find what is missing, and return `proposals()`.

        Options of `train` that are not given stay as that model was last trained.
        """
        check_confidence("min_confidence", min_confidence)
        _check_share("missing", missing_share)
        if top is not None and top < 1:
            raise KgstarError("The number of proposals must be at least 1.")
        if output is not None:
            check_output(output, format)
        chosen, budget = self._stored_options(model, **options), Budget(time_budget)
        if sources:
            self.ingest(*sources)
        with self._training(chosen, device, budget, fresh, searching=True) as trained:
            subjects, predicates = self._ids(trained, subject, False), self._ids(trained, predicate, True)
            search = {"min_confidence": min_confidence, "top": top, "subjects": subjects, "predicates": predicates}
            notes = chosen.notes() | {"missing_share": missing_share, "search": search}
            notes["decisions"] = self._ledger.revision()
            made = trained.shelf.stage(chosen.stage)
            if not trained.shelf.usable(PROPOSALS, notes | {"model": made and made.folder}):
                self._propose(trained, notes)
        del trained  # before the proposals are loaded beside it
        for caution in self._proposed().notes["cautions"]:
            log.warning(caution)
        if output is not None:
            self.export(output, include="proposals", format=format)
        return self.proposals()

    def proposals(self) -> pd.DataFrame:
        """The undecided proposals, best first, with labels and reasons. A row with a key proposes a qualifier."""
        frame: pd.DataFrame = self._decided(self._proposed()).pending.to_pandas()
        return self._with_labels(frame.astype({"statement": "Int64"}))

    def rehearsal(self) -> pd.DataFrame:
        """How the last run's search did on hidden statements, by threshold: overall, and for each predicate or key."""
        notes = self._proposed().notes
        frame = pd.DataFrame(notes["rehearsal"]["rows"], columns=notes["rehearsal"]["columns"])
        return frame.assign(missing_share=notes["missing_share"])

    def explain(
        self,
        subject: str,
        predicate: str,
        object: str,
        qualifier: Qualifiers = (),
        *,
        model: str | None = None,
        device: str | None = None,
    ) -> pd.DataFrame:
        """The reasons for a statement that the graph lacks, or for one `qualifier` of it, strongest first."""
        last = self._current(PROPOSALS)
        trained = self._ready(model or (last.notes["options"]["model"] if last else None), device)

        triple, pairs = ids_of(trained.encoding, self._question(subject, predicate, object, qualifier))
        if len(pairs) > 1 or min([*triple, *(value for _, value in pairs)]) < 0:
            raise KgstarError("Name a subject, a predicate, an object, and at most one qualifier with its value.")
        missing_share = last.notes["missing_share"] if last else MISSING_SHARE
        completer = self._completer(trained, missing_share)
        confidence, reasons = completer.explain(triple, pairs[0] if pairs else None)
        if decisions := self._ledger.decisions():
            stated = {claim_of(trained.encoding, triple, pairs): confidence}
            if pairs and not (trained.encoding.facts.triples == triple).all(1).any():
                stated[claim_of(trained.encoding, triple, [])] = completer.explain(triple, None)[0]
            given = self._storage.load(self._given_stage(), load_statements)
            confidence = corrected(stated, Basis(trained.options.model, missing_share), decisions, given)
        return pd.DataFrame(map(asdict, reasons)).assign(confidence=confidence)

    def check(
        self,
        *,
        model: str | None = None,
        top: int = 100,
        error_share: float = 0.01,
        device: str | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """The given statements whose object is likeliest to be wrong, if a share `error_share` of all are."""
        _check_share("error", error_share)
        trained = self._model(self._stored_options(model, **options), device)

        if kept := self._current(STAGE):
            self._storage.drop_if_damaged(kept)
        statements, chances = self._storage.load(self._graph_stage(), load_statements), suspicion(trained, error_share)
        worst = np.argsort(-chances, kind="stable")[: min(max(top, 0), int(np.isfinite(chances).sum()))]
        rows = trained.encoding.rows[worst]
        terms = (columns.take(statements.terms, ids).to_pylist() for ids in statements.triples[rows].T)
        frame = pd.DataFrame({**dict(zip(TERMS, terms, strict=False)), "statement": rows})
        return self._with_labels(frame.assign(suspicion=chances[worst].round(4)))

    def _proposed(self) -> Stage:
        stage = self._proposals_stage(needed=True, wanted=True)
        assert stage is not None
        return stage

    def _completer(self, trained: Trained, missing_share: float) -> Completer:
        if (
            not self._loaded_completer
            or self._loaded_completer[0] is not trained
            or self._loaded_completer[1] != missing_share
        ):
            completer = Completer(
                trained.knowledge, trained.finders, trained.encoding, self._names(), missing_share, Budget()
            )
            trained.forget_rehearsals()
            self._loaded_completer = trained, missing_share, completer
        return self._loaded_completer[2]

    def _propose(self, trained: Trained, notes: dict[str, Any]) -> None:
        knowledge, finders, graph = trained.knowledge, trained.finders, self._graph_stage()
        trained.forget_rehearsals()
        if graph.made_from != trained.shelf.graph:
            raise KgstarError("Another command changed the graph during training. Run this one again to catch up.")
        statements, decisions = self._storage.load(graph, load_statements), self._ledger.decisions()
        basis, least = basis_of(notes), notes["search"]["min_confidence"]
        encoding = with_vetoes(trained.encoding, decisions)
        completer = Completer(knowledge, finders, encoding, self._names(), notes["missing_share"], trained.shelf.budget)
        scope = Scope(**notes["search"] | {"min_confidence": basis.correction(decisions).least_before(least)})
        found = still_proposed(completer.proposals(scope, statements), basis, decisions, statements, least)
        rows = rehearsal_report(completer, self._names().display(trained.encoding.relations))
        notes = notes | {"rehearsal": {"columns": COLUMNS, "rows": rows}, "cautions": completer.cautions()}
        notes["curves"] = {
            kind: rehearsal_curves(finders[kind], completer.calibrations[kind], confidences)
            for kind, confidences in completer.rehearsed.items()
        }
        save = proposals_saver(found, completer.reasons, trained.options.model)
        model = self._storage.stages()[trained.options.stage]
        trained.shelf.put(PROPOSALS, notes | {"model": model.folder, "continued": model.notes["continued"]}, save)

    def _ids(self, trained: Trained, typed: str | Iterable[str], relation: bool) -> list[int]:
        terms = [self._names().resolve(text, relation) for text in ([typed] if isinstance(typed, str) else typed)]
        ids = trained.encoding.relation_ids(terms) if relation else trained.encoding.ids_of(terms, [-1] * len(terms))
        if (ids < 0).any():
            raise KgstarError(f"Nothing is learnt about {terms[ids.argmin()]}, so nothing can be proposed for it.")
        return sorted(ids.tolist())

    def _with_labels(self, frame: pd.DataFrame) -> pd.DataFrame:
        for column in TERMS:
            if column in frame:
                terms = frame[column].dropna().unique().tolist()
                labels = dict(zip(terms, self._names().display(terms), strict=True))
                frame[f"{column}_label"] = frame[column].map(labels).astype(frame[column].dtype)
        return frame


def _check_share(name: str, share: float) -> None:
    if not 0 < share < 1:
        raise KgstarError(f"The {name} share must be above 0 and below 1, not {share}.")
