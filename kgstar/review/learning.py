"""What training and the search take from decisions."""

import hashlib
import shutil
from dataclasses import replace
from typing import Any

import pyarrow as pa

from kgstar.completion.proposals import SCHEMA
from kgstar.graph import files
from kgstar.graph.encoding import Encoding, encode_treated
from kgstar.graph.facts import Facts
from kgstar.graph.merging import fingerprint
from kgstar.graph.statements import Statements
from kgstar.graph.treatment import Treatment
from kgstar.review.accepted import Additions
from kgstar.review.ledger import REJECTED, Claim, Decisions
from kgstar.review.listing import Basis, Listing, Standing
from kgstar.storage import Stage, Storage, Transaction


def join_accepted(storage: Storage, changes: Transaction, name: str, given: Stage, decisions: Decisions) -> None:
    """Bring up to date the stage of this name, which is the given graph with what was accepted."""
    additions = Additions(storage.load(given, files.load_statements), decisions)
    if not additions:
        changes.stages.pop(name, None)
        return
    statements = additions.with_graph(provenance=False)
    made_from = hashlib.sha256(f"{given.made_from} {fingerprint(statements)}".encode()).hexdigest()
    old = changes.stages.get(name)
    if (
        old
        and (old.made_from, old.notes["given_folder"]) == (made_from, given.folder)
        and not storage.damaged_file(old)
    ):
        return
    treatment = Treatment(statements)
    encoding = encode_treated(treatment, given.notes["opaque"])
    notes = given.notes | treatment.counts() | {"given": given.made_from, "given_folder": given.folder}
    notes |= {"learnt": len(encoding.facts), "entities": len(encoding.entities), "unlearnt": encoding.unlearnt}
    folder = changes.add(name, made_from, notes | {"relations": len(encoding.relations)})
    shutil.copytree(storage.folder(given), folder, dirs_exist_ok=True)
    files.save_statements(statements, folder)
    files.save_encoding(encoding, folder)


def _ids(encoding: Encoding, claim: Claim) -> tuple[int, ...]:
    """As the model knows it, so that a year is the same year however a later graph spells it."""
    predicate, key = encoding.relation_ids([claim.predicate, claim.key]).tolist()
    subject, object_, value = encoding.ids_of([claim.subject, claim.object, claim.value], [-1, predicate, key]).tolist()
    return (subject, predicate, object_, key, value)[: 5 if claim.key else 3]


def with_vetoes(encoding: Encoding, decisions: Decisions) -> Encoding:
    """The search then spends nothing on what was rejected, and lets none of it crowd out another claim."""
    rejected = [ids for c, made in decisions.items() if made.verdict == REJECTED and min(ids := _ids(encoding, c)) >= 0]
    # A veto on a qualifier is one on its triple too, so that of a mere proposal is left to `still_proposed`.
    qualifiers = any(len(ids) > 3 for ids in rejected)
    known = set(map(tuple, encoding.facts.triples.tolist())) if qualifiers else set()
    vetoes = [(ids[:3], [(ids[3], ids[4])] if ids[3:] else []) for ids in rejected if not ids[3:] or ids[:3] in known]
    return replace(encoding, settled=encoding.settled + Facts.of(vetoes)) if vetoes else encoding


def claim_of(encoding: Encoding, triple: list[int], pairs: list[tuple[int, int]]) -> Claim:
    ids = [*triple, *(term for pair in pairs for term in pair)]
    return Claim(*((encoding.entities, encoding.relations)[place % 2][term] for place, term in enumerate(ids)))


def corrected(stated: dict[Claim, float], basis: Basis, decisions: Decisions, graph: Statements) -> float:
    """The confidence of the first claim. The second is its statement, if that is only proposed."""
    table = _table([claim._asdict() | {"confidence": confidence} for claim, confidence in stated.items()])
    return float(Standing(Listing(table, basis, decisions, graph), decisions).confidences[0])


def _table(rows: list[dict[str, Any]]) -> pa.Table:
    return pa.Table.from_pylist(rows, pa.schema(map(SCHEMA.field, (*Claim._fields, "confidence"))))


def still_proposed(
    rows: list[dict[str, Any]], basis: Basis, decisions: Decisions, graph: Statements, least: float
) -> list[dict[str, Any]]:
    """The rows that are not rejected, and that reach `least` once corrected."""
    if not decisions or not rows:
        return rows
    standing = Standing(Listing(_table(rows), basis, decisions, graph), decisions)
    kept = ~standing.having(REJECTED) & (standing.confidences >= least)
    return [row for row, keep in zip(rows, kept.tolist(), strict=False) if keep]
