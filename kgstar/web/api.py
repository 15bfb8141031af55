"""The JSON API. Each method takes what the client sent, checked against a struct, and runs in a thread."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from starlette.exceptions import HTTPException

from kgstar import KgstarError, Workspace
from kgstar.review import details
from kgstar.review.curves import decision_curve
from kgstar.review.desk import Filter, View
from kgstar.review.ledger import PENDING, Claim
from kgstar.sparql.results import plain_text, read_tsv
from kgstar.web.settings import Settings

MOST_ROWS, MOST_ORDERED, MOST_RELATIONS = 1000, 200_000, 500
THRESHOLDS = (0.9, 0.8, 0.5, 0.2)

type Json = dict[str, Any]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Confidence = Annotated[float, msgspec.Meta(ge=0, le=1)]
Term = Annotated[str, msgspec.Meta(min_length=1)]


class Nothing(msgspec.Struct, forbid_unknown_fields=True):
    pass


class Wanted(Nothing):
    search: str = ""
    verdict: str = PENDING
    kind: str | None = None
    relation: str | None = None
    min_confidence: Confidence = 0.0
    offset: Count = 0
    limit: Annotated[int, msgspec.Meta(ge=1, le=MOST_ROWS)] = 100


class Rows(Nothing):
    edition: str
    ids: Annotated[str, msgspec.Meta(pattern=rf"\A[0-9]{{1,9}}(,[0-9]{{1,9}}){{0,{MOST_ROWS - 1}}}\Z")]


class Entity(Nothing):
    term: Term


class Question(Nothing):
    s: Term | None = None
    p: Term | None = None
    o: Term | None = None
    q: Annotated[list[tuple[Term, Term | None]], msgspec.Meta(max_length=50)] = []
    top: Annotated[int, msgspec.Meta(ge=1, le=MOST_ROWS)] = 10


class Statement(Nothing):
    s: Term
    p: Term
    o: Term
    q: Annotated[list[tuple[Term, Term]], msgspec.Meta(max_length=1)] = []

    @property
    def terms(self) -> list[str]:
        return [self.s, self.p, self.o, *(term for pair in self.q for term in pair)]


class Verdict(Statement, kw_only=True):
    verdict: Literal["accepted", "rejected", "pending"]


class Undo(Nothing):
    action: Count | None = None


class Query(Nothing):
    query: str
    assume: Confidence | None = None


class Api:
    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._workspace, self._settings = workspace, settings

    def state(self, _: Nothing) -> Json:
        desk = self._workspace.desk()
        view = desk.view()
        index, listed = view.index, view.standing.listed
        counts = np.bincount(np.where(index.is_qualifier, index.ids[:, 3], index.ids[:, 1])[listed])
        commonest = np.argsort(-counts, kind="stable")[: min(MOST_RELATIONS, np.count_nonzero(counts))]
        return _progress(view) | {
            "workspace": self._workspace.path.name,
            "lacking": desk.run.lacking,
            "cautions": desk.run.notes.get("cautions", []),
            "assume": self._settings.assume,
            "relations": [details.named(desk.names, index.terms[int(term)].as_py()) for term in commonest],
        }

    def proposals(self, wanted: Wanted) -> Json:
        view, rows = self._selected(wanted)
        page = rows[wanted.offset :][: wanted.limit]
        return _progress(view) | {"total": len(rows), "proposals": _records(view, page.tolist())}

    def order(self, wanted: Wanted) -> Json:
        """The page keeps this order while decisions change the confidences, so that no row moves under the cursor."""
        view, rows = self._selected(wanted)
        return _progress(view) | {"total": len(rows), "ids": rows[:MOST_ORDERED].tolist()}

    def rows(self, rows: Rows) -> Json:
        view = self._workspace.desk().view()
        return _progress(view) | {"proposals": _records(view, _numbers(view, rows))}

    def proposal(self, rows: Rows) -> Json:
        desk = self._workspace.desk()
        view = desk.view()
        return details.proposal(desk, view, _numbers(view, rows)[0])

    def entity(self, entity: Entity) -> Json:
        return details.entity(self._workspace.desk(), entity.term)

    def plots(self, _: Nothing) -> Json:
        desk = self._workspace.desk()
        standing = desk.view().standing
        pending = standing.confidences[standing.having(PENDING)]
        return {
            "rehearsal": desk.run.notes.get("curves", {}),
            "missing_share": desk.run.basis.missing_share,
            "decisions": decision_curve(standing.decisions),
            "pending": [
                {"threshold": least, "count": len(above := pending[pending >= least]), "right": float(above.sum())}
                for least in THRESHOLDS
            ],
        }

    def example(self, _: Nothing) -> Json:
        return {"question": details.example_question(self._workspace.desk())}

    def decide(self, verdict: Verdict) -> Json:
        desk = self._workspace.desk()
        action, changed = desk.decide({desk.find(verdict.terms): verdict.verdict}, self._settings.reviewer)
        return self._changed(changed) | {"action": action}

    def undo(self, undo: Undo) -> Json:
        return self._changed(self._workspace.desk().undo(undo.action))

    def stored_explanation(self, statement: Statement) -> Json | None:
        desk = self._workspace.desk()
        claim, view = desk.find(statement.terms), desk.view()
        row = view.standing.listing.rows.get(claim, len(desk.run.table))
        if row >= len(desk.run.table):
            return None
        return {"confidence": view.record(claim)["confidence"], "reasons": details.reasons_at(desk, row)}

    def explain(self, statement: Statement) -> Json:
        frame = self._workspace.explain(statement.s, statement.p, statement.o, statement.q, **self._model)
        desk, reasons = self._workspace.desk(), frame.drop(columns="confidence").to_dict("records")
        return {
            "confidence": float(frame["confidence"].iloc[0]),
            "reasons": [details.with_statements(desk, reason) for reason in reasons],
        }

    def predict(self, question: Question) -> Json:
        s, p, o, q, top = msgspec.structs.astuple(question)
        return {"answers": self._workspace.predict(s, p, o, q, top=top, **self._model).to_dict("records")}

    def region(self, question: Question) -> Json:
        if question.s is None or question.p is None or question.o is not None:
            raise KgstarError("A region is for a question with a subject and a predicate, and no object.")
        return self._workspace.region(question.s, question.p, question.q, **self._model)

    def query(self, query: Query, abandoned: Callable[[], bool]) -> Json:
        text = self._workspace.query_as("tsv", query.query, query.assume, self._settings.timeout, abandoned=abandoned)
        if isinstance(answer := read_tsv("\n".join(text.split("\n", MOST_ROWS + 1)[:-1]) + "\n"), bool):
            return {"boolean": answer}
        names = self._workspace.desk().names
        rows = [
            [details.named(names, cell) if cell[:1] in ("<", "_") else {"label": plain_text(cell)} for cell in row]
            for row in answer.rows
        ]
        return {"columns": answer.columns, "rows": rows, "total": text.count("\n") - 1}

    @property
    def _model(self) -> dict[str, Any]:
        return {
            "model": self._settings.model or self._workspace.desk().run.basis.model,
            "device": self._settings.device,
        }

    def _selected(self, wanted: Wanted) -> tuple[View, np.ndarray]:
        view = self._workspace.desk().view()
        return view, view.select(
            Filter(wanted.search, wanted.verdict, wanted.kind, wanted.relation, min_confidence=wanted.min_confidence)
        )

    def _changed(self, claims: list[Claim]) -> Json:
        view = self._workspace.desk().view()
        return _progress(view) | {"total": len(claims), "changed": list(map(view.record, claims[:MOST_ROWS]))}


def _progress(view: View) -> Json:
    return {"edition": view.edition, "counts": view.counts()}


def _records(view: View, rows: list[int]) -> list[Json]:
    return [view.record(view.standing.listing.claims[row]) for row in rows]


def _numbers(view: View, rows: Rows) -> list[int]:
    if rows.edition != view.edition:
        raise HTTPException(409, "The proposals have changed since this list was loaded.")
    numbers = list(map(int, rows.ids.split(",")))
    if max(numbers) >= len(view.index.ids):
        raise HTTPException(404, f"There is no proposal {max(numbers)}.")
    return numbers
