"""Swap 1% of a data set's objects for others of the same predicate, and count the swaps among `check`'s top 100.

python -m benchmarks.swaps DATASET_FOLDER
"""

import random
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import click

from benchmarks.ingest import renamed, turtle_star
from kgstar import Workspace


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    rows, chance = renamed(folder, seed=0), random.Random(0)
    true, objects = {tuple(row[:3]) for row in rows}, defaultdict(list)
    for _, predicate, object_, *_ in rows:
        objects[predicate].append(object_)
    for row in chance.sample(rows, len(rows) // 100):
        row[2] = chance.choice(objects[row[1]])
    swapped = {tuple(row[:3]) for row in rows} - true
    with tempfile.TemporaryDirectory() as scratch:
        workspace, path = Workspace(Path(scratch, "workspace")), Path(scratch, "graph.ttls")
        path.write_text("".join(turtle_star(rows, "statement")))
        workspace.ingest(path)
        start = time.perf_counter()
        suspects = workspace.check(top=100)
    found = sum(tuple(triple) in swapped for triple in suspects[["subject", "predicate", "object"]].to_numpy())
    click.echo(
        f"{found} of the top 100 are among the {len(swapped)} swaps; mean suspicion {suspects['suspicion'].mean():.2f}"
    )
    click.echo(f"{time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
