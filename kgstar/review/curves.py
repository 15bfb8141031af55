"""The points of the review page's plots."""

from typing import Any

import numpy as np

from kgstar.review.correction import Numbers
from kgstar.review.ledger import ACCEPTED, PENDING, Decisions
lazy from kgstar.completion.calibration import Calibration
lazy from kgstar.completion.finders import Finder

EDGES = np.array([0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1.01])
THRESHOLDS = np.arange(95, 0, -5) / 100
FEWEST = 10  # claims behind a point of a rehearsal


def rehearsal_curves(finder: Finder, calibration: Calibration, confidences: Numbers) -> dict[str, list[dict[str, Any]]]:
    """A hit is only a claim that the rehearsal hid, so a hit rate becomes a precision as in its report."""
    hits = finder.hits

    def precision(rate: float) -> float:
        return round(calibration.precision(rate), 4)

    bins = [point for point in _binned(confidences, hits.astype(np.float64)) if point["count"] >= FEWEST]
    return {
        "calibration": [point | {name: precision(point[name]) for name in ("true", "low", "high")} for point in bins],
        "yield": [
            {
                "threshold": float(threshold),
                "count": int(chosen.sum()),
                "precision": precision(hits[chosen].mean()),
                "recall": round(float(hits[chosen].sum() / max(finder.hidden.sum(), hits.sum(), 1)), 4),
            }
            for threshold in THRESHOLDS
            if (chosen := confidences >= threshold).sum() >= FEWEST
        ],
    }


def decision_curve(decisions: Decisions) -> list[dict[str, Any]]:
    """The share that was accepted, by the confidence that the model stated."""
    counted = [made for made in decisions.values() if made.verdict != PENDING and made.confidence]
    accepted = np.array([made.verdict == ACCEPTED for made in counted], np.float64)
    return _binned(np.array([made.confidence for made in counted], np.float64), accepted)


def _binned(confidences: Numbers, right: Numbers) -> list[dict[str, Any]]:
    """With Wilson's 95% interval."""
    points, bins, z = [], np.digitize(confidences, EDGES), 1.96
    for inside in (bins == number for number in np.unique(bins[bins > 0])):
        count, rate = int(inside.sum()), right[inside].mean()
        middle, reach = rate * count + z * z / 2, z * np.sqrt(count * rate * (1 - rate) + z * z / 4)
        shares = {"stated": confidences[inside].mean(), "true": rate}
        shares |= {"low": (middle - reach) / (count + z * z), "high": (middle + reach) / (count + z * z)}
        points.append({"count": count} | {name: round(float(share), 4) for name, share in shares.items()})
    return points
