"""Answers in the W3C's result formats. A cell is a term in Turtle syntax, or "" where a variable is unbound."""

import base64
import re
from collections.abc import Iterator, Sequence
from functools import cache
from html import escape
from typing import Any, NamedTuple

import msgspec
import pyoxigraph as ox

from kgstar.errors import KgstarError
from kgstar.graph.terms import TOKEN, XSD, text_of, typed
from kgstar.writers.spreadsheets import as_text, csv_text

_FORMULA_START = re.compile(r'(?<=[\t\n]")[=+\-@](?![\d.]+")')
_XML = '<?xml version="1.0" encoding="utf-8"?>\n<sparql xmlns="http://www.w3.org/2005/sparql-results#">{}</sparql>\n'
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Table(NamedTuple):
    columns: list[str]
    rows: Sequence[Sequence[str]]


def serialize(answer: Table | bool, format: str) -> str:
    if isinstance(answer, bool):
        word = str(answer).lower()
        forms = {"json": f'{{"head":{{}},"boolean":{word}}}\n', "xml": _XML.format(f"<head/><boolean>{word}</boolean>")}
        return forms.get(format, word + "\n")
    return {"csv": _csv, "json": _json, "tsv": _tsv, "xml": _xml, "ntriples": _ntriples, "rdfxml": _rdfxml}[format](
        answer
    )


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
    except KeyError, ValueError:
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


def _xml(table: Table) -> str:
    @cache
    def element(cell: str) -> str:
        term = _json_term(_tokens(_without_quotation(cell)))
        kind, text = term.pop("type"), escape(term.pop("value"))
        attributes = "".join(f' {name}="{escape(value)}"' for name, value in term.items() if name != "its:dir")
        return f"<{kind}{attributes}>{text}</{kind}>"

    def result(row: Sequence[str]) -> str:
        bound = ((name, cell) for name, cell in zip(table.columns, row, strict=True) if cell)
        return "".join(f'<binding name="{name}">{element(cell)}</binding>' for name, cell in bound)

    head = "".join(f'<variable name="{name}"/>' for name in table.columns)
    results = "".join(f"\n<result>{result(row)}</result>" for row in table.rows)
    return _as_xml(_XML.format(f"<head>{head}</head><results>{results}</results>"))


def _ntriples(table: Table) -> str:
    return "".join(f"{' '.join(map(_without_quotation, row))} .\n" for row in table.rows)


def _rdfxml(table: Table) -> str:
    triples = ox.parse(_ntriples(table), ox.RdfFormat.N_TRIPLES, lenient=True)
    return _as_xml((ox.serialize(triples, format=ox.RdfFormat.RDF_XML) or b"").decode())


def _without_quotation(cell: str) -> str:
    """For the formats of RDF 1.1 clients such as rdflib, a quoted triple is the IRI that RDF4J gives it."""
    if not cell.startswith("<<"):
        return cell
    return f"<urn:rdf4j:triple:{base64.urlsafe_b64encode(cell.encode()).decode()}>"


def _as_xml(text: str) -> str:
    if _NOT_IN_XML.search(text):
        raise KgstarError("The result has a control character, which XML cannot hold. Ask for JSON or Turtle.")
    return text.replace("\r", "&#13;")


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
