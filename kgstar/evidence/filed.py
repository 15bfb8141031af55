"""Looking entities up among a question's known answers, at a cost that hardly grows with their number."""

import numpy as np

from kgstar.evidence.links import position
from kgstar.graph.columns import Mask
from kgstar.graph.facts import Ids
from kgstar.graph.questions import Filed
from kgstar.kernels.compiled import Array, serial


def are_filed(filed: Filed, entities: Ids) -> Mask:
    """For entities given as questions x places."""
    found = np.empty(entities.shape, np.bool_)
    _look_up(filed, np.ascontiguousarray(entities, np.int64), found)
    return found


@serial
def _look_up(filed: Filed, entities: Array, found: Array) -> None:
    for q in range(len(entities)):
        start, stop = filed.starts[q], filed.starts[q] + filed.counts[q]
        for place in range(entities.shape[1]):
            found[q, place] = position(filed.entities, start, stop, entities[q, place]) >= 0
