"""SPARQL-star over the graph and its proposals."""

import importlib
import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial

lazy import pandas as pd

from kgstar.api.writing import Writing, check_confidence
from kgstar.errors import KgstarError
lazy from kgstar.graph.files import load_names
lazy from kgstar.sparql.cache import Dataset
lazy from kgstar.sparql.mentions import refuse_lossy
lazy from kgstar.sparql.queries import GRAPH_FORMS, Graphs, prepare
lazy from kgstar.sparql.results import Table, plain_text, python_value, read_tsv
lazy from kgstar.sparql.runner import POOL, Patience, QueryStoppedError

TIMEOUT = 60.0
GRAPH_FORMATS = ("turtle", "ntriples", "rdfxml")
RESULT_FORMATS = ("csv", "tsv", "json", "xml", *GRAPH_FORMATS)


class Querying(Writing):
    def query(
        self, text: str, assume: float | None = None, timeout: float | None = TIMEOUT, *, labels: bool = False
    ) -> pd.DataFrame | bool:
        """Run SPARQL over the graph and its proposals. Those of at least `assume` also match as ordinary data.

        Returns a bool for ASK, and otherwise a frame. Literals are numbers, booleans or text in it, and other terms
        are in N-Triples syntax or, with `labels`, as they are shown.
        """
        answer = read_tsv(self.query_as("tsv", text, assume, timeout))
        if isinstance(answer, bool):
            return answer
        value = cache(python_value)
        shown = self._labels_of(answer.rows) if labels else {}
        return pd.DataFrame(
            [[shown.get(cell) or value(cell) for cell in row] for row in answer.rows], columns=answer.columns
        )

    def query_as(
        self,
        format: str,
        text: str,
        assume: float | None = None,
        timeout: float | None = TIMEOUT,
        *,
        graphs: Graphs | None = None,
        abandoned: Callable[[], bool] = bool,
    ) -> str:
        """The answer in a W3C result format ("csv", "tsv", "json", "xml"), or for CONSTRUCT and DESCRIBE as "turtle",
        "ntriples" or "rdfxml". `graphs` overrides FROM and FROM NAMED. The query ends once `abandoned` returns true.
        """
        return self._answer(format, text, assume, Patience(timeout, abandoned=abandoned), graphs)

    def query_for_display(
        self, text: str, assume: float | None = None, timeout: float | None = TIMEOUT
    ) -> Table | bool:
        """The column names and rows of text that the command shows, or a bool for ASK."""
        # To import what reads the labels takes as long as most queries do.
        patience = Patience(timeout, lambda: importlib.import_module("kgstar.graph.files"))
        answer = read_tsv(self._answer("tsv", text, assume, patience))
        if isinstance(answer, bool):
            return answer
        shown = self._labels_of(answer.rows)
        return Table(answer.columns, [[shown.get(cell) or plain_text(cell) for cell in row] for row in answer.rows])

    def _answer(
        self, format: str, text: str, assume: float | None, patience: Patience, graphs: Graphs | None = None
    ) -> str:
        if format not in RESULT_FORMATS:
            raise KgstarError(f"There is no result format {format!r}. Choose from {', '.join(RESULT_FORMATS)}.")
        check_limits(assume, patience.timeout)
        query = replace(prepare(text, self._given_stage().notes["prefixes"]), graphs=graphs)
        if format in GRAPH_FORMATS and query.form not in GRAPH_FORMS:
            raise KgstarError(
                f"Only CONSTRUCT and DESCRIBE give {format.title()}. For {query.form}, choose csv, tsv, json or xml."
            )
        while True:
            proposals = self._proposals_stage(needed=assume is not None, wanted=True)
            dataset = Dataset(self._graph_stage(), proposals, self._ledger, assume, query.dialect)
            store = dataset.store(self._storage, partial(self._decided, proposals))
            if self._storage.drop_if_damaged(store, unread=".sst"):  # those are large, and checked as they are read
                continue
            refuse_lossy(query.joins, store.notes["mentions"])
            if query.about_proposals and not proposals and not store.notes["scored"]:
                logging.getLogger("kgstar").warning("There are no proposals to match. `kgstar complete` makes them.")
            try:
                return POOL.run(self._storage.folder(store), query, format, patience).decode()
            except KgstarError as error:
                # The store is also missing if a newer one replaced it before the worker had opened it.
                if isinstance(error, QueryStoppedError) or not self._storage.drop_if_damaged(store):
                    raise

    def _labels_of(self, rows: Iterable[Iterable[str]]) -> dict[str, str]:
        nodes = list({cell for row in rows for cell in row if cell.startswith(("<", "_"))})
        if not nodes:
            return {}

        return dict(zip(nodes, self._storage.load(self._given_stage(), load_names).display(nodes), strict=True))


def check_limits(assume: float | None, timeout: float | None) -> None:
    check_confidence("assume", assume)
    if timeout is not None and not timeout >= 0:
        raise KgstarError(f"The time limit must be a number of seconds, or 0 for none, not {timeout}.")
