"""A pandas frame, or an rdflib graph."""

import re
import sys

lazy import pandas as pd
lazy import rdflib

from kgstar.errors import KgstarError
from kgstar.graph.statements import Statements
from kgstar.graph.terms import string
from kgstar.readers.layout import Layout, layout_of
from kgstar.readers.nquads import read_nquads
from kgstar.readers.records import cell_of
from kgstar.readers.source import Options, Source
from kgstar.readers.tables import read_rows


def read_object(given: object, options: Options) -> tuple[Source, Statements]:
    # Whoever holds one of these has imported its library, and needs no wait for the other.
    if (pandas := sys.modules.get("pandas")) and isinstance(given, pandas.DataFrame):
        source = Source("frame", options, format="frame", unit="row")
        return source, _read_frame(given, source)
    if (library := sys.modules.get("rdflib")) and isinstance(given, library.Graph):
        source = Source("rdflib", options, format="rdflib")
        return source, _read_graph(given, source)
    raise KgstarError(f"Cannot ingest a {type(given).__name__}. Give paths, pandas frames or rdflib graphs.")


def _read_frame(frame: pd.DataFrame, source: Source) -> Statements:
    has_header = all(isinstance(name, str) for name in frame.columns) and source.options.header is not False
    layout = layout_of(list(frame.columns)) if has_header else Layout()
    cells = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    rows = enumerate((list(map(_cell_of, row)) for row in cells), 1)
    return read_rows([(layout, (row for row in rows if any(row[1])))], source)


def _cell_of(value: object) -> str:
    if isinstance(value, str) and hasattr(value, "n3"):  # an rdflib term, whose long strings are not N-Triples
        spelt: str = value.n3()
        return string(str(value)) + spelt[spelt.rindex('"') + 1 :] if spelt[0] == '"' else spelt
    return cell_of(value)


def _read_graph(graph: rdflib.Graph, source: Source) -> Statements:
    try:
        text = graph.serialize(format="nquads" if graph.context_aware else "nt", encoding="utf-8")
    except Exception as error:  # rdflib raises no narrower kind for a term that it cannot write
        raise source.fault(None, error) from error
    # rdflib yields triples in another order in each process, and its blank labels are random.
    lines = sorted(text.splitlines(keepends=True), key=lambda line: (re.sub(rb"_:\w+", b"_:", line), line))
    source.head = b"".join(lines)
    prefixes = {name: str(iri) for name, iri in graph.namespaces() if b"<" + iri.encode() in source.head}
    return read_nquads(source, prefixes)
