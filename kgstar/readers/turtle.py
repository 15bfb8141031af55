"""Turtle and TriG, in both star dialects."""

from dataclasses import replace

import pyoxigraph as ox

from kgstar.graph.statements import Statements
from kgstar.readers.annotations import statements_of
from kgstar.readers.dialect import Dialect
from kgstar.readers.quads import batches_of, joined
from kgstar.readers.source import Source, file_over


def read_turtle(source: Source) -> Statements:
    syntax = ox.RdfFormat.TRIG if source.format == "trig" else ox.RdfFormat.TURTLE
    dialect = Dialect(source)
    parser = ox.parse(file_over(dialect.watch(source.blocks())), syntax, base_iri=source.base_iri)
    quads = joined(batches_of(parser, source, syntax.supports_datasets))
    return statements_of(replace(quads, prefixes=parser.prefixes), dialect.name, source)
