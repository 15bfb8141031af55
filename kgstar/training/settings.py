"""How a model is trained, and the defaults that follow from a graph's shape."""

import math
from dataclasses import dataclass
from typing import Literal

SHARPNESS = 9.0  # the weight of a dimension in a squared distance, at the start


@dataclass(frozen=True)
class Shape:
    facts: int
    qualifiers: int
    entities: int
    relations: int

    @property
    def questions(self) -> int:
        """Each fact asks for its two ends and for each of its values."""
        return 2 * self.facts + self.qualifiers


@dataclass(frozen=True)
class Settings:
    """What is not given is as in the papers: plain Adam at a constant rate, on subjects and objects."""

    dimension: int
    epochs: int
    batch_size: int
    rate: float
    loss: Literal["softmax", "binary", "adversarial"]
    negatives: int = 0  # entities drawn for each batch
    smoothing: float = 0.0
    margin: float = 0.0
    temperature: float = 0.0
    anneal: bool = False
    gain_rate: float = 1.0  # relative to `rate`
    decay: float = 0.0
    point_dropout: float = 0.0
    dimension_dropout: float = 0.0
    bare_share: float = 0.0  # of the questions, asked without their qualifiers
    value_questions: bool = False
    parts: int = 1  # embeddings of `dimension` each, trained apart and used as one


def default_settings(shape: Shape) -> Settings:
    """Larger graphs get more dimensions and fewer epochs; denser ones need less smoothing and dropout."""
    questions = shape.questions
    density = math.log(max(shape.facts / shape.entities, 1))
    parts = 2 if questions < 20_000 else round(_within(1, 4 * (200_000 / questions) ** 0.3, 4))
    dimension = _within(64, min(questions**0.5 / 3.3, 2.5e8 / parts / shape.entities), 192)
    batch_size = int(_within(32, 2 ** round(math.log2(questions / 32)), 1024))
    steps = questions / batch_size  # an epoch's. Over many, decay would erase a rare entity before it is seen again
    return Settings(
        dimension=32 * round(dimension / 32),
        epochs=round(_within(3, 30 * (90_000 / questions) ** 0.5, 50)),
        batch_size=batch_size,
        rate=0.012,
        loss="softmax",
        negatives=min(batch_size, 512),
        smoothing=round(_within(0.25, 0.95 - 0.22 * density, 0.8), 2),
        anneal=True,
        gain_rate=3 * min(1, 2400 / steps) ** 0.5,
        decay=0.2 * min(1, 600 / steps),
        point_dropout=round(_within(0.1, 0.25 - 0.1 * density, 0.2), 2),
        dimension_dropout=round(_within(0.2, 0.4 - 0.13 * density, 0.3), 2),
        bare_share=0.02,
        value_questions=True,
        parts=parts,
    )


def _within(least: float, value: float, most: float) -> float:
    return min(max(value, least), most)
