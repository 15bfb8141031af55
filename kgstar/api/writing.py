"""Writing the graph and its proposals to files."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kgstar.api.base import PROPOSALS, WorkspaceBase
from kgstar.errors import KgstarError
from kgstar.storage import Stage
from kgstar.writers.formats import STDOUT, check_output, check_place, is_quickstatements
lazy from kgstar.completion.proposals import load_proposals
lazy from kgstar.graph.files import load_names, load_statements
lazy from kgstar.review.decided import Decided
lazy from kgstar.review.listing import Basis
lazy from kgstar.writers.files import output, write_statements
lazy from kgstar.writers.losses import losses
lazy from kgstar.writers.quickstatements import commands
lazy from kgstar.writers.tables import write_proposals

INCLUDES = ("graph", "proposals", "accepted", "all")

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
        """Write the "graph", the "proposals", "all", or only what was "accepted" to a file, or to stdout for "-".

        Accepted proposals are part of the graph. Undecided ones are only quoted, but for those of at least `assume`.
        Returns what the format could not hold, which is also logged before writing.
        """
        if include not in INCLUDES:
            raise KgstarError(f"Cannot include {include!r}. Choose from {', '.join(INCLUDES)}.")
        check_confidence("min_confidence", min_confidence)
        check_confidence("assume", assume)
        edits = is_quickstatements(path, format)
        if (edits or include == "accepted") and (assume is not None or include in ("graph", "proposals")):
            raise KgstarError("That export holds only what was accepted. `kgstar review` decides on proposals.")
        if edits:
            return self._export_quickstatements(path)
        chosen = check_output(path, format)
        self._given_stage()
        stage = self._proposals_stage(needed=include == "proposals" or assume is not None, wanted=include == "all")

        decided = self._decided(stage)
        given = statements = decided.accepted() if include == "accepted" else decided.graph
        if include != "accepted" and (completion := decided.completion(for_files=True)):
            if include == "proposals" and assume is None and chosen.dialect == "table":
                rows = completion.table(min_confidence, self._storage.load(self._given_stage(), load_names))
                with output(path) as file:
                    write_proposals(rows, decided.pending.schema, chosen.syntax, file)
                return []
            given, statements = completion.graph, completion.statements(include, min_confidence, assume)
        lost = losses(given, chosen) if include != "proposals" else []
        if lost:
            _log.warning("\n  ".join(["This format cannot hold all of the graph, as CSV or Parquet can:", *lost]))
        with output(path) as file:
            write_statements(statements, chosen, file)
        return lost

    def _export_quickstatements(self, path: str | os.PathLike[str]) -> list[str]:
        if os.fspath(path) != STDOUT:
            check_place(Path(path))
        additions = self._decided(None).additions
        if not additions:
            raise KgstarError("Nothing is accepted that the graph lacks. `kgstar review` decides on proposals.")
        lines, lost = commands(additions)
        if lost:
            message = "\n  ".join(["QuickStatements cannot hold all that was accepted:", *lost])
            if not lines:
                raise KgstarError(message)
            _log.warning(message)
        with output(path) as file:
            file.write("".join(lines).encode())
        return lost

    def _decided(self, proposals: Stage | None) -> Decided:
        given = self._storage.load(self._given_stage(), load_statements)
        table = self._storage.load(proposals, load_proposals) if proposals else None
        decided = Decided(given, table, basis_of(proposals.notes if proposals else {}), self._ledger.decisions())
        if adrift := len(decided.additions.adrift):
            _log.warning(f"{adrift:,} accepted proposals are left out: the graph no longer has what they are about.")
        return decided

    def _proposals_stage(self, *, needed: bool, wanted: bool) -> Stage | None:
        """The current proposals. Without them, raise if they are `needed`, and mention stale ones if `wanted`."""
        if stage := self._current(PROPOSALS):
            return stage
        if needed:
            raise KgstarError(f"{self._why_none()}. Run `kgstar complete` first.")
        if wanted and PROPOSALS in self._storage.stages():
            _log.warning(f"{self._why_none()}, so they are left out. Run `kgstar complete`.")
        return None

    def _why_none(self) -> str:
        stale = PROPOSALS in self._storage.stages()
        return "The graph has changed since the proposals were made" if stale else "There are no proposals yet"


def check_confidence(name: str, value: float | None) -> None:
    if value is not None and not 0 <= value <= 1:
        raise KgstarError(f"{name} must be a confidence from 0 to 1, not {value}.")


def basis_of(notes: Mapping[str, Any]) -> Basis:
    """From the notes of a stage of proposals."""
    return Basis(notes.get("options", {}).get("model"), notes.get("missing_share"))
