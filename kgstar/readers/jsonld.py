"""JSON-LD. The parser is given no way to load a remote context."""

import re

import numpy as np
import pyoxigraph as ox

from kgstar.graph.statements import Statements
from kgstar.readers.quads import batches_of
from kgstar.readers.rdf import read_batches
from kgstar.readers.source import MAX_DEPTH, LineFeed, Source, count_lines

_NOT_BRACKETS = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+"?)++')
_REMOTE = re.compile(rb'"@(?:context|import)"\s*:\s*(?:\[\s*)?"([^"]*)"')


def read_jsonld(source: Source) -> Statements:
    text = b"".join(source.chunks())
    brackets = np.frombuffer(_NOT_BRACKETS.sub(b"", text), np.uint8)
    if np.cumsum(np.where(np.isin(brackets, list(b"[{")), 1, -1)).max(initial=0) > MAX_DEPTH:
        raise source.fault(None, f"the JSON is nested deeper than the limit of {MAX_DEPTH}")
    if found := _REMOTE.search(text):
        cause = f"the context {found[1].decode(errors='replace')} is remote, and nothing is fetched. Paste it in."
        raise source.fault(count_lines(text[: found.start()]) + 1, cause)
    if found := re.search(rb'"@annotation"\s*:', text):
        cause = "JSON-LD-star is not read, and its annotations would be lost. Convert it to Turtle-star."
        raise source.fault(count_lines(text[: found.start()]) + 1, cause)
    parser = ox.parse(feed := LineFeed([text]), ox.RdfFormat.JSON_LD, base_iri=source.base_iri)  # type: ignore[arg-type]
    batches = batches_of(parser, source, graphs=True, line_reached=lambda: feed.line)
    return read_batches(batches, source, prefixes=lambda: parser.prefixes)
