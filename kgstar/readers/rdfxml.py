"""RDF/XML."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain
from xml.parsers import expat

import pyoxigraph as ox

from kgstar.graph.statements import Statements
from kgstar.readers.quads import batches_of
from kgstar.readers.rdf import read_batches
from kgstar.readers.source import MAX_DEPTH, LineFeed, Source

MAX_ENTITY_LENGTH = 4096
_ENCODING = re.compile(rb"""\A(<\?xml[^>]*?)\sencoding\s*=\s*["']([\w.-]+)["']""")


def read_rdfxml(source: Source) -> Statements:
    feed = LineFeed(_checked(source))
    parser = ox.parse(feed, ox.RdfFormat.RDF_XML, base_iri=source.base_iri)  # type: ignore[arg-type]
    batches = batches_of(parser, source, graphs=False, line_reached=lambda: feed.line)
    return read_batches(batches, source, prefixes=lambda: parser.prefixes)


def _checked(source: Source) -> Iterator[bytes]:
    """The RDF parser takes a cut file for a whole one and has no limits, so an XML parser reads ahead of it."""
    checker = expat.ParserCreate()
    depth, lengths = 0, dict[str, int]()

    def enter(*_: object) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            raise source.fault(checker.CurrentLineNumber, f"elements are nested deeper than the limit of {MAX_DEPTH}")

    def leave(*_: object) -> None:
        nonlocal depth
        depth -= 1

    def declare(name: str, _is_parameter: bool, value: str | None, *_: object) -> None:
        if value is None:
            raise source.fault(checker.CurrentLineNumber, f"the entity {name} is external, and nothing is fetched")
        lengths[name] = len(value) + sum(lengths.get(inner, 0) for inner in re.findall("&([^&;]*);", value))
        if lengths[name] > MAX_ENTITY_LENGTH:
            cause = f"the entity {name} is longer than the limit of {MAX_ENTITY_LENGTH} characters"
            raise source.fault(checker.CurrentLineNumber, cause)

    checker.StartElementHandler, checker.EndElementHandler, checker.EntityDeclHandler = enter, leave, declare
    try:
        for chunk in _in_utf8(source):
            checker.Parse(chunk)
            yield chunk
        checker.Parse(b"", True)
    except expat.ExpatError as error:
        raise source.fault(error.lineno, f"broken XML: {expat.ErrorString(error.code)}") from error
    except (LookupError, UnicodeError) as error:
        raise source.fault(checker.CurrentLineNumber, error) from error


def _in_utf8(source: Source) -> Iterator[bytes]:
    declared = _ENCODING.match(source.head)
    chunks = chain([_ENCODING.sub(rb"\1", source.head)], source.rest)
    if not declared or declared[2].lower().startswith(b"utf"):
        return chunks
    return (text.encode() for text in codecs.iterdecode(chunks, declared[2].decode()))
