"""The term that a cell of a table stands for."""

import datetime
import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kgstar.graph import columns, terms
from kgstar.graph.names import USUAL_PREFIXES
from kgstar.graph.statements import Statements
from kgstar.readers.source import Source

_SIMPLE_IRI = re.compile(r"<https?://[A-Za-z0-9.-]+/[A-Za-z0-9/_.~-]*>")
_TERM = re.compile(r'<<.*>>|<[A-Za-z][\w+.-]*:.*>|_:\S+|".*"(@[\w-]+|\^\^\S+)?', re.DOTALL)
_ADDRESS = re.compile(r"[A-Za-z][\w+.-]*://\S|(urn|mailto|tag|doi):\S+$")
_GUARDED = re.compile(r"'\s*[=+\-@]")
_WIKIDATA_ID = re.compile(r"[QP][1-9][0-9]*")
_LOCAL_DATE = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{4})", re.ASCII)
_YEAR_FIRST = re.compile(r"(\d{4})([./-])(\d{1,2})\2(\d{1,2})", re.ASCII)
_DECIMAL_COMMA = re.compile(r"[+-]?(\d+|\d{1,3}(\.\d{3})+),\d+", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", re.ASCII)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}", re.ASCII)


class _Memo(dict[str, str]):
    def __init__(self, convert: Callable[[str], str]) -> None:
        self._convert = convert

    def __missing__(self, cell: str) -> str:
        if not (text := cell.strip()):
            raise ValueError("a subject, predicate, object, key or value is empty")
        term = self[cell] = self._convert(text[1:] if _GUARDED.match(text) else text)
        return term


class Cells:
    """Look a cell up in the mapping for its role. One that cannot have that role raises ValueError."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._bare: dict[str, str] = {}  # the text of each literal that was written without quotes
        self._local_dates: list[str] = []
        self.line = 0
        self._first_date_line = 0
        self.nodes, self.values = _Memo(self._node), _Memo(self._value)
        self.predicates = _Memo(lambda text: self._relation(text, "direct"))
        self.keys = _Memo(lambda text: self._relation(text, "qualifier"))
        if source.options.names:
            self.nodes = self.values = self.predicates = self.keys = _Memo(terms.named)

    def _term(self, text: str) -> str:
        if _SIMPLE_IRI.fullmatch(text):
            return text
        if _WIKIDATA_ID.fullmatch(text):
            return f"<{terms.WIKIDATA}entity/{text}>"
        if _TERM.fullmatch(text):
            try:
                return terms.canonical(re.sub(r'"\^\^xsd:(\w+)$', rf'"^^<{terms.XSD}\1>', text))
            except ValueError:
                if not text[0] == text[-1] == '"':
                    raise
                return terms.string(text)
        if _ADDRESS.match(text):
            return terms.mended_iri(text)
        prefix, _, local = text.partition(":")
        return (
            terms.mended_iri(USUAL_PREFIXES[prefix] + local)
            if local and prefix in USUAL_PREFIXES
            else terms.named(text)
        )

    def _node(self, text: str) -> str:
        if (term := self._term(text))[0] == '"':
            raise ValueError(f"the literal {term} can only be an object or a value")
        return term

    def _relation(self, text: str, path: str) -> str:
        if text[0] == "P" and _WIKIDATA_ID.fullmatch(text):
            return f"<{terms.WIKIDATA}prop/{path}/{text}>"
        if not terms.is_iri(term := self._term(text)):
            raise ValueError(f"{term} cannot be a predicate or a key")
        return term

    def _value(self, text: str) -> str:
        if _LOCAL_DATE.fullmatch(text):
            self._local_dates.append(text)
            self._first_date_line = self._first_date_line or self.line
        elif literal := terms.bare_literal(_in_iso(text) if text[-1].isdigit() else text):
            self._bare[literal] = text
            return literal
        return self._term(text)

    def settle(self, statements: Statements) -> Statements:
        """Decide what only the whole table can tell."""
        dates = dict(zip(map(terms.named, self._local_dates), self._dates(), strict=True))
        numbered = {literal: self.nodes[text] for literal, text in self._bare.items() if text in self.nodes}
        if not (changes := dates | numbered):
            return statements
        known, (_, old, new) = columns.intern(
            statements.terms, *map(columns.texts, (list(changes), list(changes.values())))
        )
        new_ids = np.arange(len(known), dtype=np.int32)
        new_ids[old] = new
        slots = np.concatenate([statements.triples[:, 1:], statements.pairs])
        relations, given = slots.T
        # Numbers are names under a relation where most of them are also subjects.
        is_name = columns.marked(len(known), old[len(dates) :])[given]
        is_number = columns.among(known, list(self._bare))[given]
        mostly = (2 * np.bincount(relations, is_name) >= np.bincount(relations, is_number))[relations]
        mostly &= columns.any_in_group(relations, is_name)
        others = np.flatnonzero(columns.marked(len(known), given[mostly & is_number & ~is_name]))
        names = [terms.named(self._bare[term]) for term in columns.take(known, others).to_pylist()]
        known, (_, new_ids[others]) = columns.intern(known, columns.texts(names))
        changed = ~is_number | mostly
        given[changed] = new_ids[given[changed]]
        triples = np.column_stack([statements.triples[:, 0], slots[: len(statements)]])
        return replace(statements, terms=known, triples=triples, pairs=slots[len(statements) :])

    def _dates(self) -> list[str]:
        """Day first or month first, whichever makes dates of them all. With dots, the day is always first."""
        readings = []
        for month_first in (False, True):
            try:
                readings.append([_local_date(text, month_first) for text in self._local_dates])
            except ValueError:
                continue
        if not readings or readings[0] != readings[-1]:
            problem = "could have the day or the month first" if readings else "fit neither day first nor month first"
            cause = f"dates such as {self._local_dates[0]} {problem}. Write them as YYYY-MM-DD."
            raise self._source.fault(self._first_date_line, cause)
        return readings[0]


def _local_date(text: str, month_first: bool) -> str:
    first, second, year = map(int, re.split("[./-]", text))
    day, month = (second, first) if month_first and "." not in text else (first, second)
    return terms.typed(datetime.date(year, month, day).isoformat(), "date")


def _in_iso(text: str) -> str:
    """A date or a number as a spreadsheet shows it, in the standard spelling."""
    if found := _YEAR_FIRST.fullmatch(text):
        return f"{found[1]}-{found[3]:0>2}-{found[4]:0>2}"
    if _EITHER.fullmatch(text):
        plain, decimal = text.replace(",", ""), text.replace(",", ".")
        raise ValueError(f"{text} could be {plain} or {decimal}. Write it as one of these.")
    if _THOUSANDS.fullmatch(text):
        return text.replace(",", "")
    if _DECIMAL_COMMA.fullmatch(text):
        return text.replace(".", "").replace(",", ".")
    return text
