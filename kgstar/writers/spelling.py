"""How each dialect writes a term."""

import re
from collections.abc import Callable, Iterable, Mapping

import pyoxigraph as ox

from kgstar.graph.terms import TOKEN, XSD

KGS = "urn:kgstar:"

_SHORT_LITERAL = re.compile(
    rf'"([+-]?\d+)"\^\^<{XSD}integer>|"([+-]?\d*\.\d+)"\^\^<{XSD}decimal>|"(true|false)"\^\^<{XSD}boolean>', re.ASCII
)
_PREFIX = re.compile(r"(?:[A-Za-z](?:[\w.-]*[\w-])?)?", re.ASCII)
DIRECTION = r'"@[A-Za-z0-9-]+--(ltr|rtl)( \)>>)*$'


def parts(term: str) -> tuple[str, str, str]:
    """The subject, predicate and object of a stored quoted triple, whose spelling needs no checking."""
    inner = term[4:-4]
    end = inner.index(" ")
    if inner.startswith("<<"):
        depth = 0
        for token in TOKEN.finditer(inner):
            depth += (token[0] == "<<(") - (token[0] == ")>>")
            if not depth:
                end = token.end()
                break
    predicate, _, value = inner[end + 1 :].partition(" ")
    return inner[:end], predicate, value


def nested(spell: Callable[[str], str], opener: str = "<<(", closer: str = ")>>") -> Callable[[str], str]:
    """Extends a spelling of single terms to quoted triples."""

    def spelt(term: str) -> str:
        return f"{opener} {' '.join(map(spelt, parts(term)))} {closer}" if term[1] == "<" == term[0] else spell(term)

    return spelt


def without_direction(term: str) -> str:
    return term[:-5] if term.endswith(("--ltr", "--rtl")) and term[0] == '"' else term


class Prefixes:
    """Turtle's short forms. `a` is never used, because RDF4J refuses it inside a quoted triple."""

    def __init__(self, prefixes: Mapping[str, str]) -> None:
        self._declared = {name: iri for name, iri in prefixes.items() if _PREFIX.fullmatch(name) and _is_iri(iri)}
        self._names = {iri: name for name, iri in self._declared.items()}
        choices = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True))) or "(?!)"
        self._match = re.compile(rf"<({choices})(\w[\w-]*(?:\.[\w-]+)*|)>", re.ASCII).fullmatch

    def header(self) -> Iterable[str]:
        return [f"@prefix {name}: <{iri}> .\n" for name, iri in self._declared.items()] + ["\n"] * bool(self._declared)

    def shorten(self, term: str) -> str:
        if found := self._match(term):
            return f"{self._names[found[1]]}:{found[2]}"
        if term[0] != '"' or term[-1] != ">":
            return term
        if found := _SHORT_LITERAL.fullmatch(term):
            return found[1] or found[2] or found[3]
        text, _, datatype = term.rpartition("^^")
        return f"{text}^^{self.shorten(datatype)}"


def _is_iri(text: str) -> bool:
    try:
        ox.NamedNode(text)
    except ValueError:
        return False
    return True
