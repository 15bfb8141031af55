"""Freezes a small workspace in the current format, with what it must show. Run it once when a format is released.

python -m tests.formats.make
"""

import json
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

from kgstar import Workspace
from kgstar.storage import FORMAT
from tests.graphs import staff

MORE = """@prefix : <http://example.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:town1 rdfs:label "Tönning"@de . << :p3 :knows _:someone >> :saidBy :p4 .
:archive { :p1 :knows :p2 ~ :meeting {| :since 1999 |} . }
"""


def shown(workspace):
    """What must be the same in every later version, and the model's answer, which may differ by rounding."""
    frames = {
        "statements": workspace.statements()[-12:],
        "proposals": workspace.proposals()[["subject", "predicate", "object", "key", "value", "reasons"]],
        "decisions": workspace.review(verdict="all").query("verdict != 'pending'")[["subject", "verdict", "reviewer"]],
        "query": workspace.query("SELECT (COUNT(*) AS ?rows) { ?s ?p ?o }", assume=0.5),
    }
    info = {name: workspace.info()[name] for name in ("statements", "qualifiers", "labels", "opaque", "decisions")}
    exact = {name: json.loads(frame.to_json(orient="values")) for name, frame in frames.items()} | info
    best, explained = workspace.predict(":p30", ":livesIn").iloc[0], workspace.explain(":p30", ":livesIn", ":town3")
    return exact | {"answer": best["term"]}, [float(best["confidence"]), float(explained["confidence"][0])]


if __name__ == "__main__":
    stem = Path(__file__).resolve().with_name(f"format{FORMAT}")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        made = Workspace("workspace")
        for name, text in (("staff.ttls", staff(0, 130).replace("{|", ". #")), ("more.trigs", MORE)):
            Path(name).write_text(text)
            made.ingest(name, name=name, opaque=[":saidBy"] * (name == "more.trigs"))
        made.complete(epochs=12, dimension=8, parts=2)
        made.accept(":p10", ":livesIn", ":town1", reviewer="curator")
        made.reject(":p20", ":livesIn", ":town2")
        with tarfile.open(stem.with_suffix(".tar.xz"), "w:xz") as archive:
            archive.add("workspace")
        stem.with_suffix(".json").write_text(json.dumps(shown(made)) + "\n")
