"""N-Triples and N-Quads, in both star dialects."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow.compute as pc
import pyoxigraph as ox

from kgstar.graph import columns
from kgstar.graph.statements import Statements
from kgstar.graph.terms import BLANK, IRI, LITERAL
from kgstar.readers.dialect import Dialect
from kgstar.readers.quads import Quads, batches_of
from kgstar.readers.rdf import read_batches
from kgstar.readers.salvage import sound_lines
from kgstar.readers.source import Source
from kgstar.readers.wikibase_rdf import is_dump

_NODE = rf"\s*(?:{IRI}|{BLANK})"
_CLOSING = rf"\s*(?:\)?>>|{LITERAL})"
_TOKEN = rf"(?:{_NODE}|{_CLOSING}|\s*<<\(?)"
_END = r"\s*\.\s*(?:#.*)?$"
_LINE = rf"^(?:\s*(?:#.*)?$|{_TOKEN}+{_END})"
_PLAIN = rf"(?:{_NODE}|\s*{LITERAL})"
_ONLY_QUOTATION = rf"^\s*<<(?:{_PLAIN}|\s*<<{_PLAIN}+\s*>>)+\s*>>{_NODE}?{_END}"
# A last node names a graph if it follows a whole object: a quotation, a literal, or a node after a predicate.
_WITH_GRAPH = rf"^({_TOKEN}+(?:{_CLOSING}|{_NODE}{_NODE}))({_NODE}){_END}"
_QUOTATION = re.compile(rb"<<(?!\()")


def read_nquads(source: Source, prefixes: dict[str, str] | None = None) -> Statements:
    graphs = source.format != "ntriples"
    parse = partial(_parse, graphs=graphs, lenient=is_dump(source.head))
    dialect = Dialect(source)
    blocks = dialect.watch(source.blocks())
    if source.options.skip_invalid:
        blocks = sound_lines(blocks, parse, source)

    def batches() -> Iterator[Quads]:
        for line, block in blocks:
            yield from batches_of(parse(block), source, graphs, first_line=line)

    return read_batches(batches(), source, lambda: dialect.name, lambda: prefixes or {})


def _parse(block: bytes, graphs: bool, lenient: bool) -> Iterable[ox.Quad]:
    if not _QUOTATION.search(block):
        return ox.parse(block, ox.RdfFormat.N_QUADS if graphs else ox.RdfFormat.N_TRIPLES, lenient=lenient)
    return _parse_as_trig(block, graphs, lenient)


def _parse_as_trig(block: bytes, graphs: bool, lenient: bool) -> Iterator[ox.Quad]:
    """Only the TriG parser knows `<< >>`. It also takes much that these formats forbid, so that is ruled out first."""
    lines = columns.lines_of(block if b"\n" in block else block.replace(b"\r", b"\n"))
    wrong = np.flatnonzero(~columns.matching(lines, _LINE) | columns.matching(lines, _ONLY_QUOTATION))
    if len(wrong):
        lines = lines[: wrong[0]]
    if graphs:
        lines = pc.replace_substring_regex(lines, _WITH_GRAPH, r"\2 { \1 }")
    if graphs or len(wrong):
        block = b"\n".join(lines.cast("large_binary").to_pylist())
    yield from ox.parse(block, ox.RdfFormat.TRIG, lenient=lenient)
    if len(wrong):
        cause = f"not a line of {'N-Quads' if graphs else 'N-Triples'}, which has only full terms and a final dot"
        raise SyntaxError(cause, (None, int(wrong[0]) + 1, None, None))
