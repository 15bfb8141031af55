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


def default_settings(shape: Shape) -> Settings:
    """Larger graphs get more dimensions and fewer epochs; denser ones need less smoothing and dropout."""
    questions = shape.questions
    density = math.log(max(shape.facts / shape.entities, 1))
    dimension = _within(64, min(questions**0.5 / 2, 2.5e8 / shape.entities), 384)
    batch_size = int(_within(32, 2 ** round(math.log2(questions / 32)), 512))
    return Settings(
        dimension=32 * round(dimension / 32),
        epochs=round(_within(3, 70 * (90_000 / questions) ** 0.45, 70)),
        batch_size=batch_size,
        rate=8e-3,
        loss="softmax",
        negatives=batch_size,
        smoothing=round(_within(0.25, 0.95 - 0.22 * density, 0.8), 2),
        anneal=True,
        gain_rate=3,
        decay=0.2,
        point_dropout=round(_within(0.1, 0.25 - 0.08 * density, 0.2), 2),
        dimension_dropout=0.3,
        bare_share=0.02,
        value_questions=True,
    )


def _within(least: float, value: float, most: float) -> float:
    return min(max(value, least), most)
