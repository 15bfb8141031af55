"""The table of proposals, as the workspace stores it."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

# Terms are in N-Triples syntax. A row proposes a statement if it has no key, and otherwise one qualifier.
SCHEMA = pa.schema(
    [
        ("subject", pa.string()),
        ("predicate", pa.string()),
        ("object", pa.string()),
        ("key", pa.string()),
        ("value", pa.string()),
        ("statement", pa.int64()),  # for a qualifier of a triple with several statements: its row in `Statements`
        ("confidence", pa.float64()),
        ("model", pa.string()),
        ("reasons", pa.string()),  # in words; `REASONS` has the same in parts
    ]
)


# `statements` are the rows in `Statements` that a reason rests on.
REASONS = pa.schema(
    [
        ("proposal", pa.int64()),
        ("kind", pa.string()),
        ("effect", pa.float64()),
        ("text", pa.string()),
        ("statements", pa.list_(pa.int64())),
    ]
)


def tables_of(rows: list[dict[str, Any]], model: str) -> tuple[pa.Table, pa.Table]:
    """The proposals and their reasons, from rows whose "reasons" are a list."""
    worded = [row | {"model": model, "reasons": " | ".join(reason.text for reason in row["reasons"])} for row in rows]
    reasons = [{"proposal": number, **vars(reason)} for number, row in enumerate(rows) for reason in row["reasons"]]
    return pa.Table.from_pylist(worded, SCHEMA), pa.Table.from_pylist(reasons, REASONS)


def save_proposals(proposals: pa.Table, folder: Path) -> None:
    pq.write_table(proposals, folder / "proposals.parquet")


def load_proposals(folder: Path) -> pa.Table:
    return pq.ParquetFile(folder / "proposals.parquet").read()


def save_reasons(reasons: pa.Table, folder: Path) -> None:
    pq.write_table(reasons, folder / "reasons.parquet")


def load_reasons(folder: Path) -> pa.Table:
    return pq.ParquetFile(folder / "reasons.parquet").read()
