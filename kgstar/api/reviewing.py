"""Deciding on proposals."""

import logging
import os
import threading
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

lazy import pandas as pd

from kgstar.api.base import GRAPH, PROPOSALS
from kgstar.api.completing import Completing
from kgstar.api.learning import Qualifiers, pairs_in
from kgstar.api.writing import basis_of, check_confidence
from kgstar.errors import KgstarError
from kgstar.review.ledger import ACCEPTED, PENDING, REJECTED, Claim
from kgstar.storage import ReplacedError, Stage
from kgstar.writers.formats import STDOUT, check_place
lazy from kgstar.completion.proposals import REASONS, SCHEMA, load_proposals, load_reasons
lazy from kgstar.graph.files import load_statements
lazy from kgstar.review import sheets
lazy from kgstar.review.desk import Desk, Filter, Run
lazy from kgstar.review.sheets import Rows, rows_in, verdicts_in
lazy from kgstar.writers.files import output

_COLUMNS = ("confidence", "verdict", *Claim._fields, *(f"{role}_label" for role in Claim._fields))
_loading = threading.Lock()


class Reviewing(Completing):
    _loaded_desk: tuple[tuple[str, ...], Desk] | None = None

    def review(
        self,
        search: str = "",
        *,
        verdict: str = PENDING,
        kind: str | None = None,
        predicate: str | None = None,
        entity: str | None = None,
        min_confidence: float = 0.0,
        top: int | None = None,
        sheet: str | os.PathLike[str] | None = None,
    ) -> pd.DataFrame:
        """The proposals that are "pending", "accepted", "rejected" or "all", best first.

        `kind` is "statements" or "qualifiers", and `predicate` may be a key. A `sheet` is a new CSV file of them, whose
        first column is to be filled in for `decide`.
        """
        check_confidence("min_confidence", min_confidence)
        if top is not None and top < 1:
            raise KgstarError("The number of proposals must be at least 1.")
        if sheet is not None and os.fspath(sheet) != STDOUT:
            check_place(Path(sheet))
            if Path(sheet).is_file():
                raise KgstarError(f"{sheet} exists, and may hold decisions. Remove it, or give another name.")
        view = self.desk().view()
        self._proposals_stage(needed=verdict == PENDING, wanted=verdict == "all")
        relation, term = predicate and view.names.resolve(predicate, True), entity and view.names.resolve(entity)
        rows = view.select(Filter(search, verdict, kind, relation, term, min_confidence))[:top].tolist()
        listing = view.standing.listing
        records, reasons = [view.record(listing.claims[row]) for row in rows], listing.table["reasons"]
        for row, record in zip(rows, records, strict=True):
            record["reasons"] = reasons[row].as_py() if row < len(reasons) else None
        if sheet is not None:
            with output(sheet) as file:
                file.write(sheets.sheet(records))
        return pd.DataFrame(records, columns=[*_COLUMNS, "reasons", "decided", "reviewer"])

    def accept(
        self, subject: str, predicate: str, object: str, qualifier: Qualifiers = (), *, reviewer: str | None = None
    ) -> pd.DataFrame:
        """Accept a statement, or one `qualifier` of it. Returns the proposals whose verdict has changed."""
        return self._record({self._claim(subject, predicate, object, qualifier): ACCEPTED}, reviewer)

    def reject(
        self, subject: str, predicate: str, object: str, qualifier: Qualifiers = (), *, reviewer: str | None = None
    ) -> pd.DataFrame:
        """Reject a statement, or one `qualifier` of it, for good. Returns the proposals whose verdict has changed."""
        return self._record({self._claim(subject, predicate, object, qualifier): REJECTED}, reviewer)

    def decide(self, table: str | os.PathLike[str] | pd.DataFrame, *, reviewer: str | None = None) -> pd.DataFrame:
        """Record all or none of the decisions in a CSV file or a frame. Returns those that are new.

        The columns are `decision` (or `verdict`), `subject`, `predicate`, `object`, and for qualifiers `key`, `value`.
        """
        rows: Rows
        if isinstance(table, str | os.PathLike):
            rows = rows_in(Path(table))
        else:
            cells = table.convert_dtypes().astype("string").fillna("").to_numpy().tolist()
            rows = zip(["header", *(f"row {at}" for at in table.index)], [[*map(str, table)], *cells], strict=True)
        return self._record(verdicts_in(rows, self.desk().find), reviewer)

    def undo(self, action: int | None = None) -> pd.DataFrame:
        """Take back the last decision, or all of the last table. Returns those proposals as they now stand.

        To take back an earlier one, give the `attrs["action"]` of the frame that it returned.
        """
        return self._changes(self.desk().undo(action))

    def info(self, top: int = 10) -> dict[str, Any]:
        """The counts, the sources, the `top` predicates and keys, which stages are current, and the decisions."""
        info, verdicts = super().info(top), [made.verdict for made in self._ledger.decisions().values()]
        info["stages"][GRAPH] = "current"  # accepted statements lie on top of it, and never outdate it
        return info | {"decisions": {verdict: verdicts.count(verdict) for verdict in (ACCEPTED, REJECTED)}}

    def desk(self) -> Desk:
        """What the methods above and the review page share. It is loaded again when a stage changes."""
        with _loading:
            while True:  # until no other command has changed a stage during the load
                given, graph, stage = self._given_stage(), self._graph_stage(), self._current(PROPOSALS)
                folders = given.folder, graph.folder, stage.folder if stage else graph.folder
                if self._loaded_desk and self._loaded_desk[0] == folders:
                    return self._loaded_desk[1]
                with suppress(ReplacedError):
                    self._loaded_desk = folders, self._load_desk(given, graph, stage)

    def _load_desk(self, given: Stage, graph: Stage, proposals: Stage | None) -> Desk:
        statements = self._storage.load(given, load_statements)
        learnt = statements if graph == given else self._storage.load(graph, load_statements)
        run = Run(graph.folder, SCHEMA.empty_table(), REASONS.empty_table, basis_of({}), {}, self._why_none())
        if proposals:
            table = self._storage.load(proposals, load_proposals)
            reasons = cache(partial(self._storage.load, proposals, load_reasons))
            run = Run(proposals.folder, table, reasons, basis_of(proposals.notes), proposals.notes, None)
        return Desk(run, statements, learnt, self._names(), self._ledger)

    def _claim(self, subject: str, predicate: str, object_: str, qualifier: Qualifiers) -> Claim:
        pairs = pairs_in(qualifier)
        if len(pairs) > 1:
            raise KgstarError("Decide on one qualifier at a time.")
        return self.desk().find([str(term) for term in (subject, predicate, object_, *(pairs[0] if pairs else ()))])

    def _record(self, verdicts: dict[Claim, str], reviewer: str | None) -> pd.DataFrame:
        desk = self.desk()
        listed = desk.view().standing.listing.rows
        action, changed = desk.decide(verdicts, reviewer)
        if strangers := sum(claim not in listed for claim in changed):
            logging.getLogger("kgstar").warning(f"Not among the proposals, but recorded all the same: {strangers:,}.")
        frame = self._changes(changed)
        frame.attrs["action"] = action
        return frame

    def _changes(self, claims: list[Claim]) -> pd.DataFrame:
        view = self.desk().view()
        return pd.DataFrame(list(map(view.record, claims)), columns=list(_COLUMNS))
