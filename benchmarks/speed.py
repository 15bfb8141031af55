"""Time training and exact ranking beside a plain PyTorch ShrinkE, and each hot loop beside the machine's peak.

    python -m benchmarks.speed DATASET_FOLDER [--device cuda] [--pykeen]

Everything runs in one process, on the same threads and at the same dimension. `--pykeen` adds ExpressivE beside
PyKEEN's RotatE with as many real numbers an entity; install `pykeen` for that.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch

from benchmarks.plain_shrinke import BATCH_SIZE, PlainShrinkE
from kgstar.completion.evaluation import benchmark_questions, load_benchmark
from kgstar.graph.questions import end_questions
from kgstar.kernels.adam import DenseAdam, Weights
from kgstar.kernels.adam_cpu import LazyAdam
from kgstar.kernels.hinge import hinge_sums
from kgstar.kernels.softmax import softmax_gradient
from kgstar.models import find_model
from kgstar.training.devices import fast_precision, find_device
from kgstar.training.ensemble import Ensemble
from kgstar.training.job import Job
from kgstar.training.layout import Batch
from kgstar.training.ranks import filtered_ranks
from kgstar.training.settings import Shape
from kgstar.training.trainer import Trainer

SECONDS = 3.0
HINGE_OPERATIONS = 9  # for a coordinate: three multiply-adds, an absolute value, a maximum and a sum


class Bench:
    def __init__(self, folder: Path, dimension: int, device: torch.device) -> None:
        encoding, test = load_benchmark(folder, held_out=True)
        self.facts, self.sizes = encoding.facts, (len(encoding.entities), len(encoding.relations))
        self.questions, _, self.true = benchmark_questions(encoding, test)
        self.dimension, self.device = dimension, device

    def rate(self, work: Callable[[], object], units: float, seconds: float = SECONDS) -> float:
        """Units a second, after a run that compiles and warms."""
        work()
        self._wait()
        start, runs = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            work()
            runs += 1
            if runs.bit_count() == 1:  # or a GPU would be queued work for much longer than this
                self._wait()
        self._wait()
        return runs * units / (time.perf_counter() - start)

    def _wait(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)

    def ours(self, name: str, recipe: str = "default") -> tuple[float, float]:
        """Questions a second, in training and in filtered ranking."""
        model = find_model(name, recipe)
        settings = model.settings(Shape(len(self.facts), len(self.facts.pairs), *self.sizes))
        trainer = Trainer(
            Job(name, recipe, self.facts, *self.sizes, replace(settings, dimension=self.dimension, epochs=1000)),
            self.device,
        )
        steps = trainer.run()
        for _ in range(3 if recipe == "paper" else 100):
            next(steps)
        training = self.rate(partial(next, steps), settings.batch_size)
        embedding = Ensemble([trainer.finish()])
        asked = self.questions.take(np.arange(min(len(self.questions), 2048 if recipe == "paper" else 10_000)))
        return training, self.rate(partial(filtered_ranks, embedding, asked, self.true), len(asked))

    def baseline(self) -> tuple[float, float]:
        model, questions = (
            PlainShrinkE(*self.sizes, self.dimension).to(self.device),
            end_questions(self.facts, self.sizes[1]),
        )
        batch = Batch.of(questions.take(np.random.default_rng(0).choice(len(questions), BATCH_SIZE)), self.device)
        return self.rate(partial(model.learn, batch), BATCH_SIZE), self.rate(partial(model.rank, batch), BATCH_SIZE)

    def pykeen(self) -> tuple[float, float]:
        """With its own defaults for the loss and the optimiser, and the 100 negatives of ExpressivE's paper."""
        from pykeen.models import RotatE
        from pykeen.training import SLCWATrainingLoop
        from pykeen.triples import CoreTriplesFactory

        triples = torch.from_numpy(self.facts.triples[np.random.default_rng(0).choice(len(self.facts), 5120)]).long()
        factory = CoreTriplesFactory(triples, *self.sizes)
        model = RotatE(triples_factory=factory, embedding_dim=self.dimension // 2, random_seed=0).to(self.device)
        loop = SLCWATrainingLoop(
            model=model,
            triples_factory=factory,
            negative_sampler_kwargs={"num_negs_per_pos": 100},
            automatic_memory_optimization=False,
        )
        numbers = count(1)

        def epoch() -> None:
            last = next(numbers)  # the loop remembers the epochs that it has done, and would skip them
            loop.train(factory, num_epochs=last, batch_size=512, use_tqdm=False, continue_training=last > 1)

        training, asked = self.rate(epoch, len(triples)), triples[:8, :2].to(self.device)
        with torch.no_grad():
            return 2 * training, self.rate(partial(model.predict_t, asked), len(asked))  # a triple is two questions

    def product_peak(self, precision: torch.dtype) -> float:
        size = 8192 if self.device.type == "cuda" else 2048
        square = torch.randn(size, size, device=self.device).to(precision)
        ways = [partial(torch.mm, square, square), partial(torch.conv1d, square[None], square[:, :, None])]
        return max(self.rate(way, 2 * size**3, 1) for way in ways[: 1 + (self.device.type == "cpu")])

    def hot_loops(self, training: float, ranking: float, paper_ranking: float) -> list[tuple[str, float, float, str]]:
        """What each loop does a second, and the most that the machine was measured to do of that."""
        (entities, _), d, device = self.sizes, self.dimension, self.device
        fast, exact = self.product_peak(fast_precision(device)), self.product_peak(torch.float32)
        source = torch.randn(2**26, device=device)
        copying = self.rate(partial(torch.empty_like(source).copy_, source), 2 * source.nbytes, 1)
        candidates = len(np.unique([*self.questions.answers[:512], *np.random.randint(entities, size=512)]))

        def on_device(kernel_arguments: list[Any]) -> list[Any]:
            return [
                given.detach().to(device) if isinstance(given, torch.Tensor) else given for given in kernel_arguments
            ]

        loss = on_device(list(softmax_gradient.example(torch.Generator(), 512, 1024)))
        hinge = on_device(list(hinge_sums.example(torch.Generator(), 128, entities, d, False)))
        table, ids = torch.randn(entities, d, device=device), torch.randint(entities, (64, 2048), device=device)
        adam = (DenseAdam if device.type == "cuda" else LazyAdam)(
            {"": Weights(table, 0.01, 0.1)}, torch.ones(10**5, device=device)
        )

        def update() -> None:
            for some in ids:
                rows = adam.rows("", some)
                rows.backward(rows.detach())
                adam.step()

        moved = len(ids) * 4 * d * (8 * entities if device.type == "cuda" else 14 * ids.shape[1])
        hinged = self.rate(partial(hinge_sums, *hinge), 128 * entities * d * HINGE_OPERATIONS, 1)
        return [
            ("a whole training step", training * 3 * 2 * candidates * 2 * d, fast, "FLOP"),
            ("exact ranking", ranking * 2 * entities * 2 * d, exact, "FLOP"),
            ("the paper's distance, forward", hinged, exact, "FLOP"),
            ("ranking by it", paper_ranking * entities * d * HINGE_OPERATIONS, exact, "FLOP"),
            ("the loss", self.rate(partial(softmax_gradient, *loss), 8 * 512 * 1024, 1), copying, "B"),
            ("gather and update", self.rate(update, moved, 1), copying, "B"),
        ]


def _compare(name: str, ours: tuple[float, float], theirs: tuple[float, float]) -> None:
    cells = (f"{mine:>11,.0f} {mine / other:>6.0f}x" for mine, other in zip(ours, theirs, strict=True))
    click.echo(f"{name:<32} {' '.join(cells)}")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--dimension", default=200, show_default=True)
@click.option("--device")
@click.option("--pykeen", is_flag=True)
def main(folder: Path, dimension: int, device: str | None, pykeen: bool) -> None:
    bench = Bench(folder, dimension, find_device(device))
    click.echo(f"{folder.name}, {dimension} dimensions, on {bench.device} with {torch.get_num_threads()} threads")
    click.echo(f"{'Questions a second':<32} {'training':>11} {'':>7} {'ranking':>11}")
    if pykeen:
        _compare("PyKEEN RotatE", theirs := bench.pykeen(), theirs)
        _compare("kgstar expressive", bench.ours("expressive"), theirs)
        return
    _compare("plain ShrinkE with cdist", baseline := bench.baseline(), baseline)
    _compare("kgstar shrinke", default := bench.ours("shrinke"), baseline)
    _compare("kgstar shrinke, paper recipe", paper := bench.ours("shrinke", "paper"), baseline)
    click.echo(
        "The default recipe samples its negatives in training; the baseline and the paper recipe use all entities."
    )
    for name, done, peak, unit in bench.hot_loops(*default, paper[1]):
        click.echo(f"{name:<32} {done / 1e9:>9,.0f} of {peak / 1e9:>9,.0f} G{unit}/s {done / peak:>5.0%}")


if __name__ == "__main__":
    main()
