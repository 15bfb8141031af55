"""Keeps built stores as stages of the workspace, so that a repeated query finds its store ready."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from kgstar.storage import Stage, Storage

_NAME = "sparql-"
_VERSION = 1  # a store is only a cache: after a change to how it is built, raise this and it is built again
_KEPT = 4
_SLOW_TO_BUILD = 100_000  # statements


@dataclass(frozen=True)
class Dataset:
    """What a query is to see."""

    graph: Stage
    proposals: Stage | None
    assume: float | None
    dialect: str

    def store(self, storage: Storage) -> Stage:
        return self._find(storage.stages()) or self._build(storage)

    @property
    def _inputs(self) -> str:
        return f"{_VERSION} {self.graph.made_from} {self.proposals.folder if self.proposals else ''}"

    def _current(self, stages: Mapping[str, Stage]) -> list[str]:
        return [name for name in stages if name.startswith(_NAME) and stages[name].notes.get("inputs") == self._inputs]

    def _find(self, stages: Mapping[str, Stage]) -> Stage | None:
        for name in self._current(stages):
            if stages[name].notes["assume"] == self.assume and self.dialect in stages[name].notes["dialects"]:
                return stages[name]
        return None

    def _build(self, storage: Storage) -> Stage:
        from kgstar.completion.proposals import load_proposals
        from kgstar.graph import columns
        from kgstar.graph.files import load_statements
        from kgstar.sparql.queries import DIALECTS, SCORES
        from kgstar.sparql.store import build_store, depends_on_dialect
        from kgstar.writers.proposals import Completion

        with storage.transaction() as changes:
            if stage := self._find(changes.stages):  # another query built it while this one waited
                return stage
            statements = storage.load(self.graph, load_statements)
            if len(statements) > _SLOW_TO_BUILD:
                logging.getLogger("kgstar").warning("Building the query store. Later queries will reuse it.")
            if self.proposals:
                completion = Completion(statements, storage.load(self.proposals, load_proposals), for_files=False)
                statements = completion.statements("all", assume=self.assume)
            dialects = [self.dialect] if depends_on_dialect(statements) else list(DIALECTS)
            scored = bool(columns.among(statements.terms, SCORES).any())

            kept = self._current(changes.stages)[1 - _KEPT :]
            changes.stages = {n: stage for n, stage in changes.stages.items() if n in kept or not n.startswith(_NAME)}
            name = _NAME + "-".join(dialects) + ("" if self.assume is None else f"-assume-{self.assume}")
            notes = {"inputs": self._inputs, "assume": self.assume, "dialects": dialects, "scored": scored}
            folder = changes.add(name, self.graph.made_from, notes)
            build_store(statements, self.dialect, folder)
            return changes.stages[name]
