"""What all RDF syntaxes share, once they are parsed."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from kgstar.graph import merging
from kgstar.graph.statements import Statements
from kgstar.readers import wikibase_rdf
from kgstar.readers.annotations import statements_of
from kgstar.readers.quads import Quads, joined
from kgstar.readers.salvage import without_damaged
from kgstar.readers.source import Source
from kgstar.readers.wikibase_subset import subset_of


def read_batches(
    batches: Iterable[Quads],
    source: Source,
    dialect: Callable[[], str] = lambda: "1.2",
    prefixes: Callable[[], dict[str, str]] = dict,
) -> Statements:
    """The dialect and the prefixes are known only when the batches have been read."""
    if is_dump := wikibase_rdf.is_dump(source.head):
        batches = (wikibase_rdf.mended(wikibase_rdf.without_details(batch, source), source) for batch in batches)
    quads = subset_of(batches, source) if source.options.filters else joined(batches)
    if is_dump or wikibase_rdf.is_wikibase(quads):
        claims, rest = wikibase_rdf.split_statements(quads, source)
        statements = merging.concatenate([claims, statements_of(rest, dialect(), source)])
    else:
        statements = statements_of(quads, dialect(), source)
    return replace(without_damaged(statements) if source.skipped else statements, prefixes=prefixes())
