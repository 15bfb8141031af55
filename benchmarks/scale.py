"""Time and peak memory of each verb, as a whole command, on a generated graph.

    python -m benchmarks.scale STATEMENTS FOLDER [VERB]... [--time-budget T]

The graph and the workspace stay in the folder, so verbs can be measured in several runs. By default all are, in order.
"""

import os
import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

import click

from benchmarks.generate import write
from benchmarks.verbs import fetch

VERBS = {
    "ingest": "ingest graph.ttls",
    "info": "info",
    "export": "export --include graph -o export.ttls",
    "epoch": "",
    "complete": "complete --show 0",
    "marks": "",
    "predict": "predict :person7 :livesIn ?",
    "explain": "explain :person7 :citizenOf :country9",
    "rules": "rules",
    "review": "review --list --top 20",
    "first-query": "query 'SELECT * { :person7 ?p ?o }'",
    "query": "query 'SELECT * { :person9 ?p ?o }'",
    "check": "check",
    "train": "train --epochs 1 --parts 1",
    "serve": "serve --port 0",
    "evaluate": "evaluate splits --held-out --no-evidence --epochs 1 --parts 1",
}


def run(arguments: list[str], folder: Path) -> str:
    start = time.perf_counter()
    program, serving = [sys.executable, "-m", "kgstar"], arguments[0] == "serve"
    output = subprocess.PIPE if serving else subprocess.DEVNULL
    command = subprocess.Popen([*program, *arguments], cwd=folder, stdout=output, text=True)
    if command.stdout:  # a server runs until it has made one prediction
        try:
            fetch(urlsplit(command.stdout.readline()).port or 0, "/api/predict", {"s": ":person7", "p": ":livesIn"})
        finally:
            os.kill(command.pid, signal.SIGINT)
    _, status, usage = os.wait4(command.pid, 0)
    return "failed" if status else f"{time.perf_counter() - start:8.1f} s {usage.ru_maxrss * 1024 / 1e9:6.2f} GB"


def epoch(folder: Path) -> str:
    """Of one part, worked out from its first steps."""
    import torch

    from kgstar.api.base import GRAPH
    from kgstar.graph.files import load_encoding
    from kgstar.storage import Storage
    from kgstar.training.job import Job
    from kgstar.training.settings import Shape, default_settings
    from kgstar.training.trainer import Trainer

    storage = Storage(folder / "kgstar-workspace")
    encoding = storage.load(storage.stages()[GRAPH], load_encoding)
    sizes = len(encoding.entities), len(encoding.relations)
    shape = Shape(len(encoding.facts), len(encoding.facts.pairs), *sizes)
    settings = default_settings(shape)
    steps = Trainer(Job("shrinke", "default", encoding.facts, *sizes, settings), torch.device("cpu")).run()
    times = [time.perf_counter() for _ in islice(steps, 1200)]
    each = (times[-1] - times[len(times) // 2]) / (len(times) - 1 - len(times) // 2)
    seconds = each * shape.questions / settings.batch_size
    return f"{seconds:8.1f} s, {sizes[0]:,} entities of {settings.dimension} dimensions"


def marks(folder: Path) -> str:
    """How many of the proposed statements were withheld."""
    from kgstar import Workspace

    proposals = Workspace(folder / "kgstar-workspace").proposals()
    proposals = proposals[proposals["key"].isna()]
    with (folder / "withheld.ttls").open() as lines:
        withheld = {" ".join(line.split()[:3]) for line in lines if line[0] != "@"}
    right = (proposals["subject_label"] + " " + proposals["predicate_label"] + " " + proposals["object_label"]).isin(
        withheld
    )
    return "; ".join(
        f"from {least}: {chosen.sum():,} stated {proposals['confidence'][chosen].mean():.2f},"
        f" right {right[chosen].mean():.2f}, recall {right[chosen].sum() / len(withheld):.3f}"
        for least in (0.8, 0.5, 0.2)
        if (chosen := proposals["confidence"] >= least).any()
    )


@click.command(help=__doc__)
@click.argument("statements", type=int)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("verbs", nargs=-1, type=click.Choice(list(VERBS)))
@click.option("--time-budget", help="For complete.")
def main(statements: int, folder: Path, verbs: tuple[str, ...], time_budget: str | None) -> None:
    if not (folder / "graph.ttls").exists():
        with ProcessPoolExecutor(1) as apart:
            apart.submit(write, statements, folder).result()
        (folder / "splits").mkdir()
        (folder / "splits/train.ttls").symlink_to("../graph.ttls")
    for verb in verbs or VERBS:
        budget = ["--time-budget", time_budget] if time_budget and verb == "complete" else []
        if VERBS[verb]:
            result = run([*shlex.split(VERBS[verb]), *budget], folder)
        else:
            with ProcessPoolExecutor(1) as apart:  # a command's peak counts the memory of the process that starts it
                result = apart.submit({"epoch": epoch, "marks": marks}[verb], folder).result()
        click.echo(f"{verb:<12} {result}")


if __name__ == "__main__":
    main()
