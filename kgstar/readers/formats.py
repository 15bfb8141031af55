"""Which reader takes a source."""

from kgstar.graph.statements import Statements
from kgstar.readers.source import Source
from kgstar.readers.tables import read_table
from kgstar.readers.turtle import read_turtle


def read(source: Source) -> Statements:
    source.format = "csv" if source.extension == ".txt" else "turtle"
    return read_table(source) if source.format == "csv" else read_turtle(source)
