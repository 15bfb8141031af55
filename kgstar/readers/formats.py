"""Which reader takes a source."""

import re
from collections.abc import Callable

from kgstar.graph.statements import Statements
from kgstar.graph.terms import BLANK, IRI, LITERAL
from kgstar.readers.delimited import read_delimited
from kgstar.readers.jsonld import read_jsonld
from kgstar.readers.nquads import read_nquads
from kgstar.readers.rdfxml import read_rdfxml
from kgstar.readers.records import read_jsonl, read_parquet
from kgstar.readers.source import Source
from kgstar.readers.turtle import read_turtle
from kgstar.readers.wikidata_json import read_wikidata

READERS: dict[str, tuple[Callable[[Source], Statements], str]] = {
    "turtle": (read_turtle, ".ttl .ttls .turtle .n3"),
    "trig": (read_turtle, ".trig .trigs"),
    "ntriples": (read_nquads, ".nt .nts .ntriples"),
    "nquads": (read_nquads, ".nq .nqs .nqx .nquads"),
    "rdfxml": (read_rdfxml, ".xml .rdfxml"),
    "jsonld": (read_jsonld, ".jsonld"),
    "wikidata": (read_wikidata, ""),
    "csv": (read_delimited, ".csv"),
    "tsv": (read_delimited, ""),
    "jsonl": (read_jsonl, ""),
    "parquet": (read_parquet, ".parquet"),
}
_UNDECIDED = ".txt .tsv .tab .ntx .json .jsonl .ndjson .owl .rdf .rdfs"
BY_EXTENSION = dict.fromkeys(_UNDECIDED.split(), "") | {
    extension: name for name, (_, extensions) in READERS.items() for extension in extensions.split()
}

_START = re.compile(r"(?:\s++|#[^\r\n]*+)*+")
_XML = re.compile(r"<[?!]|<[\w:.-]+\s+[\w:.-]+\s*=")
_JSON = re.compile(r'\{\s*["}]|\[\s*(\{|\]\s*$|$)')
_RECORD = re.compile(r'(?:\{.*|\[(?s:.*))"(?i:subject|s|head|source)"\s*:')
_DIRECTIVE = re.compile(r"""@(prefix|base|version)\b|(?i:prefix\s+\S*:\s*<|base\s*<|version\s*["'])""")
_TERM = rf"[ \t]*(?:{IRI}|{BLANK}|{LITERAL})"
_FOUR_TERMS = re.compile(rf"(?m)^(?:{_TERM}){{4}}[ \t]*\.|>>[ \t]*(?:{IRI}|{BLANK})[ \t]*\.\s*$")
_SENTENCE = re.compile(r"[<_\[({:].*?(?:[\s>\"\]}]\.|\s;|\{\|?)[ \t]*(?:#.*)?(?:[\r\n]|$)|(?i:graph)\s+<")


def read(source: Source) -> Statements:
    if source.head.startswith(b"PK\x03\x04"):
        raise source.fault(None, "this is a zip archive or a workbook. Unpack it, or save the sheet as CSV.")
    source.format = source.options.format or BY_EXTENSION.get(source.extension) or _by_content(source)
    return READERS[source.format][0](source)


def _by_content(source: Source) -> str:
    if source.head.startswith(b"PAR1"):
        return "parquet"
    text = source.head[: 1 << 16].decode(errors="replace")
    text = _START.sub("", text, count=1)
    if _XML.match(text):
        return "rdfxml"
    if _JSON.match(text) or source.extension in (".json", ".jsonl", ".ndjson"):
        if re.search(r'"@(context|id|graph|type)"\s*:', text):
            return "jsonld"
        is_entity = re.search(r'"(claims|statements|entities|labels|lemmas|mainsnak|sitelinks)"\s*:', text)
        return "jsonl" if not is_entity and _RECORD.match(text) else "wikidata"
    if _DIRECTIVE.match(text) or source.extension in (".owl", ".rdf", ".rdfs"):
        return "trig"  # of which Turtle is a part
    first_lines = [line[:4096] for line in text.splitlines()[:5]]
    if not text or any(map(_SENTENCE.match, first_lines)) or (text.startswith("<<") and "\t" not in first_lines[0]):
        return "nquads" if _FOUR_TERMS.search(text) else "trig"
    if "\0" in text:
        raise source.fault(None, "this is not text in a format that kgstar reads.")
    return "tsv" if "\t" in first_lines[0] or source.extension in (".tsv", ".tab") else "csv"
