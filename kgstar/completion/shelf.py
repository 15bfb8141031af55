"""Keeping the costly parts of a model in the workspace, so that none is made twice, even after a crash."""

import hashlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from kgstar.budget import Budget
from kgstar.completion.options import MODEL, PART, Options
from kgstar.storage import Stage, Storage, Transaction
from kgstar.training.tensors import Tensors, load_tensors, save_tensors

CHECKPOINT = f"{PART}checkpoint"


@dataclass(frozen=True)
class Shelf:
    """Parts are named after the graph and the options, so a model stays whole until its successor is complete.

    Without a `storage`, nothing is kept.
    """

    storage: Storage | None = None
    graph: str = ""  # its fingerprint
    budget: Budget = field(default_factory=Budget)
    training: bool = False  # whether to make what is lacking, and replace what was made in more of a hurry
    fresh: bool = False  # whether to replace what was continued from an earlier graph

    def stage(self, name: str) -> Stage | None:
        return self.storage.stages().get(name) if self.storage else None

    def part_name(self, options: Options, what: str) -> str:
        return f"{_prefix(self.graph, options.notes())}{what}"

    def usable(self, name: str, notes: dict[str, Any]) -> Stage | None:
        """The stage of this name, if it has these notes and is as good as a new one would be."""
        stage = self.stage(name)
        if not stage or stage.made_from != self.graph or not notes.items() <= stage.notes.items():
            return None
        hurried = stage.notes.get("budget", math.inf) < self.budget.seconds
        if self.training and (hurried or (self.fresh and stage.notes.get("continued"))):
            return None
        self.budget.hurried |= self.training and "budget" in stage.notes
        return stage

    def loaded[Made](self, stage: Stage | None, load: Callable[[Path], Made]) -> Made | None:
        return self.storage.load(stage, load) if stage and self.storage else None

    def put(self, name: str, notes: dict[str, Any], save: Callable[[Path], None]) -> None:
        if self.storage:
            with self.storage.transaction() as changes:
                hurry = {"budget": self.budget.seconds} if self.budget.hurried else {}
                save(changes.add(name, self.graph, notes | hurry))
                if name != CHECKPOINT and (left := changes.stages.get(CHECKPOINT)) and left.notes["of"] == name:
                    del changes.stages[CHECKPOINT]
                if name.startswith(MODEL):
                    _drop_unused_parts(changes)

    def for_graph(self, graph: str) -> Shelf:
        """To take from it what was made for an earlier graph."""
        return replace(self, graph=graph)

    def save_checkpoint(self, notes: dict[str, Any], state: Iterator[Tensors]) -> None:
        def save(folder: Path) -> None:
            for number, block in enumerate(state):
                save_tensors(block, folder / f"{number:06}.safetensors")

        self.put(CHECKPOINT, notes, save)

    def checkpoint(self, notes: dict[str, Any]) -> Iterator[Tensors] | None:
        return self.loaded(self.usable(CHECKPOINT, notes), lambda folder: map(load_tensors, sorted(folder.iterdir())))


def _prefix(graph: str, notes: dict[str, Any]) -> str:
    """Models that differ only in their members or their use of evidence share their embeddings."""
    options = {name: value for name, value in notes["options"].items() if name not in ("model", "evidence")}
    digest = hashlib.sha256(msgspec.json.encode([graph, notes["revision"], options], order="sorted"))
    return f"{PART}{digest.hexdigest()[:12]}:"


def _drop_unused_parts(changes: Transaction) -> None:
    used = tuple(
        _prefix(stage.made_from, stage.notes) for name, stage in changes.stages.items() if name.startswith(MODEL)
    )
    changes.stages = {
        name: stage for name, stage in changes.stages.items() if not name.startswith(PART) or name.startswith(used)
    }
