"""From how often a logit was right in rehearsal to how often it is right in truth.

A rehearsal hides a share p of a graph that already lacks a share m. Of the true claims that it cannot see, only
`c = p(1 - m) / (p(1 - m) + m)` count as hits. So its hit rate h is c times the precision there, and the claims that the
real run finds are true with probability `h / (1 - h) * m / (p(1 - m))`.
"""

from dataclasses import dataclass

import numpy as np

from kgstar.completion.nearness import Numbers
from kgstar.completion.rehearsal import HIDDEN_SHARE
from kgstar.graph.columns import Mask

KNOTS = (-30.0, -4.0, -3.0, -2.0, -1.25, -0.5, 0.5, 2.0, 30.0)
STIFFNESS = 1.0  # how strongly slopes are held near 1, which is what keeps a small rehearsal cautious
MOST_CONFIDENT, MOST_RAISE = 0.99, 1.0
_MOST_STEPS = 200


@dataclass(frozen=True)
class Calibration:
    """A rising, piecewise linear map from a logit to the log odds that the claim is true."""

    parameters: np.ndarray  # the value at 0, then each piece's log slope
    log_unhidden: float
    ceiling: float

    @classmethod
    def of(cls, logits: Numbers, hits: Mask, missing_share: float | None) -> Calibration:
        """Without a `missing_share`, every true claim counts as a hit."""
        hidden = HIDDEN_SHARE * (1 - (missing_share or 0))
        counted = hidden / (hidden + (missing_share or 0))
        ceiling = min(MOST_CONFIDENT, (hits.sum() + 1) / (hits.sum() + 3))  # few hits cannot prove near certainty
        return cls(
            _fitted(_along(logits), hits, counted), float(np.log1p(-counted)) if missing_share else 0.0, float(ceiling)
        )

    def precision(self, hit_rate: float) -> float:
        """What a rehearsal's hit rate implies for the real run."""
        return min(1.0, float(hit_rate / max(1 - hit_rate, 1e-9) / np.expm1(-self.log_unhidden)))

    def __call__(self, logits: Numbers) -> np.ndarray:
        odds = self.parameters[0] + _along(logits) @ np.exp(self.parameters[1:]) + self.log_unhidden
        # Where a rehearsal had no claims the curve is only a guess, so it may not go far above the judge's own word.
        own = np.exp(logits.astype(np.float64).clip(max=KNOTS[-1]) + MOST_RAISE)
        implied = own / np.expm1(-self.log_unhidden) if self.log_unhidden else own
        return np.asarray(np.minimum(self.ceiling * _chance(odds), implied))


def _along(logits: Numbers) -> np.ndarray:
    """How far each logit lies from 0 on each piece."""
    return np.asarray(
        logits.astype(np.float64)[:, None].clip(KNOTS[:-1], KNOTS[1:]) - np.clip(0, KNOTS[:-1], KNOTS[1:])
    )


def _chance(log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


def _fitted(along: np.ndarray, hits: Mask, counted: float) -> np.ndarray:
    """Fisher scoring. Torch's optimisers would take longer to import than `explain` takes in all."""
    prior = np.append(0.1, np.full(along.shape[1], 2 * STIFFNESS))

    def truth(parameters: np.ndarray) -> np.ndarray:
        return _chance(parameters[0] + along @ np.exp(parameters[1:])).clip(1e-300, 1 - 1e-12)

    def loss(parameters: np.ndarray) -> float:
        rate = counted * truth(parameters)
        return float(prior @ parameters**2 / 2 - np.log(np.where(hits, rate, 1 - rate)).sum())

    parameters = np.zeros(len(prior))
    for _ in range(_MOST_STEPS):
        true, slopes = truth(parameters), np.column_stack([np.ones(len(hits)), along * np.exp(parameters[1:])])
        rate, before = counted * true, loss(parameters)
        weight = (1 - true) / (1 - rate)
        information = slopes.T * (weight * rate * (1 - true)) @ slopes + np.diag(prior)
        step = np.linalg.solve(information, (weight * (hits - rate)) @ slopes - prior * parameters)
        step /= max(1, abs(step).max())
        while loss(parameters + step) > before and abs(step).max() > 1e-4:
            step /= 2
        parameters += step
        if abs(step).max() <= 1e-4:
            break
    return parameters
