"""What every group of verbs shares: the workspace's folder, its graph stages, and its decisions."""

import os
from pathlib import Path

from kgstar.errors import KgstarError
from kgstar.review.ledger import Ledger
from kgstar.storage import Stage, Storage

GRAPH = "graph"
PROPOSALS = "proposals"
REVIEWED = "accepted"


class WorkspaceBase:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = Path(path or os.environ.get("KGSTAR_WORKSPACE") or "kgstar-workspace").absolute()
        self._storage = Storage(self.path)
        self._ledger = Ledger(self.path)

    def _graph_stage(self) -> Stage:
        """What models are trained on: the given graph, with what had been accepted when one last was."""
        given, reviewed = self._given_stage(), self._storage.stages().get(REVIEWED)
        return reviewed if reviewed and reviewed.notes["given"] == given.made_from else given

    def _given_stage(self) -> Stage:
        stage = self._storage.stages().get(GRAPH)
        if stage is None:
            raise KgstarError(f"{self.path} holds no graph. Run `kgstar ingest FILE` first.")
        return stage

    def _current(self, name: str) -> Stage | None:
        """The named stage, if it was made from the graph as it now is."""
        stage = self._storage.stages().get(name)
        return stage if stage and stage.made_from == self._graph_stage().made_from else None
