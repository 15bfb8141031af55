"""A model's embeddings: loaded if the workspace has them, resumed if it has a checkpoint, and otherwise trained."""

import logging
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from kgstar.completion.continuing import Change
from kgstar.completion.options import Options
from kgstar.completion.shelf import Shelf
from kgstar.graph.encoding import Encoding
from kgstar.graph.facts import Facts
from kgstar.models import find_model
from kgstar.progress import task
from kgstar.training.crew import train_together
from kgstar.training.embedding import Embedding
from kgstar.training.job import Job
from kgstar.training.layout import Layout
from kgstar.training.running import Oversight
from kgstar.training.settings import Settings, Shape
from kgstar.training.tensors import Tensors

FINAL = "embedding"
type Parts = dict[str, list[Embedding]]  # by member


@dataclass(frozen=True)
class Embedder:
    encoding: Encoding
    options: Options
    device: torch.device
    shelf: Shelf

    @property
    def shape(self) -> Shape:
        facts = self.encoding.facts
        return Shape(len(facts), len(facts.pairs), len(self.encoding.entities), len(self.encoding.relations))

    def settings(self, name: str, purpose: str = FINAL) -> Settings:
        chosen = {key: value for key in ("epochs", "dimension", "parts") if (value := getattr(self.options, key))}
        settings = replace(find_model(name, self.options.recipe).settings(self.shape), **chosen)
        if purpose == FINAL:
            return settings
        # One part is on the scale of them all; of a lone part, half the epochs must do.
        return replace(settings, parts=1, epochs=-(-settings.epochs * min(settings.parts, 2) // 2))

    def stored(self, name: str, number: int, purpose: str = FINAL, **notes: Any) -> Embedding | None:
        def load(folder: Path) -> Embedding:
            return Embedding.load(folder / FINAL, find_model(name, self.options.recipe), self.device)

        return self.shelf.loaded(self.shelf.usable(self._name(name, number, purpose), notes), load)

    def parts(self, facts: Facts, purpose: str, share: float, earlier: tuple[Parts, Change] | None = None) -> Parts:
        """A few short runs from different seeds rank better together than one long run that costs as much.

        They take at most this `share` of the time left. In a hurry, later parts go before the first is shortened.
        """
        members, start, end = self.options.members, time.monotonic(), self.shelf.budget.deadline(share)
        return {
            name: list(self._member(name, facts, purpose, start + (end - start) * turn / len(members), earlier))
            for turn, name in enumerate(members, 1)
        }

    def _member(
        self, name: str, facts: Facts, purpose: str, deadline: float, earlier: tuple[Parts, Change] | None
    ) -> Iterator[Embedding]:
        settings, took = self.settings(name, purpose), 0.0
        job = Job(name, self.options.recipe, facts, self.shape.entities, self.shape.relations, settings)
        count = len(earlier[0][name]) if earlier else settings.parts
        title = f"{'Continuing' if earlier else 'Training'} {name}" + f" for {purpose}" * (purpose != FINAL)
        for number, seed in enumerate(np.random.SeedSequence(self.options.seed).generate_state(count).tolist()):
            if (part := self.stored(name, number, purpose, continued=bool(earlier))) is None:
                if number and self.shelf.budget.overdue(deadline - 0.8 * took):
                    return
                began, said = time.monotonic(), title + f", part {number + 1} of {count}" * (count > 1)
                source = (earlier[0][name][number], earlier[1]) if earlier else None
                part = self._trained(replace(job, seed=seed), self._name(name, number, purpose), said, deadline, source)
                took = time.monotonic() - began
            yield part

    def _name(self, name: str, number: int, purpose: str) -> str:
        return self.shelf.part_name(self.options, f"{purpose}:{name}:{number}")

    def _trained(
        self, job: Job, stage: str, description: str, deadline: float, source: tuple[Embedding, Change] | None
    ) -> Embedding:
        shelf, notes = self.shelf, {"continued": bool(source)}
        if source:
            job = replace(
                job, settings=replace(job.settings, dimension=source[0].settings.dimension), news=source[1].news
            )

        def checkpoint_of(job: Job) -> dict[str, Any]:
            return notes | {"of": stage, "device": self.device.type, "settings": asdict(job.settings)}

        def start(job: Job, layout: Layout) -> Iterator[Tensors]:
            if saved := shelf.checkpoint(checkpoint_of(job)):
                logging.getLogger("kgstar").info("Resuming from the last checkpoint.")
            return saved or (source[1].state(source[0], layout) if source else iter(()))

        def save(job: Job, state: Iterator[Tensors]) -> None:
            shelf.save_checkpoint(checkpoint_of(job), state)

        with task(description) as report:
            oversight = Oversight(report, start, save if shelf.storage else None, shelf.budget, deadline)
            part = train_together(job, self.device, oversight)
        shelf.put(stage, notes, lambda folder: part.save(folder / FINAL))
        return part
