"""How the search did in rehearsal, at the confidences that it states."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kgstar.completion.completer import Completer

THRESHOLDS = (0.9, 0.8, 0.5, 0.2)
COLUMNS = ("kind", "relation", "threshold", "proposed", "hits", "hit_rate", "precision", "recall")


def rehearsal_report(completer: Completer, relations: Sequence[str]) -> list[tuple[Any, ...]]:
    """Rows of `COLUMNS` for all relations together, where `relation` is None, and for each one.

    `hit_rate` counts only what the rehearsal hid. `precision` is what that implies, given the missing share.
    """
    rows: list[tuple[Any, ...]] = []
    for kind, confidences in completer.rehearsed.items():
        finder, calibration = completer.finders[kind], completer.calibrations[kind]
        for threshold in THRESHOLDS:
            chosen = confidences >= threshold
            proposed, hits = (
                np.bincount(finder.relations, mask, len(relations)) for mask in (chosen, chosen & finder.hits)
            )
            each = [(relations[r], proposed[r], hits[r], finder.hidden[r]) for r in np.flatnonzero(proposed).tolist()]
            for relation, made, right, hidden in [(None, proposed.sum(), hits.sum(), finder.hidden.sum()), *each]:
                precision = calibration.precision(right / max(made, 1))
                shares = (
                    round(float(share), 3) for share in (right / max(made, 1), precision, right / max(hidden, right, 1))
                )
                rows.append((kind, relation, threshold, int(made), int(right), *shares))
    return rows
