"""Patterns between qualifiers, from how each cuts into a predicate's box.

One implies another if it already makes the other's cuts. Two exclude each other if they cut from opposite sides.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import permutations

import numpy as np
import torch
from torch import Tensor

from kgstar.completion.shortlist import Knowledge
from kgstar.graph.facts import Facts, Ids
from kgstar.graph.questions import questions_of
from kgstar.models.regions import Box, Ellipsoid
from kgstar.patterns.relations import Pattern
from kgstar.training.embedding import Embedding
from kgstar.training.layout import Batch

MOST_PREDICATES, MOST_PAIRS, FEWEST_USES, PROBES = 60, 24, 5, 8
IMPLIES, EXCLUDES = 0.5, 0.3


def qualifier_patterns(
    knowledge: Knowledge, embedding: Embedding, relations: Sequence[str], name_of: Callable[[int], str]
) -> Iterator[Pattern]:
    facts = knowledge.facts
    uses = np.bincount(facts.triples[facts.owners, 1])
    for predicate in np.argsort(-uses, kind="stable")[: min(MOST_PREDICATES, np.count_nonzero(uses))].tolist():
        own = facts.take(np.flatnonzero(facts.triples[:, 1] == predicate))
        pairs, kinds, counts = np.unique(own.pairs, axis=0, return_inverse=True, return_counts=True)
        common = np.argsort(-counts, kind="stable")[: min(MOST_PAIRS, (counts >= FEWEST_USES).sum())]
        cuts = _cuts(embedding, own.triples[:: 1 + len(own) // PROBES], pairs[common]) if len(common) > 1 else None
        if cuts is None:
            continue
        holders = [set(own.owners[kinds == kind].tolist()) for kind in common]
        said = [f"{relations[key]} {name_of(value)}" for key, value in pairs[common].tolist()]
        total = cuts.sum((1, 2)).clamp(min=1e-9)
        shared, opposed = (torch.minimum(cuts[:, None], other).sum((2, 3)) / total for other in (cuts, cuts.flip(1)))
        for one, other in permutations(range(len(common)), 2):
            both, cases = len(holders[one] & holders[other]), len(holders[one])
            lead, same, against = (
                f"{relations[predicate]}: {said[one]} =>",
                float(shared[one, other]),
                float(opposed[one, other]),
            )
            if same >= IMPLIES and same > against:
                yield "qualifier implication", f"{lead} {said[other]}", same, both, both / cases
            elif against >= EXCLUDES and against > same and one > other:
                yield "qualifier exclusion", f"{lead} not {said[other]}", against, cases - both, 1 - both / cases


def _cuts(embedding: Embedding, triples: Ids, pairs: Ids) -> Tensor | None:
    """Pairs x (from below, from above) x dimensions, on average over some anchors. None if the model has no boxes."""
    contexts = [[], *([tuple(pair)] for pair in pairs.tolist())]
    rows = Facts.of((triple, context) for context in contexts for triple in triples.tolist())
    region = embedding.region(Batch.of(questions_of(rows), embedding.device))[0]
    if not embedding.model.shrinks or not isinstance(region, Box | Ellipsoid):
        return None
    narrowness = -region.half_width if isinstance(region, Box) else region.weight.log()
    moved, narrowed = (table.view(len(contexts), len(triples), -1).mean(1) for table in (region.centre, narrowness))
    moved, narrowed = moved[1:] - moved[0], narrowed[1:] - narrowed[0]
    cuts = torch.stack([narrowed + moved, narrowed - moved], 1) / 2
    return (cuts - cuts.amin(0)).clamp(min=0)  # what every qualifier cuts tells none from another
