"""Opens an output, and hands statements to the writer of its format."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

lazy from xopen import xopen

from kgstar.drafts import replacing
from kgstar.graph.statements import Statements
from kgstar.writers import nodes, star, tables, turtle
from kgstar.writers.formats import STDOUT, Format, compression_of
from kgstar.writers.losses import in_default_graph


@contextmanager
def output(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    if os.fspath(path) == STDOUT:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        if compression := compression_of(Path(path)):
            with xopen(file, "wb", format=cast(Any, compression[1:]), threads=0) as compressed:
                yield compressed
        else:
            yield file


def write_statements(statements: Statements, format: Format, file: IO[bytes]) -> None:
    if format.syntax == "parquet":
        tables.write_statements_parquet(statements, file)
        return
    for text in _texts(statements if format.graphs else in_default_graph(statements), format):
        file.write(text.encode())


def _texts(statements: Statements, format: Format) -> Iterator[str]:
    match format.syntax, format.dialect:
        case "turtle", "2021":
            return turtle.turtle_star(statements)
        case "turtle", "1.2":
            return turtle.turtle(statements)
        case "turtle", _:
            return nodes.reified_turtle(statements)
        case "lines", "2021":
            return star.lines(statements)
        case "lines", dialect:
            return nodes.lines(statements, nodes.RDF_1_2 if dialect == "1.2" else nodes.CLASSIC)
        case "csv", _:
            return tables.statements_csv(statements)
        case _:
            return tables.statements_jsonl(statements)
