"""ExpressivE: Pavlović and Sallinger, "ExpressivE: A Spatio-Functional Embedding for Knowledge Graph Completion", 2023.

In each dimension a relation is a parallelogram in the plane of (head, tail), where two bands cross:

    |head - c_h - r_t * tail| <= d_h        |tail - c_t - r_h * head| <= d_t

The functional model fixes both widths at 0. The paper has no qualifiers: here they move the bands' centres, so that
on a plain triple the geometry is the paper's.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor

from kgstar.kernels.ragged import pick, summed
from kgstar.models.base import ENTITIES, Asked, Model, Table, gain_of, gain_tables
from kgstar.models.regions import Bands, Region, crossing
from kgstar.training.settings import SHARPNESS, Settings, Shape


class _Parallelograms(Model):
    def __init__(self, widths: bool) -> None:
        self._widths = widths

    def _bands(self, asked: Asked, slope: Tensor, offset: Tensor, scale: Tensor, floor: float) -> Bands:
        return Bands(slope, offset, asked.per_question(asked["width"].abs()), scale.repeat(1, 2), floor)


def _mean_move(asked: Asked, moves: Tensor) -> Tensor:
    """Each question's moves, summed and scaled so that many of them spread no wider than one."""
    return summed(moves, asked.owner, asked.offsets) * asked.offsets.diff().clamp(min=1).rsqrt()[:, None]


class ExpressivE(_Parallelograms):
    """Each direction of a relation has parallelograms of its own, with the anchor as head and a learnt scale."""

    def settings(self, shape: Shape) -> Settings:
        return replace(super().settings(shape), parts=1) if self._widths else super().settings(shape)

    def tables(self, dimension: int) -> dict[str, Table]:
        return {
            ENTITIES: Table("entity", dimension, spread=0.01),
            "r_h": Table("role", dimension, spread=0.3, gain=True),
            "r_t": Table("role", dimension, spread=0.3, gain=True),
            "c_h": Table("role", dimension, spread=0.01),
            "c_t": Table("role", dimension, spread=0.01),
            "scale": Table("role", dimension, gain=True),
            "sharpness": Table("role", 1, mean=math.log(SHARPNESS), gain=True),
            "anchor_gate": Table("pair", dimension, gain=True),
            "push": Table("key", 2 * dimension, spread=0.01),
            **gain_tables(dimension),
            **({"width": Table("role", 2 * dimension, spread=0.03)} if self._widths else {}),
        }

    def region(self, asked: Asked) -> Region:
        head, r_t = asked.anchors, asked.per_question(asked["r_t"])
        c_h, c_t = asked.per_question(asked["c_h"]), asked.per_question(asked["c_t"])
        log_weight = asked.per_question(asked["scale"] + asked["sharpness"])
        if len(asked.values):
            push, tighten = _mean_move(asked, asked.per_pair(asked["push"])).chunk(2, 1)
            pull = asked.values * asked.per_pair(gain_of(asked))
            move = push + _mean_move(asked, pull + pick(head, asked.owner) * asked.per_pair(asked["anchor_gate"]))
            c_h, c_t, log_weight = c_h - r_t * move, c_t + move, log_weight + tighten  # both bands, along the tail
        p, q = c_h - head, -torch.addcmul(c_t, asked.per_question(asked["r_h"]), head)
        if not self._widths:
            return crossing(r_t, 1.0, p, q, log_weight.exp(), floor=1.0)
        slope = torch.cat([r_t, torch.ones_like(r_t)], 1)
        return self._bands(asked, slope, torch.cat([p, q], 1), (log_weight / 2).exp(), floor=1.0)


class PaperExpressivE(_Parallelograms):
    """With the paper's settings for its best model on WN18RR (base) and on FB15k-237 (functional)."""

    reciprocal = False

    def settings(self, shape: Shape) -> Settings:
        base = Settings(500, 1000, 512, rate=1e-3, loss="adversarial", negatives=100, margin=3, temperature=2)
        functional = replace(base, dimension=1000, rate=1e-4, negatives=150, margin=4, temperature=4)
        return base if self._widths else functional

    def tables(self, dimension: int) -> dict[str, Table]:
        spread = dimension**-0.5
        return {
            ENTITIES: Table("entity", dimension, spread=spread),
            "slopes": Table("role", 2 * dimension, spread=0.5),  # r_t, then r_h
            "centres": Table("role", 2 * dimension, spread=spread),
            "gain": Table("pair", 2 * dimension),
            "push": Table("key", 2 * dimension),
            **({"width": Table("role", 2 * dimension, spread=spread)} if self._widths else {}),
        }

    def points(self, rows: Tensor) -> Tensor:
        return rows.tanh()

    def region(self, asked: Asked) -> Region:
        moves = asked.values.repeat(1, 2) * asked.per_pair(asked["gain"]) + asked.per_pair(asked["push"])
        centres = asked.per_question(asked["centres"]) + _mean_move(asked, moves)
        r_t, r_h = asked.per_question(asked["slopes"]).chunk(2, 1)
        one, backward = torch.ones_like(r_t), asked.backward[:, None]
        by_head, by_tail = torch.cat([one, -r_h], 1), torch.cat([-r_t, one], 1)
        offset = by_tail.where(backward, by_head) * asked.anchors.repeat(1, 2) - centres
        slope = by_head.where(backward, by_tail)
        if not self._widths:
            (a, b), (p, q) = slope.chunk(2, 1), offset.chunk(2, 1)
            return crossing(a, b, p, q, 1.0, floor=0.0)
        return self._bands(asked, slope, offset, one, floor=0.0)


RECIPES = {
    "default": ExpressivE(widths=False),
    "base": ExpressivE(widths=True),
    "paper": PaperExpressivE(widths=True),
    "paper-functional": PaperExpressivE(widths=False),
}
