"""Inference patterns, read from a model's geometry and then counted in the graph."""

import pandas as pd

from kgstar.completion.shortlist import Knowledge
from kgstar.graph.encoding import Encoding
from kgstar.graph.names import Names
from kgstar.patterns.qualifiers import qualifier_patterns
from kgstar.patterns.relations import RelationPatterns

COLUMNS = ("pattern", "rule", "fit", "support", "precision")
LEAST_SUPPORT, LEAST_PRECISION = 3, 0.5


def patterns_of(knowledge: Knowledge, encoding: Encoding, names: Names) -> pd.DataFrame:
    """`fit` is how well the geometry shows a rule; `support` and `precision` are its cases that hold in the graph."""
    members, relations = knowledge.embedding.members, names.display(encoding.relations)
    # An ensemble starts with ShrinkE, for the boxes, and ends with ExpressivE, for the parallelograms.
    rows = [
        *RelationPatterns(knowledge, members[-1], relations),
        *qualifier_patterns(
            knowledge, members[0], relations, lambda entity: names.display([encoding.entities[entity]])[0]
        ),
    ]
    frame = pd.DataFrame(rows, columns=COLUMNS).astype({"fit": float, "support": int, "precision": float}).round(2)
    frame = frame[(frame["support"] >= LEAST_SUPPORT) & (frame["precision"] >= LEAST_PRECISION)].drop_duplicates(
        ["pattern", "rule"]
    )
    worth = frame.assign(worth=-frame["support"] * frame["precision"] ** 2)
    return worth.sort_values(["pattern", "worth", "rule"], ignore_index=True)[list(COLUMNS)]
