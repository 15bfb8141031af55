"""What the tests of export and of queries share."""

import hashlib
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kgstar.api.base import PROPOSALS
from kgstar.completion.proposals import REASONS, SCHEMA
from kgstar.graph.files import load_statements
from kgstar.graph.terms import TOKEN
from kgstar.writers.rows import batches

EX = "http://example.org/"

PEOPLE = """
:ada :label "unused" ; <http://www.w3.org/2000/01/rdf-schema#label> "Ada Lovelace" .
:ada :worksAt :acme {| :role :engineer ; :since 2011 |} .
:bob :worksAt :acme .
:kim :held :mayor {| :start 2001 ; :end 2005 |} .
:kim :held :mayor {| :start 2009 ; :end 2013 |} .
<< :bob :likes :tea >> :saidBy :kim .
"""


def ingest(workspace, text, name="graph.trigs"):
    path = workspace.path.with_name(name)
    path.write_text(f"@prefix : <{EX}> .\n{text}", encoding="utf-8")
    workspace.ingest(path)
    return workspace


def stored(workspace):
    return load_statements(workspace._storage.folder(workspace._graph_stage()))


def propose(workspace, *rows, **more_columns):
    """Store proposals, each given as its terms, its confidence and perhaps its statement's row."""
    listed = []
    for terms, confidence, *statement in rows:
        full = [f"<{EX}{term[1:]}>" if term[0] == ":" else term for term in terms.split()]
        row = dict(zip(SCHEMA.names, full, strict=False))
        listed.append(row | {"confidence": confidence, "model": "shrinke", "statement": next(iter(statement), None)})
    table = pa.Table.from_pylist(listed, SCHEMA)
    for name, column in more_columns.items():
        table = table.drop_columns([name] if name in table.column_names else []).append_column(name, pa.array(column))
    with workspace._storage.transaction() as changes:
        folder = changes.add(PROPOSALS, workspace._graph_stage().made_from)
        pq.write_table(table, folder / "proposals.parquet")
        pq.write_table(REASONS.empty_table(), folder / "reasons.parquet")


def with_people(workspace):
    ingest(workspace, PEOPLE)
    second_term = next(row[0] for row in rows_of(stored(workspace)) if "2009" in str(row[4]))
    propose(
        workspace,
        (":bob :worksAt :acme :role :chemist", 0.95),
        (":kim :held :mayor :party :greens", 0.9, second_term),
        (":ada :studiedAt :uzh", 0.81),
        (":ada :worksAt :acme :site :bern", 0.7),
        (":bob :studiedAt :eth :degree :msc", 0.7),
        (":ada :studiedAt :uzh :degree :phd", 0.64),
        (":bob :studiedAt :eth", 0.3),
        (":ada :studiedAt :uzh :major :maths", 0.2),
    )
    return workspace


def rows_of(statements):
    return [row for batch in batches(statements) for row in batch.rows()]


def content(statements, graphs=True):
    """The statements in a form that is equal for equal graphs, whatever their order and blank node labels."""
    return unlabelled(
        [(s, p, o, graph if graphs else "", reifier, str(asserted), *map(" ".join, pairs))
         for _, s, p, o, pairs, graph, reifier, asserted in rows_of(statements)],
        ordered=6,
    )  # fmt: skip


def unlabelled(rows, ordered=None):
    """Rows of terms, with each blank node named after its surroundings. Past `ordered` cells, order is ignored."""
    labels = defaultdict(str)

    def relabelled(row, marked=None):
        def label(token):
            return (
                token[0] if not token[0].startswith("_:") else "_:it" if token[0] == marked else "_:" + labels[token[0]]
            )

        cells = [TOKEN.sub(label, cell) if "_:" in cell else cell for cell in row]
        return (*cells[:ordered], *sorted(cells[ordered:])) if ordered else tuple(cells)

    places = defaultdict(list)
    for row in rows:
        for token in {token for cell in row if "_:" in cell for token in TOKEN.findall(cell) if token.startswith("_:")}:
            places[token].append(row)
    for _ in range(2):
        around = {node: sorted(relabelled(row, node) for row in some) for node, some in places.items()}
        labels.update({node: hashlib.sha256(repr(seen).encode()).hexdigest()[:12] for node, seen in around.items()})
    return Counter(map(relabelled, rows))


def short(text):
    return re.sub(rf"<{EX}([^>]*)>", r":\1", text)


def run_with_2021_oxigraph(script, *arguments):
    """The output of a script that imports pyoxigraph 0.4, a real 2021 store."""
    if not (folder := os.environ.get("KGSTAR_OXIGRAPH_2021")):
        pytest.skip("KGSTAR_OXIGRAPH_2021 does not name a folder with pyoxigraph 0.4")
    start = "import json, sys, pyoxigraph as ox\nassert ox.__version__.startswith('0.4.')\n"
    command = [sys.executable, "-c", start + script, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": folder}, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout
