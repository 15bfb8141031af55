"""The table of proposals, as the workspace stores it."""

from pathlib import Path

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
    ]
)


def save_proposals(proposals: pa.Table, folder: Path) -> None:
    pq.write_table(proposals, folder / "proposals.parquet")


def load_proposals(folder: Path) -> pa.Table:
    return pq.ParquetFile(folder / "proposals.parquet").read()
