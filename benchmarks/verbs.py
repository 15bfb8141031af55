"""Time the verbs of a completed workspace as whole commands, in a loaded Python process, and over HTTP.

python -m benchmarks.verbs WORKSPACE
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlsplit

import click

from kgstar import Workspace


def median_seconds(work: Callable[[], object], runs: int) -> float:
    """After a first run, which loads."""
    seconds = []
    for _ in range(1 + runs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def fetch(port: int, path: str, body: dict[str, str] | None) -> None:
    connection = HTTPConnection("127.0.0.1", port)
    connection.request(
        "POST" if body else "GET", path, json.dumps(body) if body else None, {"Content-Type": "application/json"}
    )
    if (reply := connection.getresponse()).status != 200:
        raise click.ClickException(f"{path}: {reply.read().decode()}")
    reply.read()


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
def main(folder: str) -> None:
    workspace, program = Workspace(folder), [sys.executable, "-m", "kgstar"]
    s, p, o = workspace.proposals().query("key.isna()").iloc[0][["subject", "predicate", "object"]]
    query = f"SELECT * {{ {s} ?p ?o }}"
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(
            [*program, "serve", "-w", folder, "--port", "0"],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as server,
    ):
        output = str(Path(scratch, "proposals.ttls"))
        verbs: list[tuple[list[str], Callable[[], object], str, dict[str, str] | None]] = [
            (["info"], workspace.info, "", None),
            (["predict", s, p, "?"], partial(workspace.predict, s, p), "/api/predict", {"s": s, "p": p}),
            (["explain", s, p, o], partial(workspace.explain, s, p, o), "/api/explain", {"s": s, "p": p, "o": o}),
            (["query", query], partial(workspace.query, query), f"/sparql?query={quote(query)}", None),
            (["review", "--list", "--top", "50"], partial(workspace.review, top=50), "/api/proposals", None),
            (
                ["export", "--include", "proposals", "-o", output],
                partial(workspace.export, output, include="proposals"),
                "",
                None,
            ),
            (["rules"], workspace.rules, "", None),
        ]
        try:
            assert server.stdout
            port = urlsplit(server.stdout.readline().strip()).port or 0
            click.echo(f"{'ms':<8} {'command':>8} {'Python':>8} {'HTTP':>8}")
            for arguments, call, path, body in verbs:
                in_python = median_seconds(call, 5 if path else 1)
                start = time.perf_counter()
                subprocess.run([*program, *arguments, "-w", folder], check=True, capture_output=True)
                times = [time.perf_counter() - start, in_python]
                times += [median_seconds(partial(fetch, port, path, body), 5)] if path else []
                click.echo(f"{arguments[0]:<8}" + "".join(f"{1000 * seconds:9,.0f}" for seconds in times))
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
