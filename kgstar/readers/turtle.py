"""Turtle and TriG, in both star dialects."""

from functools import partial

import pyoxigraph as ox

from kgstar.graph.statements import Statements
from kgstar.readers.dialect import Dialect
from kgstar.readers.quads import batches_of
from kgstar.readers.rdf import read_batches
from kgstar.readers.salvage import sound_sentences
from kgstar.readers.source import Source, file_over
from kgstar.readers.wikibase_rdf import is_dump


def read_turtle(source: Source) -> Statements:
    syntax = ox.RdfFormat.TRIG if source.format == "trig" else ox.RdfFormat.TURTLE
    parse = partial(ox.parse, format=syntax, base_iri=source.base_iri, lenient=is_dump(source.head))
    dialect = Dialect(source)
    blocks = dialect.watch(source.blocks())
    if source.options.skip_invalid:
        blocks = sound_sentences(blocks, parse, source)
    parser = parse(file_over(block for _, block in blocks))
    batches = batches_of(parser, source, syntax.supports_datasets)
    return read_batches(batches, source, lambda: dialect.name, lambda: parser.prefixes)
