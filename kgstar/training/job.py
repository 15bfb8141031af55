"""All that decides the numbers of one embedding."""

from dataclasses import dataclass

import msgspec
import torch

from kgstar.graph.facts import Facts
from kgstar.models import find_model
from kgstar.models.base import Model
from kgstar.training.settings import Settings
from kgstar.training.tensors import Tensors

_PARTS = ("triples", "offsets", "pairs")


@dataclass(frozen=True)
class Job:
    name: str
    recipe: str
    facts: Facts
    entities: int
    relations: int
    settings: Settings
    seed: int = 0
    news: Facts | None = None  # when an earlier embedding is continued: the facts that it has yet to learn

    @property
    def model(self) -> Model:
        return find_model(self.name, self.recipe)

    def tensors(self) -> Tensors:
        """The job as it is sent to other workers."""
        head = msgspec.json.encode([self.name, self.recipe, self.entities, self.relations, self.settings, self.seed])
        arrays = {
            f"{name}.{part}": torch.tensor(getattr(facts, part))
            for name, facts in (("facts", self.facts), ("news", self.news))
            for part in (_PARTS if facts is not None else ())
        }
        return {"head": torch.frombuffer(bytearray(head), dtype=torch.uint8), **arrays}

    @classmethod
    def of(cls, tensors: Tensors) -> Job:
        def facts(name: str) -> Facts:
            return Facts(*(tensors[f"{name}.{part}"].numpy() for part in _PARTS))

        name, recipe, entities, relations, settings, seed = msgspec.json.decode(
            tensors["head"].numpy().tobytes(), type=tuple[str, str, int, int, Settings, int]
        )
        news = facts("news") if "news.pairs" in tensors else None
        return cls(name, recipe, facts("facts"), entities, relations, settings, seed, news)
