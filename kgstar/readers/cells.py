"""The term that a cell of a table stands for."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kgstar.graph import columns, terms
from kgstar.graph.names import USUAL_PREFIXES
from kgstar.graph.statements import Statements
from kgstar.readers.notation import Notation
from kgstar.readers.source import Source

_SIMPLE_IRI = re.compile(r"<https?://[A-Za-z0-9.-]+/[A-Za-z0-9/_.~-]*>")
_TERM = re.compile(r'<<.*>>|<[A-Za-z][\w+.-]*:.*>|_:\S+|".*"(@[\w-]+|\^\^\S+)?', re.DOTALL)
_ADDRESS = re.compile(r"[A-Za-z][\w+.-]*://\S|(urn|mailto|tag|doi):\S+$")
_GUARDED = re.compile(r"'\s*[=+\-@]")
_WIKIDATA_ID = re.compile(r"[QP][1-9][0-9]*")


class _Memo(dict[str, str]):
    def __init__(self, convert: Callable[[str], str], role: str) -> None:
        self._convert = convert
        self._role = role

    def __missing__(self, cell: str) -> str:
        if not (text := cell.strip()):
            raise ValueError(f"{self._role} is empty")
        term = self[cell] = self._convert(text[1:] if _GUARDED.match(text) else text)
        return term


class Cells:
    """Look a cell up in the mapping for its role. One that cannot have that role raises ValueError."""

    def __init__(self, source: Source) -> None:
        self.line = 0
        self._notation = Notation(source)
        self._bare: dict[str, str] = {}  # the text of each literal that was written without quotes
        self.nodes = _Memo(self._node, "the subject")
        self.predicates = _Memo(lambda text: self._relation(text, "direct"), "the predicate")
        self.keys = _Memo(lambda text: self._relation(text, "qualifier"), "the key of a value")
        self.values = _Memo(self._value, "the object, or the value of a key,")
        if source.options.names:
            self.nodes = self.values = self.predicates = self.keys = _Memo(terms.named, "a cell")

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
        return terms.mended_iri(USUAL_PREFIXES[prefix] + local) if local and prefix in USUAL_PREFIXES else _named(text)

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
        if literal := terms.bare_literal(self._notation.standard(text, self.line)):
            self._bare[literal] = text
            return literal
        return self._term(text)

    def settle(self, statements: Statements) -> Statements:
        """Decide what only the whole table can tell."""
        decided = {
            terms.bare_literal(text) or _named(text): terms.bare_literal(standard) or _named(text)
            for text, standard in self._notation.decide().items()
        }
        bare = {literal: text for literal, text in self._bare.items() if literal not in decided}
        numbered = {literal: self.nodes[text] for literal, text in bare.items() if text in self.nodes}
        if not (changes := decided | numbered):
            return statements
        known, (_, old, new) = columns.intern(
            statements.terms, *map(columns.texts, (list(changes), list(changes.values())))
        )
        new_ids = np.arange(len(known), dtype=np.int32)
        new_ids[old] = new
        slots = np.concatenate([statements.triples[:, 1:], statements.pairs])
        relations, given = slots.T
        # Numbers are names under a relation where most of them are also subjects.
        is_name = columns.marked(len(known), old[len(decided) :])[given]
        is_number = columns.among(known, list(bare))[given]
        mostly = (2 * np.bincount(relations, is_name) >= np.bincount(relations, is_number))[relations]
        mostly &= columns.any_in_group(relations, is_name)
        others = np.flatnonzero(columns.marked(len(known), given[mostly & is_number & ~is_name]))
        names = [_named(self._bare[term]) for term in columns.take(known, others).to_pylist()]
        known, (_, new_ids[others]) = columns.intern(known, columns.texts(names))
        changed = ~is_number | mostly
        given[changed] = new_ids[given[changed]]
        triples = np.column_stack([statements.triples[:, 0], slots[: len(statements)]])
        return replace(statements, terms=known, triples=triples, pairs=slots[len(statements) :])


def _named(text: str) -> str:
    """Names that look the same are the same."""
    return terms.named(unicodedata.normalize("NFC", text).replace("\xa0", " "))
