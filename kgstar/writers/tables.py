"""CSV, JSON Lines and Parquet: one row for each statement or proposal, with terms in N-Triples syntax."""

from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kgstar.graph import columns
from kgstar.graph.facts import Facts
from kgstar.graph.statements import NONE, Flag, Statements
from kgstar.writers.rows import BATCH, batches
from kgstar.writers.spreadsheets import as_text, csv_text

# In CSV, which has no lists, the qualifiers are the columns key1, value1, key2, value2 and so on.
COLUMNS = ("subject", "predicate", "object", "graph", "reifier", "asserted", "qualifiers")
_WIDEST_PADDED = 50  # past this many qualifiers rows end early, or one statement would multiply the size of the file


def statements_csv(statements: Statements) -> Iterator[str]:
    """No term starts as a formula does, so no cell needs guarding."""
    width = int(np.diff(statements.offsets).max(initial=0))
    padded = width if width <= _WIDEST_PADDED else 0
    yield csv_text([[*COLUMNS[:-1], *(f"{name}{at + 1}" for at in range(width) for name in ("key", "value"))]])
    for batch in batches(statements, _csv_cell):
        yield "".join(
            f"{subject},{predicate},{value},{graph},{reifier},{'true' if asserted else 'false'}"
            f"{',' + ','.join(chain(*pairs)) if pairs else ''}{',,' * (padded - len(pairs))}\r\n"
            for _, subject, predicate, value, pairs, graph, reifier, asserted in batch.rows()
        )


def _csv_cell(term: str) -> str:
    return '"' + term.replace('"', '""') + '"' if '"' in term or "," in term or ";" in term else term


def statements_jsonl(statements: Statements) -> Iterator[str]:
    for batch in batches(statements):
        yield _json_lines(
            dict(zip(COLUMNS, (subject, predicate, value, graph or None, name or None, asserted, pairs), strict=True))
            for _, subject, predicate, value, pairs, graph, name, asserted in batch.rows()
        )


def write_statements_parquet(statements: Statements, file: IO[bytes]) -> None:
    def texts(ids: Any) -> pa.Array:
        valid = pa.py_buffer(np.packbits(ids != NONE, bitorder="little"))
        indices = pa.Array.from_buffers(pa.int32(), len(ids), [valid, pa.py_buffer(np.ascontiguousarray(ids))])
        return statements.terms.take(indices)

    def table(rows: Any) -> pa.Table:
        part = Facts(statements.triples, statements.offsets, statements.pairs).take(rows)
        pairs = pa.StructArray.from_arrays(list(map(texts, part.pairs.T)), ["key", "value"])
        qualifiers = pa.ListArray.from_arrays(columns.to_arrow(part.offsets.astype(np.int32)), pairs)
        asserted = columns.to_arrow(statements.flags[rows] & Flag.ASSERTED.value).cast(pa.bool_())
        named = map(texts, (*part.triples.T, statements.graphs[rows], statements.reifiers[rows]))
        return pa.Table.from_arrays([*named, asserted, qualifiers], COLUMNS)

    with pq.ParquetWriter(file, table(np.arange(0)).schema) as writer:
        for start in range(0, len(statements), 4 * BATCH):
            writer.write_table(table(np.arange(start, min(start + 4 * BATCH, len(statements)))))


def write_proposals(table: dict[str, list[Any]], stored: pa.Schema, syntax: str, file: IO[bytes]) -> None:
    rows = zip(*table.values(), strict=True)
    if syntax == "csv":
        guarded = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
        file.write(csv_text(chain([table], guarded)).encode())
    elif syntax == "jsonl":
        file.write(_json_lines(dict(zip(table, row, strict=True)) for row in rows).encode())
    else:
        types = {field.name: field.type for field in stored if field.name != "statement"}
        pq.write_table(pa.table(table, pa.schema((name, types.get(name, pa.string())) for name in table)), file)


def _json_lines(rows: Iterator[dict[str, Any]]) -> str:
    return msgspec.json.Encoder().encode_lines(rows).decode()
