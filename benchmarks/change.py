"""Add 1% to a completed graph, and compare continuing the model with a fresh run, in time and in MRR.

    python -m benchmarks.change DATASET_FOLDER

Both are timed as whole `kgstar complete` commands on train and valid, and ranked on test.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
from xopen import xopen

from kgstar import Workspace
from kgstar.completion.evaluation import benchmark_questions, in_ids, listed_ranks
from kgstar.readers import read_statements


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    lines = []
    for path in sorted([*folder.glob("train.*"), *folder.glob("valid.*")]):
        with xopen(path, "rt", threads=0) as file:
            lines += file.readlines()
    random.Random(0).shuffle(lines)
    test = read_statements(sorted(folder.glob("test.*")))
    with tempfile.TemporaryDirectory() as scratch:
        for name, given, options in (
            ("99%", lines[len(lines) // 100 :], []),
            ("continued", lines, []),
            ("fresh", lines, ["--fresh"]),
        ):
            Path(scratch, "graph.txt").write_text("".join(given))
            start = time.perf_counter()
            command = [sys.executable, "-m", "kgstar", "complete", "graph.txt", "-w", "workspace", *options]
            subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
            seconds, trained = time.perf_counter() - start, Workspace(Path(scratch, "workspace"))._ready(None, None)
            questions, askable, true = benchmark_questions(trained.encoding, in_ids(trained.encoding, test))
            mrr = (1 / listed_ranks(trained.ranker, questions, true)).sum() / len(askable)
            click.echo(f"{name:<10} {seconds:6.1f} s, MRR {mrr:.4f}")


if __name__ == "__main__":
    main()
