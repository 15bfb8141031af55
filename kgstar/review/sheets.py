"""Decisions in a spreadsheet: a CSV of proposals with an empty `decision` column, and the same filled in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from kgstar.errors import KgstarError
from kgstar.readers.delimited import delimited_rows
from kgstar.readers.source import Options, opened
from kgstar.review.ledger import ACCEPTED, PENDING, REJECTED, Claim
from kgstar.writers.spreadsheets import as_text, csv_text

_COLUMNS = ("confidence", *(f"{role}_label" for role in Claim._fields), "reasons", *Claim._fields)
_WORDS = {
    word: verdict
    for verdict, words in {
        ACCEPTED: "accept accepted a yes y true 1",
        REJECTED: "reject rejected r no n false 0",
        PENDING: "pending",
    }.items()
    for word in words.split()
}
_TITLE_ROWS = 20

type Rows = Iterable[tuple[str, Sequence[str]]]  # each with where it is, for a message


def sheet(records: Iterable[dict[str, Any]]) -> bytes:
    """With a byte order mark, without which Excel misreads UTF-8."""
    rows = (
        ["" if record["verdict"] == PENDING else record["verdict"], *(_cell(record[name]) for name in _COLUMNS)]
        for record in records
    )
    return csv_text([("decision", *_COLUMNS), *rows]).encode("utf-8-sig")


def _cell(value: object) -> object:
    return as_text(value) if isinstance(value, str) else value


def rows_in(path: Path) -> Iterator[tuple[str, Sequence[str]]]:
    with opened(None if str(path) == "-" else path, Options()) as source:
        source.format = "csv"
        for line, cells in delimited_rows(source):
            yield f"{source.name}, line {line}", cells


def verdicts_in(rows: Rows, find: Callable[[Sequence[str]], Claim]) -> dict[Claim, str]:
    """A row with an empty decision is passed over. Any fault refuses the whole table."""
    rows, verdicts = iter(rows), dict[Claim, str]()
    header = _header(rows)
    for where, cells in rows:
        row = dict(zip(header, (cell.strip() for cell in cells), strict=False))
        word = row.get("decision", "").lower()
        if word in ("", "skip", "decision", "verdict"):
            continue
        try:
            if word not in _WORDS:
                raise KgstarError(f"{word[:40]!r} is not a decision. Write accept or reject, or leave it empty.")
            typed = [row.get(role, "") for role in Claim._fields]
            if not all(typed := typed if any(typed[3:]) else typed[:3]):
                raise KgstarError("A row needs a subject, a predicate and an object, and a value with its key.")
            if verdicts.setdefault(find(typed), _WORDS[word]) != _WORDS[word]:
                raise KgstarError("An earlier row decides this proposal the other way.")
        except KgstarError as error:
            raise KgstarError(f"{where}: {error} No decision was recorded.") from error
    return verdicts


def _header(rows: Iterator[tuple[str, Sequence[str]]]) -> list[str]:
    for where, cells in islice(rows, _TITLE_ROWS):
        names = [cell.strip().lower() for cell in cells]
        if "decision" not in names:
            names = ["decision" if name == "verdict" else name for name in names]
        if {"decision", *Claim._fields[:3]} <= set(names):
            if twice := [name for name in ("decision", *Claim._fields) if names.count(name) > 1]:
                raise KgstarError(f"{where}: there are two columns named {twice[0]}.")
            # Without its key, a row about a qualifier would decide the whole statement.
            if len({"key", "value"} & set(names)) < 2 and {"key", "value", "key_label", "value_label"} & set(names):
                raise KgstarError(f"{where}: qualifiers need both a key and a value column.")
            return names
    raise KgstarError("The table needs the columns decision, subject, predicate and object. --sheet writes such a one.")
