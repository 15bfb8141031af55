"""Keeps built stores as stages of the workspace, so that a repeated query finds its store ready."""

from collections.abc import Mapping
from dataclasses import dataclass

from kgstar.storage import Stage, Storage

_NAME = "sparql-"
_VERSION = 1  # a store is only a cache: after a change to how it is built, raise this and it is built again
_KEPT = 4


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
    def _made_from(self) -> str:
        return f"{_VERSION} {self.graph.folder} {self.proposals.folder if self.proposals else ''}"

    def _find(self, stages: Mapping[str, Stage]) -> Stage | None:
        for stage in stages.values():
            notes = stage.notes
            if (
                stage.made_from == self._made_from
                and notes["assume"] == self.assume
                and self.dialect in notes["dialects"]
            ):
                return stage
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
            if self.proposals:
                completion = Completion(statements, storage.load(self.proposals, load_proposals), for_files=False)
                statements = completion.statements("all", assume=self.assume)
            dialects = [self.dialect] if depends_on_dialect(statements) else list(DIALECTS)
            scored = bool(columns.among(statements.terms, SCORES).any())

            stores = [name for name in changes.stages if name.startswith(_NAME)]
            kept = [name for name in stores if changes.stages[name].made_from == self._made_from][1 - _KEPT :]
            for name in set(stores) - set(kept):
                del changes.stages[name]
            name = _NAME + "-".join(dialects) + ("" if self.assume is None else f"-assume-{self.assume}")
            folder = changes.add(name, self._made_from, {"assume": self.assume, "dialects": dialects, "scored": scored})
            build_store(statements, self.dialect, folder)
            return changes.stages[name]
