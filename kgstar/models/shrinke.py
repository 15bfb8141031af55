"""ShrinkE: Xiong, Nayyeri, Pan and Staab, "Shrinking Embeddings for Hyper-Relational Knowledge Graphs", ACL 2023.

The anchor is rotated and translated, the role spans a box around it, each qualifier shrinks that box, and the shrunken
boxes are intersected.
"""

import math

import torch
from torch.nn import functional

from kgstar.kernels.ragged import largest
from kgstar.kernels.shrink import rotated, shrunken_box
from kgstar.models.base import ENTITIES, Asked, Model, Table, gain_of, gain_tables
from kgstar.models.regions import Box, Ellipsoid
from kgstar.training.settings import SHARPNESS, Settings, Shape


class ShrinkE(Model):
    """Measures from the final box's centre, with more weight where the box is narrow."""

    shrinks = True

    def tables(self, dimension: int) -> dict[str, Table]:
        return {
            ENTITIES: Table("entity", dimension, spread=0.01),
            "angle": Table("role", dimension // 2, spread=0.5, gain=True),
            "stretch": Table("role", dimension, mean=1, gain=True),
            "shift": Table("role", dimension, spread=0.01),
            "span": Table("role", dimension, spread=0.01),
            "bare": Table("role", 2 * dimension, spread=0.01),
            "sharpness": Table("role", 1, mean=math.log(SHARPNESS), gain=True),
            "anchor_gate": Table("pair", dimension, gain=True),
            "push": Table("key", 2 * dimension, spread=0.01),
            **gain_tables(dimension),
        }

    def region(self, asked: Asked) -> Ellipsoid:
        centre, weight = shrunken_box(
            asked.anchors,
            asked.values,
            asked["angle"],
            asked["stretch"],
            asked["shift"],
            functional.softplus(asked["span"] + 1),
            asked["bare"],
            asked["sharpness"],
            gain_of(asked),
            asked["anchor_gate"],
            asked["push"],
            asked.role,
            asked.kind,
            asked.owner,
            asked.offsets,
        )
        return Ellipsoid(centre, weight, floor=1.0)


class PaperShrinkE(Model):
    """Equations 4 to 11, with the settings of section 6.1."""

    shrinks = True

    def settings(self, shape: Shape) -> Settings:
        return Settings(dimension=200, epochs=100, batch_size=128, rate=1e-4, loss="binary", smoothing=0.1)

    def tables(self, dimension: int) -> dict[str, Table]:
        # The distance grows as the square of the dimension times the spread.
        small = 1 / dimension
        return {
            ENTITIES: Table("entity", dimension, spread=small),
            "angle": Table("role", dimension // 2, spread=1),
            "shift": Table("role", dimension, spread=small),
            "span": Table("role", dimension, mean=math.log(small)),
            "relation": Table("role", dimension, spread=small),
            "key": Table("key", dimension, spread=small),
            "layer": Table(3 * dimension, 2 * dimension, spread=dimension**-0.5),
            "layer_bias": Table(1, 2 * dimension, mean=-2),  # at 0 every shrunken box would start empty
        }

    def region(self, asked: Asked) -> Box:
        centre = rotated(asked.anchors, asked.per_question(asked["angle"])) + asked.per_question(asked["shift"])
        span = asked.per_question(functional.softplus(asked["span"]))
        kinds = torch.cat([asked.per_kind(asked["relation"]), asked["key"]], 1)
        shrinking = torch.cat([asked.per_pair(kinds), asked.values], 1) @ asked["layer"] + asked["layer_bias"]
        from_low, from_high = largest(shrinking.sigmoid(), asked.owner, len(centre)).chunk(2, 1)
        return Box(centre + (from_low - from_high) * span, (1 - from_low - from_high) * span)


RECIPES = {"default": ShrinkE(), "paper": PaperShrinkE()}
