"""What decisions say about the confidences: a shift of the log odds, by stated confidence and by relation.

The estimate is a logistic regression with the stated log odds as its offset. It conditions on the confidence, so it
does not matter which part of the list a curator chose: accepting nine in ten at 0.9 changes nothing. Each shift is a
curve that all relations share plus one of the relation's own. Their priors are Gaussian processes around zero, so a few
decisions move little, and decisions at the top of the list say little about its bottom.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Numbers = NDArray[np.float64]

KNOTS = np.array([-3.0, -1.5, 0.0, 1.5, 3.0])  # log odds
SHARED_SPREAD, OWN_SPREAD, REACH = 0.3, 0.6, 2.0  # in log odds too
LEAST_RISE = 0.15  # from knot to knot, so that a relation's proposals keep their order
MOST_CONFIDENT = 0.99
_MOST_STEPS = 100


@dataclass(frozen=True)
class Correction:
    relations: dict[str, int]
    shifts: Numbers  # relations x knots, with a last row for the relations without decisions

    @classmethod
    def of(cls, confidences: Sequence[float], relations: Sequence[str], accepted: Sequence[bool]) -> Correction:
        numbers = {relation: number for number, relation in enumerate(dict.fromkeys(relations))}
        if not numbers:
            return cls({}, np.zeros((1, len(KNOTS))))
        groups = np.array([numbers[relation] for relation in relations])
        shared, own = _most_probable(_log_odds(np.array(confidences)), groups, np.array(accepted, np.float64))
        # If a relation's best proposals are wrong, its weaker ones are no better.
        rise = LEAST_RISE * np.arange(len(KNOTS))
        levels = KNOTS + np.vstack([shared + own, shared]) - rise
        return cls(numbers, np.minimum.accumulate(levels[:, ::-1], axis=1)[:, ::-1] + rise - KNOTS)

    def __call__(self, confidences: Numbers, relations: Sequence[str], groups: NDArray[np.int32]) -> Numbers:
        """The corrected confidences. `groups` has each one's place in `relations`."""
        if not self.relations:
            return confidences
        shifts = self.shifts[[self.relations.get(relation, -1) for relation in relations]]
        left, along = _between_knots(_log_odds(confidences))
        odds = confidences * np.exp(shifts[groups, left] * (1 - along) + shifts[groups, left + 1] * along)
        return np.minimum(odds / (odds + 1 - confidences), np.maximum(confidences, MOST_CONFIDENT))

    def least_before(self, confidence: float) -> float:
        """No stated confidence below this is corrected to as much as `confidence`."""
        odds = confidence * float(np.exp(-self.shifts.max(initial=0)))
        return min(confidence, odds / (odds + 1 - confidence))


def _log_odds(confidences: Numbers) -> Numbers:
    inside = confidences.clip(1e-4, 1 - 1e-4)
    log_odds: Numbers = np.log(inside) - np.log1p(-inside)
    return log_odds


def _between_knots(log_odds: Numbers) -> tuple[NDArray[np.int64], Numbers]:
    place = np.interp(log_odds, KNOTS, np.arange(len(KNOTS)))
    left = np.minimum(place.astype(np.int64), len(KNOTS) - 2)
    return left, place - left


def _most_probable(stated: Numbers, groups: NDArray[np.int64], accepted: Numbers) -> tuple[Numbers, Numbers]:
    """Newton's method. Given the shared curve the relations are independent, so each is solved on its own."""
    count, size, (left, along) = int(groups.max()) + 1, len(KNOTS), _between_knots(stated)
    cells, sides = groups * size + left, ((0, 1 - along), (1, along))
    precision = np.linalg.inv(np.exp(-0.5 * ((KNOTS[:, None] - KNOTS) / REACH) ** 2))
    own_prior, shared_prior = precision / OWN_SPREAD**2, precision / SHARED_SPREAD**2
    shared, own = np.zeros(size), np.zeros((count, size))
    for _ in range(_MOST_STEPS):
        shifts = (shared + own).ravel()
        chance = 1 / (1 + np.exp(-stated - sum(shifts[cells + side] * weight for side, weight in sides)))
        slope, bend = np.zeros((count, size)), np.zeros((count, size, size))
        for side, weight in sides:
            slope += np.bincount(cells + side, weight * (accepted - chance), slope.size).reshape(slope.shape)
            for other, other_weight in sides:
                spread = weight * other_weight * chance * (1 - chance)
                bend += np.bincount((cells + side) * size + left + other, spread, bend.size).reshape(bend.shape)
        inverse = np.linalg.inv(bend + own_prior)
        alone = inverse @ (slope - own @ own_prior)[..., None]
        shared_step = np.linalg.solve(
            shared_prior + (bend - bend @ inverse @ bend).sum(0),
            (slope - (bend @ alone)[..., 0]).sum(0) - shared_prior @ shared,
        )
        own_step = alone[..., 0] - inverse @ bend @ shared_step
        longest = max(abs(shared_step).max(), abs(own_step).max())
        shared, own = shared + shared_step / max(2 * longest, 1), own + own_step / max(2 * longest, 1)
        if longest < 1e-6:
            break
    return shared, own
