"""Single terms in N-Triples syntax, spelt as pyoxigraph spells them."""

import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

import pyoxigraph as ox

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
XSD = "http://www.w3.org/2001/XMLSchema#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
PROV = "http://www.w3.org/ns/prov#"
WIKIBASE = "http://wikiba.se/ontology#"
WIKIDATA = "http://www.wikidata.org/"
NAME = "urn:name:"  # for the bare names in a table
BLANK_IRI = "<urn:kgstar:blank:"
PROPOSAL_KEY = "<urn:kgstar:"

MAX_NESTING = 64
MAX_TERM_BYTES = 8 << 20

IRI = r'<[^<>"\s]*>'
BLANK = r'_:[^\s<>"#]*[^\s<>"#.)]'
LITERAL = rf'"(?:[^"\\]|\\.)*"(?:\s*@[A-Za-z0-9-]+|\s*\^\^\s*{IRI})?'
TOKEN = re.compile(rf"{IRI}|<<\(?|\)?>>|{BLANK}|{LITERAL}|\S", re.ASCII)

_ESCAPES = {code: f"\\u{code:04X}" for code in (*range(32), 127, 0xFFFE, 0xFFFF)} | {
    ord(character): "\\" + letter for character, letter in zip('\b\t\n\f\r"\\', 'btnfr"\\', strict=True)
}
_needs_escape = re.compile('[\x00-\x1f\x7f"\\\\\ufffe\uffff]').search
_NOT_IN_IRI = re.compile(r'[\x00-\x20\x7f-\x9f<>"{}|\\^`#\[\]]|%(?![0-9A-Fa-f]{2})')
_NOT_IN_NAME = re.compile(r"[^\w.~/:@!$&'()*+,;=-]")


def string(text: str) -> str:
    return f'"{text.translate(_ESCAPES) if _needs_escape(text) else text}"'


def typed(text: str, datatype: str) -> str:
    return f"{string(text)}^^<{XSD}{datatype}>"


def text_of(literal: str) -> str:
    """A literal's text, without quotes, escapes, language or datatype."""
    text = literal[1 : literal.rindex('"')]
    return text.encode("latin-1", "backslashreplace").decode("unicode_escape") if "\\" in text else text


def visible(text: str) -> str:
    """Text for a message, with the characters that a terminal would act on spelt out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def named(name: str) -> str:
    return f"<{NAME}{_NOT_IN_NAME.sub(lambda found: quote(found[0]), name)}>"


def name_of(term: str) -> str | None:
    return unquote(term[len(NAME) + 1 : -1]) if term.startswith("<" + NAME) else None


def mended_iri(text: str) -> str:
    """A web address as an IRI, with what IRIs forbid percent-encoded; or as a literal, if that does not mend it."""
    try:
        return f"<{ox.NamedNode(text).value}>"
    except ValueError:
        parts = (_NOT_IN_IRI.sub(lambda found: quote(found[0]), part) for part in text.split("#", 1))
    try:
        return str(ox.NamedNode("#".join(parts)))
    except ValueError:
        return typed(text, "anyURI")


def quoted(subject: str, predicate: str, object_: str) -> str:
    term = f"<<( {subject} {predicate} {object_} )>>"
    if len(term) > MAX_TERM_BYTES:
        raise ValueError(f"a quoted triple is longer than the limit of {MAX_TERM_BYTES >> 20} MB")
    return term


def parts_of(triple: str) -> tuple[str, str, str]:
    """The subject, predicate and object of a quoted triple."""
    return _parts(iter(TOKEN.findall(triple)[1:]), 1)


def canonical(text: str) -> str:
    """One term in N-Triples syntax of either dialect, in its stored spelling. Raises ValueError if it is not one."""
    tokens = iter(TOKEN.findall(text))
    term = _term(tokens, 0)
    if rest := next(tokens, None):
        raise ValueError(f"unexpected {rest[:40]} after a term")
    return term


def _term(tokens: Iterator[str], depth: int) -> str:
    token = next(tokens, "")
    if token.startswith("<<"):
        return quoted(*_parts(tokens, depth + 1))
    try:
        (quad,) = ox.parse(f"<x:s> <x:p> {token} .", ox.RdfFormat.N_TRIPLES)
    except SyntaxError as error:
        raise ValueError(f"{token[:80] or 'nothing'} is not an RDF term") from error
    return str(quad.object)


def _parts(tokens: Iterator[str], depth: int) -> tuple[str, str, str]:
    if depth > MAX_NESTING:
        raise ValueError(f"quoted triples are nested deeper than the limit of {MAX_NESTING}")
    subject, predicate, object_ = (_term(tokens, depth) for _ in range(3))
    if not next(tokens, "").endswith(">>") or subject[0] == '"' or not is_iri(predicate):
        raise ValueError("a quoted triple is not a subject, a predicate and an object")
    return subject, predicate, object_


def is_iri(term: str) -> bool:
    return term.startswith("<") and not term.startswith("<<")


_BARE = re.compile(
    r"(?P<integer>[+-]?(?:0|[1-9]\d*))|(?P<decimal>[+-]?\d*\.\d+)|(?P<double>[+-]?\d+(?:\.\d*)?[eE][+-]\d+)"
    r"|(?P<boolean>(?i:true|false))|(?P<gYearMonth>\d{4}-(?:0[1-9]|1[0-2]))|(?P<date>-?\d{4}-[01]\d-[0-3]\d)"
    r"|(?P<dateTime>-?\d{4}-[01]\d-[0-3]\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?)",
    re.ASCII,
)


def bare_literal(text: str) -> str | None:
    """The literal for a number, boolean or ISO date written without quotes."""
    found = _BARE.fullmatch(text)
    if not found or not found.lastgroup:
        return None
    return typed(text.lower() if found.lastgroup == "boolean" else text.replace(" ", "T"), found.lastgroup)
