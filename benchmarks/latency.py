"""Time one `predict` in a loaded process, for each position, on a trained workspace.

python -m benchmarks.latency WORKSPACE
"""

import statistics
import time

import click

from kgstar import Workspace


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
def main(folder: str) -> None:
    workspace = Workspace(folder)
    statements = workspace.statements()[["subject", "predicate", "object", "qualifiers"]]
    rows = statements[statements["qualifiers"].map(len) > 0].sample(50, random_state=0, replace=True).to_numpy()
    for position, name in enumerate(("subject", "predicate", "object", "value")):
        seconds = []
        for *triple, ((key, value), *others) in rows:
            subject, predicate, object_, asked = (
                None if place == position else term for place, term in enumerate([*triple, value])
            )
            start = time.perf_counter()
            workspace.predict(subject, predicate, object_, [(key, asked), *others])
            seconds.append(time.perf_counter() - start)
        click.echo(f"{name:<10} {1000 * statistics.median(seconds):6.1f} ms, median")


if __name__ == "__main__":
    main()
