"""The user's choices that decide what a trained model is."""

from dataclasses import asdict, dataclass
from typing import Any

from kgstar.errors import KgstarError

# Raise this when a change to the models, features or hiding makes stored ones mean something else. They are then stale.
REVISION = 1
MOST_DIMENSIONS, MOST_PARTS = 4096, 32
MODEL, PART = "model:", "part:"  # how the names of their stages start


@dataclass(frozen=True)
class Options:
    model: str = "shrinke"
    recipe: str = "default"
    evidence: bool = True
    seed: int = 0
    epochs: int | None = None  # by the graph's shape, if not given
    dimension: int | None = None
    parts: int | None = None

    def __post_init__(self) -> None:
        if self.epochs is not None and self.epochs < 1:
            raise KgstarError("There must be at least 1 epoch.")
        if self.dimension is not None and (self.dimension % 2 or not 2 <= self.dimension <= MOST_DIMENSIONS):
            raise KgstarError(f"The dimension must be an even number from 2 to {MOST_DIMENSIONS}.")
        if self.parts is not None and not 1 <= self.parts <= MOST_PARTS:
            raise KgstarError(f"The number of parts must be from 1 to {MOST_PARTS}.")
        if self.recipe != "default" and (self.model == "ensemble" or (self.parts or 1) > 1):
            raise KgstarError("Only the default recipe can be trained in parts, or as an ensemble.")
        if not 0 <= self.seed < 2**32:
            raise KgstarError(f"The seed must be from 0 to {2**32 - 1}.")

    @property
    def members(self) -> tuple[str, ...]:
        return ("shrinke", "expressive") if self.model == "ensemble" else (self.model,)

    @property
    def stage(self) -> str:
        return MODEL + self.model

    def notes(self) -> dict[str, Any]:
        return {"revision": REVISION, "options": asdict(self)}
