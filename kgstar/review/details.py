"""What the review page shows of a proposal and of an entity, from stored files alone."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow.compute as pc

from kgstar.graph import columns, vocabulary
from kgstar.graph.merging import owners_of
from kgstar.graph.names import Names
from kgstar.graph.statements import Statements
from kgstar.review.accepted import Occurrences
from kgstar.review.desk import Desk, Filter, View
from kgstar.writers.rows import batches

MOST_SHOWN = 200  # statements of each kind
MOST_RIVALS, MOST_PAIRS = 8, 30


def named(names: Names, term: str) -> dict[str, str]:
    return {"term": term, "label": names.display([term])[0]}


def statements_at(graph: Statements, names: Names, rows: Iterable[int]) -> list[dict[str, Any]]:
    return [
        {
            "subject": named(names, subject),
            "predicate": named(names, predicate),
            "object": named(names, object_),
            "qualifiers": [[named(names, key), named(names, value)] for key, value in pairs[:MOST_PAIRS]],
            "more_qualifiers": max(len(pairs) - MOST_PAIRS, 0),
            "claimed": not graph.flags[number],
        }
        for batch in batches(graph, order=np.fromiter(rows, np.int64))
        for number, subject, predicate, object_, pairs, *_ in batch.rows()
    ]


def reasons_at(desk: Desk, row: int) -> list[dict[str, Any]]:
    stored = desk.run.reasons()
    reasons = stored.filter(pc.equal(stored["proposal"], row)).drop_columns("proposal")
    return [with_statements(desk, reason) for reason in reasons.to_pylist()]


def with_statements(desk: Desk, reason: dict[Any, Any]) -> dict[str, Any]:
    statements = statements_at(desk.learnt, desk.names, reason["statements"])
    bracket = f" ({statements[0]['subject']['label']} " if statements else "\0"  # the text ends with the same in words
    return reason | {"statements": statements, "summary": reason["text"].partition(bracket)[0]}


def proposal(desk: Desk, view: View, row: int) -> dict[str, Any]:
    """With its reasons, what the graph already says there, and the other proposals about its triple."""
    listing, given = view.standing.listing, desk.given
    claim, parent = listing.claims[row], listing.parents[row]
    if claim.key:
        found = Occurrences(given, [claim.triple])
        target = desk.statement_of(claim, row, found)
        rows = [fact[0] for fact in found.facts(claim.triple) if target is None or list(fact[4]) == target.pairs]
    else:
        subject, predicate = (columns.among(given.terms, [term]) for term in claim[:2])
        rows = np.flatnonzero(subject[given.triples[:, 0]] & predicate[given.triples[:, 1]]).tolist()
    family = np.flatnonzero((view.index.ids[:, :3] == view.index.ids[row, :3]).all(1) & view.standing.listed)
    return view.record(claim) | {
        "stated": float(listing.stated[row]) or None,
        "statement_verdict": view.record(listing.claims[parent])["verdict"] if parent >= 0 else None,
        "reasons": reasons_at(desk, row),
        "known": statements_at(given, desk.names, rows[:MOST_RIVALS]),
        "known_count": len(rows),
        "related": [view.record(listing.claims[other]) for other in family[:MOST_PAIRS] if other != row],
        "description": _description(desk, claim.subject),
    }


def entity(desk: Desk, typed: str) -> dict[str, Any]:
    given, view, term = desk.given, desk.view(), desk.names.resolve(typed)
    it = columns.among(given.terms, [term])
    places = {
        "subject": it[given.triples[:, 0]],
        "object": it[given.triples[:, 2]],
        "value": columns.marked(len(given), owners_of(given)[it[given.pairs[:, 1]]]),
    }
    page: dict[str, Any] = named(desk.names, term) | {"name": desk.names.short(term)}
    for place, mask in places.items():
        rows = np.flatnonzero(mask)
        rows = rows[np.argsort(given.triples[rows, 1], kind="stable")]
        page[place] = {"total": len(rows), "statements": statements_at(given, desk.names, rows[:MOST_SHOWN])}
    listed = view.select(Filter(verdict="all", entity=term))
    proposals = [view.record(view.standing.listing.claims[row]) for row in listed[:MOST_SHOWN]]
    return page | {"description": _description(desk, term), "proposals": {"total": len(listed), "proposals": proposals}}


def example_question(desk: Desk) -> dict[str, Any] | None:
    """A given statement with qualifiers that a model is likely to have learnt, for the page to start from."""
    given = desk.given
    plain = columns.starting(given.terms, "<") & ~columns.starting(given.terms, "<<")
    keys = np.unique(given.pairs[:, 0])
    unlearnt = columns.matching(columns.take(given.terms, keys), f"{vocabulary.PROVENANCE}|^{vocabulary.RANK}")
    useful = plain[given.pairs[:, 1]] & ~np.isin(given.pairs[:, 0], keys[unlearnt])
    counts = np.bincount(owners_of(given), useful, len(given)) * (plain[given.triples].all(1) & (given.flags > 0))
    if not counts.any():
        return None
    row = int(np.where(counts > 3, 0.5, counts).argmax())
    span = slice(*given.offsets[row : row + 2])
    ids = np.concatenate([given.triples[row, :2], given.pairs[span][useful[span]][:3].ravel()])
    subject, predicate, *pairs = map(desk.names.short, columns.take(given.terms, ids).to_pylist())
    return {"s": subject, "p": predicate, "q": list(zip(pairs[::2], pairs[1::2], strict=True))}


def _description(desk: Desk, term: str) -> str | None:
    given = desk.given
    subject, predicate = (columns.among(given.terms, [wanted]) for wanted in (term, vocabulary.DESCRIPTION))
    texts = given.triples[subject[given.triples[:, 0]] & predicate[given.triples[:, 1]], 2]
    return next(iter(desk.names.display(columns.take(given.terms, texts[:1]).to_pylist())), None)
