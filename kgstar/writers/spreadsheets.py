"""CSV that a spreadsheet shows as it is, and never runs."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA = re.compile(r"(?![+-]?\d*\.?\d+(?:[eE][+-]?\d+)?\Z)(?:\s*[=+\-@]|[\t\r])")


def as_text(cell: str) -> str:
    """The cell, after an apostrophe if it would be taken for a formula. A number stays a number."""
    return "'" + cell if _FORMULA.match(cell) else cell


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()
