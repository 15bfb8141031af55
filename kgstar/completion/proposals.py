"""The table of proposals, as the workspace stores it."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

type Rows = list[dict[str, Any]]
AT_A_TIME = 1 << 15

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


def proposals_saver(
    rows: Rows, reasons_of: Callable[[Rows], Sequence[Sequence[Any]]], model: str
) -> Callable[[Path], None]:
    """Wording the reasons can take minutes, so the files are made before the workspace is locked to save them.

    They are worded a batch at a time, since all of them would take more memory than the model.
    """
    files = {"proposals.parquet": io.BytesIO(), "reasons.parquet": io.BytesIO()}
    with (
        pq.ParquetWriter(files["proposals.parquet"], SCHEMA) as proposals,
        pq.ParquetWriter(files["reasons.parquet"], REASONS) as reasons,
    ):
        for start in range(0, len(rows), AT_A_TIME):
            listed = reasons_of(some := rows[start : start + AT_A_TIME])
            texts = (" | ".join(reason.text for reason in own) for own in listed)
            worded = [row | {"model": model, "reasons": text} for row, text in zip(some, texts, strict=True)]
            parts = [{"proposal": number, **vars(reason)} for number, own in enumerate(listed, start) for reason in own]
            proposals.write_table(pa.Table.from_pylist(worded, SCHEMA))
            reasons.write_table(pa.Table.from_pylist(parts, REASONS))

    def save(folder: Path) -> None:
        for name, file in files.items():
            (folder / name).write_bytes(file.getbuffer())

    return save


def load_proposals(folder: Path) -> pa.Table:
    return pq.ParquetFile(folder / "proposals.parquet").read()


def load_reasons(folder: Path) -> pa.Table:
    return pq.ParquetFile(folder / "reasons.parquet").read()
