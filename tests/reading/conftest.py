import pytest

from kgstar.graph.files import load_encoding, load_names

PREFIXES = """@prefix : <http://example.org/> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> . \
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . """


@pytest.fixture
def write(tmp_path):
    """Saves a file. Turtle gets the usual prefixes on its first line, so that line numbers hold."""

    def save(content, name="graph.ttls"):
        if isinstance(content, str):
            content = ((PREFIXES if name.endswith((".ttls", ".trigs")) else "") + content).encode()
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    return save


@pytest.fixture
def ingest(workspace, write):
    return lambda content, name="graph.ttls", **options: workspace.ingest(write(content, name), **options)


@pytest.fixture
def shown(workspace):
    """The statements as sorted lines of text: `s p o | key value`, after a `?` if only quoted."""

    def lines(of=workspace):
        return sorted(
            "?" * (not row.asserted)
            + " | ".join([f"{row.subject} {row.predicate} {row.object}", *sorted(map(" ".join, row.qualifiers))])
            for row in of.statements(labels=True).itertuples()
        )

    return lines


@pytest.fixture
def encoding(workspace):
    return lambda: workspace._storage.load(workspace._graph_stage(), load_encoding)


@pytest.fixture
def names(workspace):
    return lambda: workspace._storage.load(workspace._graph_stage(), load_names)
