"""Runs every command of the walk-throughs in examples/. Small invented files stand in for the public data sets."""

import csv
import gzip
import json
import random
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
import rdflib

import kgstar.models
from kgstar.api.workspace import PORT
from tests.web.support import serving

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def follow(cli, workspace, tmp_path, monkeypatch):
    """Gives each command's output. `user` may act before a command, and return what is typed into it.

    `epochs` shortens the training.
    """
    (tmp_path / "kgstar" / "models").mkdir(parents=True)
    monkeypatch.setattr(kgstar.models, "__path__", [*kgstar.models.__path__, str(tmp_path / "kgstar" / "models")])
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def shell(block, user, epochs):
        with ExitStack() as running:
            port = PORT
            for line in block.splitlines():
                program, *arguments = shlex.split(line.replace(f":{PORT}/", f":{port}/"))
                if [program, arguments[0]] == ["kgstar", "serve"]:
                    server = running.enter_context(serving(workspace, *arguments[1:]))
                    port = server.port
                    yield line, server.ask("/api/proposals").json()
                elif program == "kgstar":
                    if epochs and arguments[0] in ("complete", "evaluate") and "--epochs" not in arguments:
                        arguments += ["--epochs", epochs]
                    done = cli(*arguments, stdin=user(line))
                    assert done.exit_code == 0, f"{line}\n{done.output}"
                    yield line, done.stdout
                else:
                    script = [sys.executable, EXAMPLES.parent / arguments.pop(0)] if program == "python" else [program]
                    yield line, subprocess.check_output([*script, *arguments], text=True)

    def run(name, user=lambda line: None, epochs=None):
        outputs = []
        for language, block in re.findall(r"```(\w+)\n(.*?)```", (EXAMPLES / name).read_text(), re.DOTALL):
            if language == "sh":
                outputs += shell(block, user, epochs)
            elif block.startswith("# kgstar/"):
                Path(block.split()[1]).write_text(block)
            else:
                exec(block, {})
        return outputs

    return run


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_knowledge_engineer(completed, follow):
    """The workspace has been trained on the same graph, which saves doing that twice."""
    outputs = follow("knowledge-engineer.md")
    given, assumed, served = (int(output.split()[1]) for line, output in outputs if "COUNT" in line)
    assert given < assumed == served
    assert (
        0 < Path("sure.ttls").read_text().count("onfidence") < Path("predictions.ttls").read_text().count("onfidence")
    )
    assert "kgs:confidence" in Path("completed.ttl").read_text()
    assert (None, rdflib.RDF.type, rdflib.RDF.Statement) in rdflib.Graph().parse("for-rdflib.ttl")


def couples():
    """People, who are married in pairs and share a country."""
    chance = random.Random(0)
    for number in range(1000, 1300, 2):
        country = f"Q{chance.randrange(100, 106)}"
        yield from ((f"Q{number + one}", f"Q{number + 1 - one}", country) for one in (0, 1))


def test_wikidata_curator(follow, workspace):
    def claim(relation, item):
        value = {"type": "wikibase-entityid", "value": {"entity-type": "item", "id": item}}
        snak = {"snaktype": "value", "property": relation, "datatype": "wikibase-item", "datavalue": value}
        return [{"type": "statement", "rank": "normal", "mainsnak": snak}]

    chance, entities = random.Random(1), []
    for person, spouse, country in couples():
        known = {"P31": "Q5"} | {
            key: item for key, item in (("P26", spouse), ("P27", country)) if chance.random() > 0.1
        }
        entities.append({"type": "item", "id": person, "claims": {key: claim(key, known[key]) for key in known}})
    Path("latest-all.json.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, entities)).encode()))

    def user(line):
        if "--from" in line:
            header, first, second, *rest = csv.reader(Path("todo.csv").read_text("utf-8-sig").splitlines())
            with Path("todo.csv").open("w", newline="") as file:
                csv.writer(file).writerows([header, ["accept", *first[1:]], ["reject", *second[1:]], *rest])
        return "a\nr\na\n"

    follow("wikidata-curator.md", user, epochs=6)
    true = {
        f"{person}\t{relation}\t{item}"
        for person, *items in couples()
        for relation, item in zip(("P26", "P27"), items, strict=True)
    }
    edits = Path("edits.txt").read_text().splitlines()
    assert len(edits) == 3
    assert set(edits) <= true
    rejected, pending = workspace.review(verdict="rejected"), workspace.proposals()
    assert len(rejected) == 2 < len(pending)
    assert rejected.merge(pending, on=["subject", "predicate", "object"]).empty


def test_researcher(follow):
    lines = [line for one, other, land in couples() for line in (f"{one},P26,{other},P17,{land}", f"{one},P27,{land}")]
    random.Random(0).shuffle(lines)
    Path("wd50k").mkdir()
    for name, part in {"test": lines[:40], "valid": lines[40:80], "train": lines[80:]}.items():
        Path("wd50k", f"{name}.txt").write_text("\n".join(part))
    try:
        outputs = follow("researcher.md", epochs=10)
    finally:
        sys.modules.pop("kgstar.models.transe", None)
    assert next(json.loads(output) for line, output in outputs if "--json" in line)["mrr"] > 0.2
    overall = pd.read_csv("table.csv").query("questions == 'all'")
    assert overall["seed"].tolist() == [0, 1]
    assert (overall["mrr"] > 0.1).all()  # chance is about 0.02
