"""From what a user hands over to the statements of each source."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from kgstar.errors import KgstarError
from kgstar.graph import merging
from kgstar.graph.statements import Flag, Statements
from kgstar.graph.treatment import Treatment
from kgstar.readers import formats
from kgstar.readers.source import Options, Source, opened

FEW_ASSERTED = 0.25


def read_input(given: object, options: Options) -> Iterator[tuple[Source, Path | None, Statements]]:
    """Each source in a path, a frame or a graph; its file, if it has a lasting one; and its statements."""
    assert isinstance(given, str | os.PathLike)
    path = None if given == "-" else Path(given)
    if path and not path.exists():
        raise KgstarError(f"{path}: no such file or folder.")
    with opened(path, options) as source:
        statements = formats.read(source)
    yield source, path if path and path.is_file() else None, _finished(statements, source)


def _finished(statements: Statements, source: Source) -> Statements:
    if source.options.names:
        return statements
    statements = _with_meaning(merging.without_repeats(statements), source)
    statements = replace(statements, prefixes=dict(sorted(statements.prefixes.items())))
    return merging.with_stable_blanks(merging.compact(statements))


def _with_meaning(statements: Statements, source: Source) -> Statements:
    """A source that asserts few of the triples that it annotates means them all as facts."""
    asserted = statements.flags & Flag.ASSERTED.value > 0
    if asserted.all():
        return statements
    slots = Treatment(statements)
    referred_to = np.isin(statements.reifiers, slots.values) & (np.diff(statements.offsets) == 0)
    annotated = ~(merging.is_plain(statements) & asserted) & ~referred_to
    annotated &= ~(slots.proposed | slots.deprecated | (slots.no_value | slots.quoting)[: slots.size])
    if not (annotated & ~asserted).any():
        return statements
    source.quoted = source.options.quoted or ("facts" if asserted[annotated].mean() < FEW_ASSERTED else "claims")
    if source.quoted == "claims":
        return statements
    return replace(statements, flags=np.where(annotated & ~asserted, np.uint8(Flag.MEANT), statements.flags))
