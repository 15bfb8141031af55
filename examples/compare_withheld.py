"""Counts how many of a workspace's proposals are among the statements that the example withheld.

python examples/compare_withheld.py withheld.ttls
"""

import re
import sys
import tempfile
from pathlib import Path

import pandas as pd

from kgstar import Workspace


def marked(proposals: pd.DataFrame, withheld: Path) -> pd.DataFrame:
    """The proposals, with a column that says which are right."""
    with tempfile.TemporaryDirectory() as folder:
        truth = Workspace(folder)
        truth.ingest(withheld)
        statements = truth.statements()[["subject", "predicate", "object", "qualifiers"]].to_numpy()
    true = {_by_year(s, p, o, *pair) for s, p, o, pairs in statements for pair in [(), *pairs]}
    claims = proposals[["subject", "predicate", "object", "key", "value"]].fillna("").to_numpy()
    return proposals.assign(right=[_by_year(*filter(None, claim)) in true for claim in claims])


def _by_year(*terms: str) -> tuple[str, ...]:
    """A date is proposed as its year."""
    return tuple(re.sub(r'^"(\d{4}).*', r"\1", term) for term in terms)


if __name__ == "__main__":
    rows = marked(Workspace().proposals(), Path(sys.argv[1]))
    print("\nAgainst what the example withheld:")
    for low, high in ((0.8, 1.0), (0.5, 0.8), (0.2, 0.5)):
        right = rows[rows["confidence"].between(low, high, inclusive="left")]["right"]
        print(f"  confidence {low} to {high}: {right.sum()} of {len(right)} proposals are right")
