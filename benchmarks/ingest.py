"""Time the whole `kgstar ingest` beside rdflib's parser, and beside only decoding the same JSON.

    python -m benchmarks.ingest DATASET_FOLDER [--wikidata DUMP]

The folder holds train, valid and test files of `s,p,o,key,value,...` rows. The dump is any piece of a Wikidata JSON
dump with an entity a line. The peers are timed without their start-up; kgstar is timed with it.
"""

import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import msgspec
import rdflib
from xopen import xopen

type Rows = list[list[str]]


def renamed(folder: Path, seed: int) -> Rows:
    """The data set's rows, with a random IRI for each name."""
    generator = random.Random(seed)
    iris: dict[str, str] = defaultdict(lambda: f"<http://example.org/n{generator.getrandbits(56):x}>")
    rows = []
    for path in sorted(folder.glob("*.txt*")):
        with xopen(path, "rt", threads=0) as lines:
            rows += [[iris[name] for name in line.strip().split(",")] for line in lines]
    if not rows:
        raise click.ClickException(f"{folder} holds no .txt files of statements.")
    return rows


def turtle_star(rows: Rows, stem: str | None) -> Iterator[str]:
    """With a `stem`, the statements of annotated triples have named reifiers, as RDF 1.2 allows."""
    annotated = {tuple(row[:3]) for row in rows if row[3:]}
    for number, row in enumerate(rows):
        reifier = f" ~ <http://example.org/{stem}{number}>" if stem and tuple(row[:3]) in annotated else ""
        pairs = " ; ".join(map(" ".join, zip(row[3::2], row[4::2], strict=True)))
        yield f"{' '.join(row[:3])}{reifier}{pairs and f' {{| {pairs} |}}'} .\n"


def write_dump(sample: Path, target: Path, megabytes: int) -> None:
    """Copies of the sample, each with its own entities, statement ids, references and strings."""
    with xopen(sample, "rb", threads=0) as lines:
        text = b"".join(line.rstrip(b",\r\n") + b",\n" for line in lines if line.startswith(b"{"))
    pieces = re.split(rb'(?:(?<="id":"Q)|(?<="numeric-id":)|(?<="hash":")|(?<="datavalue":\{"value":")(?!http))', text)
    with target.open("wb") as file:
        file.write(b"[\n")
        for copy in range(max(1, round(megabytes * 1e6 / len(text)))):
            file.write(str(100 + copy).encode().join(pieces))


def best_of(repeats: int, job: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def ingest(path: Path, repeats: int) -> float:
    command = shutil.which("kgstar", path=Path(sys.executable).parent) or "kgstar"
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        fresh = (f"{scratch}/{number}" for number in range(repeats))
        return best_of(
            repeats,
            lambda: subprocess.run([command, "ingest", path, "-w", next(fresh)], check=True, capture_output=True),
        )


def only_decode(path: Path) -> None:
    with path.open("rb", buffering=1 << 20) as lines:
        for line in lines:
            if line.startswith(b"{"):
                msgspec.json.decode(memoryview(line)[:-2])


# What was timed and its seconds, the same for its yardstick, and the target.
type Result = tuple[str, float, str, float, str]


def turtle_results(dataset: Path, work: Path, repeats: int) -> Iterator[Result]:
    rows = renamed(dataset, 0)
    bare, new, old, large = (work / name for name in ("bare.ttl", "new.ttls", "old.ttls", "large.ttls"))
    bare.write_text("".join(turtle_star([row[:3] for row in rows], None)))
    new.write_text("".join(turtle_star(rows, "st")))
    old.write_text("".join(turtle_star(rows, None)))
    with large.open("w") as file:
        for seed in range(10):
            file.writelines(turtle_star(renamed(dataset, seed), f"st{seed}-"))
    count, peer = len(rows), "rdflib, bare triples"
    del rows
    theirs, ours = best_of(1, lambda: rdflib.Graph().parse(bare)), ingest(new, repeats)
    yield f"Turtle-star 1.2, {count:,} statements", ours, peer, theirs, "at least 3"
    yield f"Turtle-star 2021, {count:,} statements", ingest(old, repeats), peer, theirs, "at least 3"
    yield "Turtle-star 1.2, ten times as much", ingest(large, 1), "ten times the time", 10 * ours, "at least 0.83"


def wikidata_results(sample: Path, megabytes: int, work: Path, repeats: int) -> Iterator[Result]:
    small, large = work / "small.json", work / "large.json"
    write_dump(sample, small, megabytes // 10)
    write_dump(sample, large, megabytes)
    ours, theirs = ingest(large, repeats), best_of(repeats, lambda: only_decode(large))
    name = f"Wikidata JSON, {large.stat().st_size / 1e6:.0f} MB"
    yield name, ours, "msgspec, decoding only", theirs, "at least 0.5"
    yield name, ours, "ten times a tenth's time", 10 * ingest(small, repeats), "at least 0.83"


@click.command(help=__doc__)
@click.argument("dataset", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--wikidata", type=click.Path(exists=True, dir_okay=False, path_type=Path), metavar="DUMP")
@click.option("--megabytes", default=600, show_default=True, help="The size to grow the dump to.")
@click.option("--repeats", default=2, show_default=True)
def main(dataset: Path | None, wikidata: Path | None, megabytes: int, repeats: int) -> None:
    if not (dataset or wikidata):
        raise click.UsageError("Give a data set's folder, --wikidata, or both.")
    with tempfile.TemporaryDirectory() as work:
        results = list(turtle_results(dataset, Path(work), repeats)) if dataset else []
        results += wikidata_results(wikidata, megabytes, Path(work), repeats) if wikidata else []
    for name, ours, peer, theirs, target in results:
        click.echo(f"{name:38}{ours:6.2f} s   {peer:26}{theirs:6.2f} s   ratio {theirs / ours:5.2f}   target {target}")


if __name__ == "__main__":
    main()
