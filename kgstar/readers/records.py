"""JSON records, a line each or in one array, and Parquet: tables whose cells have types."""

import datetime
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from kgstar.graph.statements import Statements
from kgstar.readers.layout import Layout, layout_of, roles_in
from kgstar.readers.source import Source
from kgstar.readers.tables import Row, read_rows

type Record = tuple[int, dict[str, Any]]


def read_jsonl(source: Source) -> Statements:
    return read_rows(_tables(_json_records(source), source), source)


def read_parquet(source: Source) -> Statements:
    source.unit = "row"
    try:
        batches = pq.ParquetFile(pa.BufferReader(b"".join(source.chunks()))).iter_batches()
        records = enumerate((record for batch in batches for record in batch.to_pylist()), 1)
        return read_rows(_tables(records, source), source)
    except (pa.ArrowException, OSError) as error:
        raise source.fault(None, error) from error


def cell_of(value: object) -> str:
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:  # integers with gaps become floats
        return str(int(value))
    if isinstance(value, datetime.datetime) and not value.tzinfo and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, Mapping):
        return cell_of([(key, one) for key, given in value.items() for one in _listed(given) if one is not None])
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        pairs = (pair.values() if isinstance(pair, Mapping) else _listed(pair) for pair in value)
        return json.dumps([list(map(cell_of, pair)) for pair in pairs])
    return str(value)


def _listed(value: object) -> Iterable[object]:
    return value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]


def _json_records(source: Source) -> Iterator[Record]:
    if re.match(rb"\s*\[\s*\{", source.head):
        source.unit = "record"
        try:
            yield from enumerate(msgspec.json.decode(b"".join(source.chunks()), type=list[dict[str, Any]]), 1)
        except (ValueError, RecursionError) as error:
            raise source.fault(None, error) from error
        return
    decode = msgspec.json.Decoder(dict[str, Any]).decode
    for first, block in source.blocks():
        for line, text in enumerate(block.splitlines(), first):
            try:
                if text.strip():
                    yield line, decode(text)
            except (ValueError, RecursionError) as error:
                source.refuse_or_skip(line, error)


def _tables(records: Iterable[Record], source: Source) -> Iterator[tuple[Layout, Iterable[Row]]]:
    for names, alike in groupby(records, lambda record: list(record[1])):
        if roles_in(names):
            yield layout_of(["qualifiers" if name == "q" else name for name in names]), _rows(alike, source)
        else:
            for line, _ in alike:
                source.refuse_or_skip(line, "a record needs a subject, a predicate and an object")


def _rows(records: Iterable[Record], source: Source) -> Iterator[Row]:
    for line, record in records:
        try:
            yield line, list(map(cell_of, record.values()))
        except RecursionError:
            source.refuse_or_skip(line, "the record is nested too deeply")
