"""What can be told from a query's text alone, and the SPARQL 1.2 that is run for it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from kgstar.errors import KgstarError
from kgstar.sparql.mentions import Join, Joins
from kgstar.sparql.names import REIFIES
from kgstar.sparql.patterns import Rewriter
from kgstar.sparql.syntax import Node, parse

DIALECTS = ("2021", "1.2")
SCORES = ("<urn:kgstar:confidence>", "<urn:kgstar:qualifierConfidence>")
STANDARD_PREFIXES = {
    "kgs": "urn:kgstar:",
    "owl": "http://www.w3.org/2002/07/owl#",
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "wd": "http://www.wikidata.org/entity/",
    "wdt": "http://www.wikidata.org/prop/direct/",
    "pq": "http://www.wikidata.org/prop/qualifier/",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
GRAPH_FORMS = {"CONSTRUCT", "DESCRIBE"}
_FORMS = {"SELECT", "ASK", *GRAPH_FORMS}
_UPDATES = {"INSERT", "DELETE", "LOAD", "CLEAR", "DROP", "CREATE", "ADD", "MOVE", "COPY", "WITH"}


class Graphs(NamedTuple):
    """The IRIs that the SPARQL Protocol may give in place of FROM and FROM NAMED."""

    default: Sequence[str] = ()
    named: Sequence[str] = ()


@dataclass(frozen=True)
class Query:
    text: str
    sparql: str  # as the engine gets it, line for line
    prefixes: dict[str, str]
    form: str
    dialect: str
    columns: list[str]  # for `SELECT *`, the variables in the order of their first use
    about_proposals: bool
    joins: list[Join]
    graphs: Graphs | None = None


def gives_graph(text: str) -> bool:
    return _form(parse(text.removeprefix("\ufeff"))) in GRAPH_FORMS


def _form(tree: Node) -> str:
    form = next((item for item in tree.items if item.key in _FORMS | _UPDATES), None)
    if form is None:
        raise KgstarError("A query needs SELECT, ASK, CONSTRUCT or DESCRIBE. Example: SELECT * { ?s ?p ?o } LIMIT 5")
    if form.key in _UPDATES:
        raise KgstarError(f"Queries are read-only, so {form.key} is refused. Add statements with `kgstar ingest`.")
    return form.key


def prepare(text: str, prefixes: Mapping[str, str]) -> Query:
    text = text.removeprefix("\ufeff")
    if re.search("[\ud800-\udfff]", text):
        raise KgstarError("The query is not valid UTF-8.")
    tree = parse(text)
    form = _form(tree)
    known = STANDARD_PREFIXES | dict(prefixes)
    declared = known | {
        name.text[:-1]: iri.text[1:-1]
        for name, iri in pairwise(tree.items)
        if name.key.endswith(":") and iri.kind == "iri"
    }

    def expand(node: Node) -> str | None:
        if node.kind != "name":
            return (
                node.text if node.kind == "iri" else f"<{STANDARD_PREFIXES['rdf']}type>" if node.text == "a" else None
            )
        prefix, _, local = node.text.partition(":")
        if prefix not in declared:
            raise KgstarError(f"The prefix `{prefix}:` is not declared. Start the query with PREFIX {prefix}: <...>.")
        return f"<{declared[prefix]}{local}>".replace("\\", "")

    nodes = list(tree.walk())
    iris = set(map(expand, nodes))
    modern = REIFIES in iris or any(node.key in ("<<(", "~", "VERSION") for node in nodes)
    joins = [] if modern else sorted(set(Joins(tree, expand)))
    if not modern:
        Rewriter(tree)
    variables = dict.fromkeys(node.key[1:] for node in nodes if node.kind == "variable")
    columns = list(variables) if any(item.key == "*" for item in tree.items) else []
    about_proposals = not iris.isdisjoint(SCORES)
    return Query(text, str(tree), known, form, "1.2" if modern else "2021", columns, about_proposals, joins)
