"""Answers in the W3C's result formats. A cell is a term in Turtle syntax, or "" where a variable is unbound."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec

from kgstar.graph.terms import TOKEN, XSD, text_of, typed
from kgstar.writers.spreadsheets import as_text, csv_text

_FORMULA_START = re.compile(r'(?<=[\t\n]")[=+\-@](?![\d.]+")')


class Table(NamedTuple):
    columns: list[str]
    rows: Sequence[Sequence[str]]


def serialize(answer: Table | bool, format: str) -> str:
    if isinstance(answer, bool):
        word = str(answer).lower()
        return f'{{"head":{{}},"boolean":{word}}}\n' if format == "json" else word + "\n"
    return {"csv": _csv, "json": _json, "tsv": _tsv}[format](answer)


def turtle(nodes: Sequence[Sequence[Sequence[str]]]) -> str:
    return "".join(f"{rows[0][0]} " + " ;\n    ".join(" ".join(row[1:]) for row in rows) + " .\n" for rows in nodes)


def read_tsv(text: str) -> Table | bool:
    if text in ("true\n", "false\n"):
        return text == "true\n"
    header, *lines, _ = text.split("\n")
    return Table(header.replace("?", "").split(), [line.split("\t") if header else [] for line in lines])


def in_full(cell: str) -> str:
    """A number or boolean that Turtle writes bare, as a literal with its datatype."""
    if cell[:1] in ("<", '"', "_", ""):
        return cell
    if cell in ("true", "false"):
        return typed(cell, "boolean")
    return typed(cell, "double" if "e" in cell.lower() else "decimal" if "." in cell else "integer")


def plain_text(cell: str) -> str:
    return text_of(cell) if cell.startswith('"') else cell


def python_value(cell: str) -> object:
    """A number, boolean or text for a literal. Other terms keep their syntax, in which the API takes them back."""
    term = in_full(cell)
    if not term.startswith('"'):
        return term or None
    text = text_of(term)
    datatype = term[term.rindex('"') + 1 :].removeprefix(f"^^<{XSD}")
    convert = {"integer>": int, "decimal>": float, "double>": float, "float>": float}.get(datatype, str)
    try:
        return {"true": True, "false": False}[text] if datatype == "boolean>" else convert(text)
    except (KeyError, ValueError):
        return text


def _tsv(table: Table) -> str:
    text = "\n".join(["\t".join(f"?{name}" for name in table.columns), *map("\t".join, table.rows), ""])
    # A spreadsheet drops the quotes of a literal. An escape keeps it from being run, and means the same in Turtle.
    return _FORMULA_START.sub(lambda found: f"\\u{ord(found[0]):04X}", text)


def _csv(table: Table) -> str:
    @cache
    def plain(cell: str) -> str:
        if cell.startswith('"'):
            return as_text(text_of(cell))
        return cell[1:-1] if cell.startswith("<") and cell[1] != "<" else cell

    return csv_text([table.columns, *(map(plain, row) for row in table.rows)])


def _json(table: Table) -> str:
    @cache
    def encoded(cell: str) -> msgspec.Raw:
        return msgspec.Raw(msgspec.json.encode(_json_term(_tokens(cell))))

    bindings = [
        {name: encoded(cell) for name, cell in zip(table.columns, row, strict=True) if cell} for row in table.rows
    ]
    return msgspec.json.encode({"head": {"vars": table.columns}, "results": {"bindings": bindings}}).decode() + "\n"


def _tokens(cell: str) -> Iterator[str]:
    return iter(TOKEN.findall(cell) if cell.startswith("<<") else [in_full(cell)])


def _json_term(tokens: Iterator[str]) -> dict[str, Any]:
    token = next(tokens)
    if token.startswith("<<"):
        parts = {role: _json_term(tokens) for role in ("subject", "predicate", "object")}
        next(tokens)
        return {"type": "triple", "value": parts}
    if token[0] != '"':
        return {"type": "uri", "value": token[1:-1]} if token[0] == "<" else {"type": "bnode", "value": token[2:]}
    literal = {"type": "literal", "value": text_of(token)}
    ending = token[token.rindex('"') + 1 :]
    if ending.startswith("@"):
        return literal | dict(zip(("xml:lang", "its:dir"), ending[1:].split("--"), strict=False))
    return literal | {"datatype": ending[3:-1]} if ending else literal
