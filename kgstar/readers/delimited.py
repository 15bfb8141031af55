"""CSV and TSV, as programs and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Final

from kgstar.graph.statements import Statements
from kgstar.graph.terms import MAX_TERM_BYTES
from kgstar.readers.layout import Layout, is_header, layout_of
from kgstar.readers.source import Source, count_lines
from kgstar.readers.tables import Row, read_rows

_SEPARATORS = {"csv": ",;\t|", "tsv": "\t,;|"}
_FIRST_ROWS = 20
_UNQUOTED_LITERAL = re.compile(r'\t"(?:[^"\\\t\n]|\\.)*"(?:@|\^\^)')


def read_delimited(source: Source) -> Statements:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TERM_BYTES))
    rows = delimited_rows(source)
    first = list(islice(rows, _FIRST_ROWS))
    at = _header_among(first, source)
    if at is None:
        return read_rows([(Layout(), chain(first, rows))], source)
    source.left_out["rows above the header"] += at
    header = first[at][1]
    # Files that were joined end to end repeat their header.
    body = (row for row in chain(first[at + 1 :], rows) if row[1] != header)
    return read_rows([(layout_of(header), body)], source)


def _header_among(rows: list[Row], source: Source) -> int | None:
    if source.options.header is False or source.options.names:
        return None
    full = [at for at, (_, row) in enumerate(rows) if sum(bool(cell.strip()) for cell in row) >= 3]
    for at in full:
        # Below other full rows, `s,p,o` is more likely a statement than a header.
        if is_header(rows[at][1]) and (at == full[0] or len("".join(rows[at][1][:3])) > 9):
            return at
    return full[0] if source.options.header and full else None


def delimited_rows(source: Source) -> Iterator[Row]:
    sample = source.head[: 1 << 16].decode(errors="replace")
    separator = max(_SEPARATORS[source.format], key=lambda candidate: _full_rows(sample, candidate))
    verbatim = separator == "\t" and _UNQUOTED_LITERAL.search(sample)
    quoting: Final = csv.QUOTE_NONE if verbatim else csv.QUOTE_MINIMAL
    reader = csv.reader(_lines(source), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            row = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if reader.line_num > line:  # skipping would lose every row that the open quote swallowed
                raise source.fault(line, f"a quote is not closed: {error}") from error
            source.refuse_or_skip(line, f"broken quoting: {error}")
            continue
        if "".join(row).strip() and not (line == 1 and row[0].lower().startswith("sep=")):
            yield line, row


def _full_rows(sample: str, separator: str) -> int:
    count = 0
    with suppress(csv.Error):
        for row in islice(csv.reader(io.StringIO(sample, newline=""), delimiter=separator), 200):
            count += len(row) >= 3
    return count


def _lines(source: Source) -> Iterator[str]:
    for line, block in source.blocks():
        try:
            text = block.decode()
        except UnicodeDecodeError as error:
            raise source.fault(line + count_lines(block[: error.start]), "not UTF-8. Save it as UTF-8.") from error
        yield from io.StringIO(text.replace("\n\ufeff", "\n"), newline="")
