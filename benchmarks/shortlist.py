"""What the search's cells find of what scoring every entity finds, on a sample of a completed workspace's questions.

python -m benchmarks.shortlist WORKSPACE
"""

import time

import click
import numpy as np

from kgstar import Workspace
from kgstar.completion.finders import STATEMENTS
from kgstar.completion.gaps import open_ends
from kgstar.completion.search import screened
from kgstar.graph.hashes import hashed, occur_in


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.option("--questions", default=16384, show_default=True)
def main(folder: str, questions: int) -> None:
    trained = Workspace(folder)._ready(None, "cpu")
    knowledge, screen, found = trained.knowledge, trained.finders[STATEMENTS].screen, []
    if knowledge.cells is None:
        raise click.ClickException("This graph is small enough to be searched exactly.")
    gaps = open_ends(knowledge)
    gaps = gaps.take(np.random.default_rng(0).permutation(len(gaps))[:questions]).by_sort()
    for way, cells in (("cells", knowledge.cells), ("exact", None)):
        knowledge.cells = cells
        screened(knowledge, gaps.take(np.arange(64)), screen, 0, lambda done: True)
        start = time.perf_counter()
        passed = screened(knowledge, gaps, screen, -np.inf, lambda done: True)
        found.append((hashed(passed.rows, passed.answers), passed.logits))
        click.echo(f"{way}: {len(gaps) / (time.perf_counter() - start):,.0f} questions a second")
    (rough, _), (exact, logits) = found
    for name, least in (("all candidates", -np.inf), ("those with a hit rate over 2%", -3.9), ("over 15%", -1.7)):
        click.echo(
            f"recall of {name}: {occur_in(exact[logits > least], rough).mean():.3f} of {(logits > least).sum():,}"
        )


if __name__ == "__main__":
    main()
