"""Writing the graph and its proposals to files."""

import logging
import os

from kgstar.api.base import PROPOSALS, WorkspaceBase
from kgstar.errors import KgstarError
from kgstar.storage import Stage
from kgstar.writers import check_output

INCLUDES = ("graph", "proposals", "all")

_log = logging.getLogger("kgstar")


class Writing(WorkspaceBase):
    def export(
        self,
        path: str | os.PathLike[str],
        *,
        include: str = "all",
        format: str | None = None,
        min_confidence: float = 0.0,
        assume: float | None = None,
    ) -> list[str]:
        """Write the "graph", the "proposals" or "all" to a file, or to stdout for "-".

        Proposals are only quoted, but for those of at least `assume`. Returns what the format could not hold, which is
        also logged before writing.
        """
        chosen = check_output(path, format)
        if include not in INCLUDES:
            raise KgstarError(f"Cannot include {include!r}. Choose from {', '.join(INCLUDES)}.")
        check_confidence("min_confidence", min_confidence)
        check_confidence("assume", assume)
        graph_stage = self._graph_stage()
        stage = self._proposals_stage(needed=include == "proposals" or assume is not None, wanted=include == "all")

        from kgstar.completion.proposals import load_proposals
        from kgstar.graph.files import load_names, load_statements
        from kgstar.writers.files import output, write_statements
        from kgstar.writers.losses import losses
        from kgstar.writers.proposals import Completion
        from kgstar.writers.tables import write_proposals

        given = statements = self._storage.load(graph_stage, load_statements)
        if stage:
            table = self._storage.load(stage, load_proposals)
            completion = Completion(given, table, for_files=True)
            if include == "proposals" and assume is None and chosen.dialect == "table":
                rows = completion.table(min_confidence, self._storage.load(graph_stage, load_names))
                with output(path) as file:
                    write_proposals(rows, table.schema, chosen.syntax, file)
                return []
            given, statements = completion.graph, completion.statements(include, min_confidence, assume)
        lost = losses(given, chosen) if include != "proposals" else []
        if lost:
            _log.warning("\n  ".join(["This format cannot hold all of the graph, as CSV or Parquet can:", *lost]))
        with output(path) as file:
            write_statements(statements, chosen, file)
        return lost

    def _proposals_stage(self, *, needed: bool, wanted: bool) -> Stage | None:
        """The current proposals. Without them, raise if they are `needed`, and mention stale ones if `wanted`."""
        if stage := self._current(PROPOSALS):
            return stage
        stale = PROPOSALS in self._storage.stages()
        state = "The graph has changed since the proposals were made" if stale else "There are no proposals yet"
        if needed:
            raise KgstarError(f"{state}. Run `kgstar complete` first.")
        if wanted and stale:
            _log.warning(f"{state}, so they are left out. Run `kgstar complete`.")
        return None


def check_confidence(name: str, value: float | None) -> None:
    if value is not None and not 0 <= value <= 1:
        raise KgstarError(f"{name} must be a confidence from 0 to 1, not {value}.")
