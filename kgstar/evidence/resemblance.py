"""How near, in the embedding, a candidate lies to the known answers, and the anchor to the candidate's own anchors."""

import numpy as np

from kgstar.evidence.links import Links, run_of, spread
from kgstar.kernels.compiled import ZERO, Array, inner, on_all_cores, serial

RESEMBLANCES, MOST_COMPARED = 4, 24


def resemblances(links: Links, directions: Array, anchors: Array, heads: Array, candidates: Array) -> Array:
    """The greatest and the mean cosine of each kind. `directions` has unit rows; a head of -1 is a type never seen."""
    found = np.zeros((*candidates.shape, RESEMBLANCES), np.float32)
    on_all_cores(_compare_all, len(anchors), links, directions, anchors.astype(np.int64), heads, candidates, found)
    return found


@serial
def _compare_all(
    first: int,
    stride: int,
    links: Links,
    directions: Array,
    anchors: Array,
    heads: Array,
    candidates: Array,
    found: Array,
) -> None:
    runs, run_types, starts, targets = links.runs, links.run_types, links.starts, links.targets
    for q in range(first, len(anchors), stride):
        answers = run_of(runs, run_types, starts, anchors[q], heads[q])
        for place, candidate in enumerate(candidates[q]):
            if candidate >= 0 and heads[q] >= 0:
                others = run_of(runs, run_types, starts, candidate, links.reverse[heads[q]])
                found[q, place, 0], found[q, place, 1] = _compare(directions, candidate, targets, answers)
                found[q, place, 2], found[q, place, 3] = _compare(directions, anchors[q], targets, others)


@inner
def _compare(directions: Array, entity: int, targets: Array, run: tuple[int, int]) -> tuple[float, float]:
    best, total, count = 0.0, 0.0, 0
    for link in spread(run[0], run[1], MOST_COMPARED):
        other, cosine = targets[link], ZERO
        for i in range(directions.shape[1] if other != entity else 0):
            cosine += directions[entity, i] * directions[other, i]
        best, total, count = max(best, float(cosine)), total + float(cosine), count + 1
    return 4 * best, 4 * total / max(count, 1)
