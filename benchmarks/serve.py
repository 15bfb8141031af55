"""Load `kgstar serve` on a copy of a workspace: 16 clients for a minute, one of which sends only runaway queries.

python benchmarks/serve.py WORKSPACE [--proposals 100000] [--curator] [--seconds 60]

Each kind of request is first timed alone. `predict` is asked only if the workspace has a model. The exit status is 1 if
a request failed, or if a runaway query ended in any way but by the time limit.
"""

import argparse
import http.client
import json
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import numpy as np

from kgstar.api.base import GRAPH, PROPOSALS
from kgstar.completion.proposals import proposals_saver
from kgstar.completion.reasons import Reason
from kgstar.graph.files import load_encoding
from kgstar.storage import Storage

RUNAWAY = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }"
TIME_LIMIT, CURATOR_PAUSE = 15, 2


def store_random_proposals(storage: Storage, count: int) -> None:
    """Given triples with other objects, each with three given statements for a reason. Only their number matters."""
    graph, chance = storage.stages()[GRAPH], np.random.default_rng(0)
    encoding = storage.load(graph, load_encoding)
    given, entities = encoding.facts.triples, encoding.entities
    made = given[chance.integers(len(given), size=2 * count)]
    made[:, 2] = chance.integers(len(entities), size=len(made))
    triples = sorted(set(map(tuple, made.tolist())) - set(map(tuple, given.tolist())), key=hash)[:count]
    confidences = np.sort(chance.uniform(0.2, 0.99, len(triples)).round(4))[::-1].tolist()
    rows = [
        {"subject": entities[s], "predicate": encoding.relations[p], "object": entities[o], "confidence": confidence}
        | {"reasons": [Reason("rule", 1.0, "drawn at random", support)]}
        for (s, p, o), confidence, support in zip(
            triples, confidences, chance.choice(encoding.rows, (len(triples), 3)).tolist(), strict=True
        )
    ]
    save = proposals_saver(rows, lambda some: [row["reasons"] for row in some], "random")
    with storage.transaction() as changes:
        save(changes.add(PROPOSALS, graph.made_from))


class Client:
    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)

    def send(self, path: str, query: dict[str, Any] | None = None, body: Any = None, expected: int = 200) -> bytes:
        try:
            target, headers = f"{path}?{urlencode(query or {})}", {"Content-Type": "application/json"}
            self._connection.request("POST" if body else "GET", target, body and json.dumps(body), headers)
            response = self._connection.getresponse()
            content = response.read()
        finally:
            self._connection.close()
        if response.status != expected:
            raise OSError(f"{path} gave {response.status}: {content[:200]!r}")
        return content


type Ask = Callable[[Client, dict[str, Any]], object]


def triple(row: dict[str, Any]) -> dict[str, Any]:
    pairs = [[row["key"], row["value"]]] if row["key"] else []
    return {"s": row["subject"], "p": row["predicate"], "o": row["object"], "q": pairs}


def requests(edition: str, has_model: bool) -> dict[str, Ask]:
    def sparql(pattern: str) -> Ask:
        return lambda client, row: client.send(
            "/sparql", {"query": f"SELECT * {{ {pattern} }}".replace("$S", row["subject"])}
        )

    asks: dict[str, Ask] = {
        "sparql triples": sparql("$S ?p ?o"),
        "sparql qualifiers": sparql("$S ?p ?o {| ?key ?value |}"),
        "list": lambda client, row: client.send("/api/proposals", {"offset": row["id"], "limit": 40}),
        "whole order": lambda client, _: client.send("/api/order"),
        "search": lambda client, row: client.send("/api/proposals", {"search": row["subject_label"][:40]}),
        "proposal": lambda client, row: client.send("/api/proposal", {"edition": edition, "ids": row["id"]}),
        "entity": lambda client, row: client.send("/api/entity", {"term": row["subject"]}),
        "explain": lambda client, row: client.send("/api/explain", body=triple(row)),
    }
    if has_model:
        asks["predict"] = lambda client, row: client.send("/api/predict", body=triple(row) | {"o": None, "q": []})
    return asks


def measure(port: int, has_model: bool, options: argparse.Namespace) -> bool:
    first = json.loads(Client(port).send("/api/proposals", {"limit": 1000}))
    rows, asks = first["proposals"], requests(first["edition"], has_model)
    failures: list[str] = []

    def timed(ask: Ask, row: dict[str, Any]) -> float:
        start = time.perf_counter()
        try:
            ask(Client(port), row)
        except (OSError, http.client.HTTPException) as error:
            failures.append(repr(error))
        return time.perf_counter() - start

    alone = {name: [timed(ask, row) for row in rows[:6]] for name, ask in asks.items()}
    runaway: dict[str, Ask] = {"runaway": lambda client, _: client.send("/sparql", {"query": RUNAWAY}, expected=504)}
    curator: dict[str, Ask] = {
        "decide": lambda client, row: client.send("/api/decide", body=triple(row) | {"verdict": "rejected"})
    }
    loaded, end = defaultdict[str, list[float]](list), time.monotonic() + options.seconds

    def work(number: int) -> None:
        chance, own = random.Random(number), [runaway, curator if options.curator else asks, asks][min(number, 2)]
        while time.monotonic() + (TIME_LIMIT - 1 if own is runaway else 0) < end:
            name = chance.choice(list(own))
            loaded[name].append(timed(own[name], chance.choice(rows)))
            time.sleep(CURATOR_PAUSE if own is curator else 0)

    with ThreadPoolExecutor(options.clients) as clients:
        list(clients.map(work, range(options.clients)))

    print(f"{'milliseconds':18}{'first':>8}{'alone':>8}{'requests':>10}{'median':>8}{'99%':>8}{'worst':>8}")
    for name, times in sorted(loaded.items()):
        before = f"{1e3 * alone[name][0]:8.0f}{1e3 * np.median(alone[name]):8.0f}" if name in alone else " " * 16
        under_load = "".join(f"{1e3 * seconds:8.0f}" for seconds in np.quantile(times, [0.5, 0.99, 1]))
        print(f"{name:18}{before}{len(times):10}{under_load}")
    print(f"{sum(map(len, loaded.values())):,} requests over {first['total']:,} proposals; {len(failures)} failed")
    print(*dict.fromkeys(failures[:20]), sep="\n", end="")
    return not failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workspace")
    parser.add_argument("--proposals", type=int, help="replace the workspace's proposals with so many random ones")
    parser.add_argument("--curator", action="store_true", help=f"one client decides every {CURATOR_PAUSE} s")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        storage = Storage(shutil.copytree(options.workspace, Path(name, "workspace")))
        if options.proposals:
            store_random_proposals(storage, options.proposals)
        command = [str(Path(sys.executable).with_name("kgstar")), "serve", "-w", str(storage.root), "--port", "0"]
        start = time.perf_counter()
        with subprocess.Popen([*command, "--timeout", str(TIME_LIMIT)], stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                port = urlsplit(server.stdout.readline().strip()).port or sys.exit("The server did not start.")
                print(f"ready after {time.perf_counter() - start:.1f} s")
                passed = measure(port, any(stage.startswith("model:") for stage in storage.stages()), options)
            finally:
                server.send_signal(signal.SIGINT)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
