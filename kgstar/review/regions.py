"""A question's region as its qualifiers are added one by one, seen along two of the embedding's dimensions."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kgstar.completion.asking import Question, facts_of, ids_of
from kgstar.errors import KgstarError
from kgstar.graph.encoding import Encoding
from kgstar.graph.names import Names
from kgstar.graph.questions import MOST_PAIRS, end_questions
from kgstar.models.regions import Bands, Box, Ellipsoid, Region
from kgstar.training.ensemble import Ensemble, distances

NEAREST, NAMED = 12, 3  # entities for each step


@torch.no_grad()
def projected_regions(embedding: Ensemble, encoding: Encoding, names: Names, question: Question) -> dict[str, Any]:
    """The two dimensions are those that best tell the nearest entities apart, whatever the box does in them."""
    if None in (question.s, question.p, *(value for _, value in question.q)) or len(question.q) > MOST_PAIRS:
        raise KgstarError(f"Name a subject, a predicate, and at most {MOST_PAIRS} qualifiers with their values.")
    steps = [ids_of(encoding, replace(question, q=question.q[:count])) for count in range(len(question.q) + 1)]
    questions = end_questions(facts_of(steps), len(encoding.relations)).take(np.arange(len(steps)))
    region = embedding.region(questions)[0]
    centres, widths = region.centre.cpu(), _half_widths(region).cpu()
    beliefs, nearest = (-distances(embedding.squares(questions))).softmax(1).topk(min(NEAREST, len(encoding.entities)))
    shown = nearest.unique()
    points = embedding.points(shown).cpu()
    axes = (points.std(0, correction=0) / widths[0]).topk(2).indices
    sizes = (widths / widths[0]).log().mean(1).exp().tolist()
    labels = dict(zip(shown.tolist(), names.display(encoding.entities[n] for n in shown.tolist()), strict=True))
    return {
        "dimensions": centres.shape[1],
        "axes": axes.tolist(),
        "points": [
            {"term": encoding.entities[entity], "label": labels[entity], "at": point[axes].tolist()}
            for entity, point in zip(shown.tolist(), points, strict=True)
        ],
        "steps": [
            {
                "qualifier": names.display(map(str, question.q[step - 1])) if step else None,
                "centre": centres[step, axes].tolist(),
                "half_width": widths[step, axes].tolist(),
                "size": sizes[step],
                "nearest": [
                    {"term": encoding.entities[entity], "label": labels[entity], "belief": belief}
                    for entity, belief in zip(nearest[step, :NAMED].tolist(), beliefs[step].tolist(), strict=False)
                ],
            }
            for step in range(len(steps))
        ],
    }


def _half_widths(region: Region) -> Tensor:
    """A box's own; otherwise how far a point can stray in one dimension before its squared distance grows by 1."""
    if isinstance(region, Box):
        return region.half_width.clamp(min=1e-9)
    if isinstance(region, Ellipsoid):
        return region.weight.rsqrt()
    if isinstance(region, Bands):
        return torch.hypot(*(region.slope * region.scale).chunk(2, 1)).reciprocal()
    raise KgstarError(f"A region of the kind {type(region).__name__} cannot be drawn.")
