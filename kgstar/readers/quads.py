"""What an RDF parser yields, as columns."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pyarrow.compute as pc
import pyoxigraph as ox

from kgstar.graph import columns
from kgstar.graph.columns import Mask, Texts
from kgstar.graph.facts import Ids
from kgstar.graph.statements import NONE
from kgstar.graph.terms import MAX_TERM_BYTES
from kgstar.readers.source import Source

BATCH = 1 << 16
TOO_LONG = f"a term is longer than the limit of {MAX_TERM_BYTES >> 20} MB"
_POSITION = re.compile(r"^Parser error (at|between) .*?: | ?\(.*, line \d+\)$")


@dataclass(frozen=True)
class Quads:
    terms: Texts
    rows: Ids  # quads x (subject, predicate, object, graph or NONE)
    prefixes: dict[str, str] = field(default_factory=dict)

    def id_of(self, term: str) -> int:
        """An id that no row holds, if the term is absent."""
        return next(iter(np.flatnonzero(columns.among(self.terms, [term])).tolist()), len(self.terms))

    def holds(self, position: int, pattern: str) -> Mask:
        """The quads whose term at this position matches."""
        ids = self.rows[:, position]
        used = np.flatnonzero(columns.marked(len(self.terms), ids))
        return columns.marked(len(self.terms), used[columns.matching(columns.take(self.terms, used), pattern)])[ids]

    def under(self, pattern: str) -> Mask:
        return self.holds(1, pattern)

    def column(self, position: int, rows: Mask) -> Texts:
        """The distinct terms that these quads have at this position, in order."""
        ids = self.rows[rows, position]
        return columns.take(self.terms, ids[columns.firsts(columns.numbered(ids))])

    def select(self, kept: Mask) -> Quads:
        rows = self.rows[kept]
        used = columns.marked(len(self.terms), rows.ravel())
        terms = columns.take(self.terms, np.flatnonzero(used))
        return Quads(terms, columns.renumbered(rows, np.cumsum(used) - 1), self.prefixes)

    def respelt(self, ids: Ids, new: list[str]) -> Quads:
        if not new:
            return self
        terms, (new_ids,) = columns.intern(columns.replaced(self.terms, ids, columns.texts(new)))
        return Quads(terms, columns.renumbered(self.rows, new_ids), self.prefixes)


def batches_of(
    parsed: Iterable[ox.Quad], source: Source, graphs: bool, first_line: int = 1, line_reached: Callable[[], int] = int
) -> Iterator[Quads]:
    """Writing N-Quads in Rust and splitting them in Arrow is several times faster than reading each quad in Python."""
    parsed = iter(parsed)
    try:
        while text := ox.serialize(islice(parsed, BATCH), format=ox.RdfFormat.N_QUADS):
            batch = _split(text, graphs)
            check_lengths(batch.terms, source)
            yield batch
    except SyntaxError as error:
        raise source.fault(
            error.lineno + first_line - 1 if error.lineno else line_reached(), cause_of(error)
        ) from error
    except MemoryError as error:  # the parser's buffer is full
        raise source.fault(None, TOO_LONG) from error


def check_lengths(terms: Texts, source: Source) -> None:
    if columns.lengths(terms).max(initial=0) > MAX_TERM_BYTES:
        raise source.fault(None, TOO_LONG)


def cause_of(error: SyntaxError) -> str:
    return _POSITION.sub("", error.msg)


def _split(text: bytes, graphs: bool) -> Quads:
    cells = pc.split_pattern(
        pc.split_pattern(columns.texts_over(text, np.array([0, len(text)])), " .\n").flatten()[:-1], " ", max_splits=2
    ).flatten()
    terms, (ids,) = columns.intern(cells)
    rows = np.column_stack([ids.reshape(-1, 3), np.full(len(ids) // 3, NONE, np.int32)])
    # The third cell is the object, and perhaps a graph's name after it.
    if graphs and len(both := np.flatnonzero(columns.matching(terms, r' (<[^ "]*>|_:[^ "]*)$'))):
        halves = pc.split_pattern(columns.take(terms, both), " ", max_splits=1, reverse=True).flatten()
        objects, names = (columns.take(halves, np.arange(side, len(halves), 2)) for side in (0, 1))
        graph_of = np.full(len(terms), NONE, np.int32)
        terms, (new_ids, graph_of[both]) = columns.intern(columns.replaced(terms, both, objects), names)
        rows = np.column_stack([new_ids[rows[:, :3]], graph_of[rows[:, 2]]])
    return Quads(terms, rows)


def joined(batches: Iterable[Quads]) -> Quads:
    listed = [Quads(columns.texts([]), np.empty((0, 4), np.int32)), *batches]
    terms, new_ids = columns.intern(*(batch.terms for batch in listed))
    rows = [columns.renumbered(batch.rows, ids) for batch, ids in zip(listed, new_ids, strict=True)]
    return Quads(terms, np.concatenate(rows))
