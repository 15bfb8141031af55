"""Cutting a subset out of Wikibase's RDF.

A dump gives an entity's quads in no fixed order, and a reference only where it is first cited. So the batches wait on
disk until it is known which are wanted, and only those come into memory.
"""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgstar.graph import columns, vocabulary
from kgstar.graph.columns import Mask, Texts
from kgstar.graph.terms import RDF
from kgstar.readers.quads import Quads, joined
from kgstar.readers.source import Options, Source
from kgstar.readers.wikibase_rdf import DIRECT, LINK, TYPE

NOT_WIKIBASE = "--property, --instance-of and --limit apply only to Wikidata JSON and to Wikibase's own RDF"
_OWNER = re.compile(r"statement/([A-Za-z]\d+)-.*>")


def subset_of(batches: Iterable[Quads], source: Source) -> Quads:
    options, chosen, total, recognised = source.options, dict[str, None](), 0, False
    with tempfile.TemporaryFile() as file:
        spool = _Spool(file)
        for batch in batches:
            if batch.under(f"^<{RDF}(reifies|subject)>$").any():
                raise source.fault(None, NOT_WIKIBASE)
            recognised = recognised or bool(batch.under(f"{LINK}|{DIRECT}").any())
            spool.add(batch)
            total += len(batch.rows)
            if len(chosen) == options.limit and chosen.keys().isdisjoint(
                _owners(batch, np.ones(len(batch.rows), np.bool_))
            ):
                break
            for entity in _candidates(batch, options):
                if len(chosen) != options.limit:
                    chosen[entity] = None
        if not recognised:
            raise source.fault(None, NOT_WIKIBASE)
        entities = spool.about(
            columns.texts(list(chosen)), lambda batch: ~_is_claim(batch) | _is_wanted(batch, options)
        )
        nodes = spool.about(entities.column(2, entities.under(LINK)))
        references = spool.about(nodes.column(2, nodes.under(f"^{vocabulary.REFERENCE}$")))
        kept = joined([entities, nodes, references])
        named = pc.replace_substring_regex(kept.terms, "/prop/([a-z]+/)?P", "/entity/P")
        kept = joined([kept, spool.about(named, lambda batch: batch.under(f"^{vocabulary.LABEL}$"))])
    kept = kept.select(columns.marked(len(kept.rows), columns.firsts(columns.groups_of(*kept.rows.T))))
    source.left_out["triples outside the filters"] += total - len(kept.rows)
    return kept


def _is_claim(batch: Quads) -> Mask:
    return batch.under(f"{LINK}|{DIRECT}") | (batch.under(TYPE) & batch.holds(2, vocabulary.NO_VALUE))


def _is_wanted(batch: Quads, options: Options) -> Mask:
    names = "|".join(options.properties) or r"P\d+"
    return _is_claim(batch) & (batch.under(f"/({names})>$") | batch.holds(2, f"/novalue/({names})>$"))


def _candidates(batch: Quads, options: Options) -> list[str]:
    if not options.instance_of:
        return _owners(batch, _is_wanted(batch, options) if options.properties else np.ones(len(batch.rows), np.bool_))
    classes = batch.under("/prop/(direct|statement)/P31>$") & batch.holds(2, f"/({'|'.join(options.instance_of)})>$")
    deprecated = batch.rows[batch.holds(2, "#DeprecatedRank>$"), 0]
    return _owners(batch, classes & ~np.isin(batch.rows[:, 0], deprecated))


def _owners(batch: Quads, rows: Mask) -> list[str]:
    """The entities that these quads are about, themselves or through a statement node."""
    subjects = batch.column(0, rows & batch.holds(0, rf"{vocabulary.WIKIBASE_ENTITY}|/entity/statement/"))
    return [_OWNER.sub(lambda found: found[1].upper() + ">", term) for term in subjects.to_pylist()]


class _Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._sizes: list[int] = []

    def add(self, batch: Quads) -> None:
        for array in (batch.terms, columns.to_arrow(batch.rows.ravel())):
            sink, records = pa.BufferOutputStream(), pa.RecordBatch.from_arrays([array], ["column"])
            with pa.ipc.new_stream(sink, records.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
                writer.write_batch(records)
            self._sizes.append(self._file.write(sink.getvalue()))

    def _batches(self) -> Iterator[Quads]:
        self._file.seek(0)
        arrays = (pa.ipc.open_stream(self._file.read(size)).read_next_batch().column(0) for size in self._sizes)
        for terms, rows in zip(arrays, arrays, strict=True):
            yield Quads(terms, columns.to_numpy(rows).reshape(-1, 4))

    def about(self, subjects: Texts, also: Callable[[Quads], Mask] | None = None) -> Quads:
        wanted = set(subjects.to_pylist())

        def kept(batch: Quads) -> Quads:
            ids = np.unique(batch.rows[:, 0])
            found = np.array([term in wanted for term in columns.take(batch.terms, ids).to_pylist()], np.bool_)
            rows = np.isin(batch.rows[:, 0], ids[found])
            return batch.select(rows & also(batch) if also else rows)

        return joined(map(kept, self._batches()))
