"""Keeps built stores as stages of the workspace, so that a repeated query finds its store ready."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from kgstar.review.ledger import Ledger
from kgstar.storage import Stage, Storage
lazy from kgstar.graph import columns
lazy from kgstar.review.decided import Decided
lazy from kgstar.sparql.queries import DIALECTS, SCORES
lazy from kgstar.sparql.store import build_store, depends_on_dialect

_NAME = "sparql-"
_VERSION = 2  # a store is only a cache: after a change to how it is built, raise this and it is built again
_KEPT = 4
_SLOW_TO_BUILD = 100_000  # statements
_queue = threading.Lock()  # the workspace's own lock is polled, so a thread could be passed over again and again


@dataclass(frozen=True)
class Dataset:
    """What a query is to see."""

    graph: Stage
    proposals: Stage | None
    ledger: Ledger
    assume: float | None
    dialect: str

    def store(self, storage: Storage, load: Callable[[], Decided]) -> Stage:
        asked, revision = time.time(), self.ledger.revision()
        if stage := next((s for s in self._fitting(storage.stages()) if s.notes["decisions"] == revision), None):
            return stage

        with _queue, storage.transaction() as changes:
            started, latest = time.time(), self.ledger.revision()
            # Another query may have built one meanwhile. It need only know the decisions from before this was asked,
            # or each query in a queue would build its own while a curator is at work.
            for stage in self._fitting(changes.stages):
                if stage.notes["decisions"] in (revision, latest) or asked < stage.notes["started"] < started:
                    return stage
            decided = load()
            if len(decided.given) > _SLOW_TO_BUILD:
                logging.getLogger("kgstar").warning("Building the query store. Later queries will reuse it.")
            completion = decided.completion(for_files=False)
            statements = completion.statements("all", assume=self.assume) if completion else decided.graph
            dialects = [self.dialect] if depends_on_dialect(statements) else list(DIALECTS)
            scored = bool(columns.among(statements.terms, SCORES).any())

            kept = [n for n in self._current(changes.stages) if changes.stages[n].notes["decisions"] == latest]
            kept = kept[1 - _KEPT :]
            changes.stages = {n: stage for n, stage in changes.stages.items() if n in kept or not n.startswith(_NAME)}
            name = _NAME + "-".join(dialects) + ("" if self.assume is None else f"-assume-{self.assume}")
            notes = {"inputs": self._inputs, "assume": self.assume, "dialects": dialects, "scored": scored}
            folder = changes.add(name, self.graph.made_from, notes | {"decisions": latest, "started": started})
            changes.stages[name].notes["mentions"] = build_store(statements, self.dialect, folder)
            return changes.stages[name]

    @property
    def _inputs(self) -> str:
        return f"{_VERSION} {self.graph.made_from} {self.proposals.folder if self.proposals else ''}"

    def _current(self, stages: Mapping[str, Stage]) -> list[str]:
        return [name for name in stages if name.startswith(_NAME) and stages[name].notes.get("inputs") == self._inputs]

    def _fitting(self, stages: Mapping[str, Stage]) -> list[Stage]:
        current = (stages[name] for name in self._current(stages))
        return [s for s in current if s.notes["assume"] == self.assume and self.dialect in s.notes["dialects"]]
