"""Time whole `kgstar query` and `kgstar export` commands on a copy of a workspace, beside plain pyoxigraph.

python benchmarks/query.py WORKSPACE
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

QUERIES = {
    "ten triples": "SELECT * { ?s ?p ?o } LIMIT 10",
    "best proposals": "SELECT * { << ?s ?p ?o >> <urn:kgstar:confidence> ?c } ORDER BY DESC(?c) LIMIT 10",
    "count triples": "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }",
    "commonest keys": "SELECT ?k (COUNT(*) AS ?n) { << ?s ?p ?o >> ?k ?v } GROUP BY ?k ORDER BY DESC(?n) LIMIT 10",
}
OUTPUTS = ("all.ttls", "all.ttl", "all.nt", "all.nq", "all.csv", "all.jsonl", "all.parquet")

# The same store without kgstar: no rewriting, labels or time limit.
PLAIN = "import sys, pyoxigraph as ox; store = ox.Store.read_only(sys.argv[1]); "
PLAIN_QUERY = PLAIN + "store.query(sys.argv[2]).serialize(format=ox.QueryResultsFormat.CSV)"
PLAIN_DUMP = PLAIN + "store.dump(sys.argv[2])"


def seconds(*command: str | Path, repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def main(source: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        workspace = shutil.copytree(source, folder / "workspace")
        query = (Path(sys.executable).with_name("kgstar"), "query", "-w", workspace)
        print(f"first query, which may build the store: {seconds(*query, 'ASK {}', repeats=1):.2f} s")
        store = max(workspace.rglob("CURRENT"), key=lambda path: path.stat().st_mtime).parent

        print(f"\n{'query':16}{'table':>8}{'csv':>8}{'pyoxigraph':>12}")
        for label, text in QUERIES.items():
            table, csv = (seconds(*query, text, "--format", format) for format in ("table", "csv"))
            print(f"{label:16}{table:8.2f}{csv:8.2f}{seconds(sys.executable, '-c', PLAIN_QUERY, store, text):12.2f}")

        print(f"\n{'export':16}{'seconds':>8}")
        for output in OUTPUTS:
            print(f"{output:16}{seconds(query[0], 'export', '-w', workspace, '-o', folder / output, repeats=1):8.2f}")
        print(
            f"{'pyoxigraph .nq':16}{seconds(sys.executable, '-c', PLAIN_DUMP, store, folder / 'ox.nq', repeats=1):8.2f}"
        )


if __name__ == "__main__":
    main(sys.argv[1])
