"""From how often a logit was right in rehearsal to how often it is right in truth.

A rehearsal hides a share p of a graph that already lacks a share m. Of the true claims that it cannot see, only
`c = p(1 - m) / (p(1 - m) + m)` count as hits. So its hit rate h is c times the precision there, and the claims that the
real run finds are true with probability `h / (1 - h) * m / (p(1 - m))`.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kgstar.completion.nearness import Numbers
from kgstar.completion.rehearsal import HIDDEN_SHARE
from kgstar.graph.columns import Mask

KNOTS = (-30.0, -4.0, -3.0, -2.0, -1.25, -0.5, 0.5, 2.0, 30.0)
STIFFNESS = 1.0  # how strongly slopes are held near 1, which is what keeps a small rehearsal cautious
MOST_CONFIDENT, MOST_RAISE = 0.99, 1.0


@dataclass(frozen=True)
class Calibration:
    """A rising, piecewise linear map from a logit to the log odds that the claim is true."""

    parameters: Tensor  # the value at 0, then each piece's log slope
    log_unhidden: float
    ceiling: float

    @classmethod
    def of(cls, logits: Numbers, hits: Mask, missing_share: float | None) -> "Calibration":
        """Without a `missing_share`, every true claim counts as a hit."""
        hidden = HIDDEN_SHARE * (1 - (missing_share or 0))
        counted = hidden / (hidden + (missing_share or 0))
        x, y = torch.from_numpy(logits).double(), torch.from_numpy(hits).double()
        parameters = torch.zeros(len(KNOTS), dtype=torch.float64, requires_grad=True)
        optimiser = torch.optim.LBFGS([parameters], max_iter=60, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimiser.zero_grad()
            fit = functional.binary_cross_entropy(counted * _rising(parameters, x).sigmoid(), y, reduction="sum")
            total = fit + STIFFNESS * parameters[1:].square().sum() + 0.05 * parameters[0].square()
            total.backward()
            return total

        with torch.enable_grad():
            optimiser.step(loss)
        ceiling = min(MOST_CONFIDENT, (hits.sum() + 1) / (hits.sum() + 3))  # few hits cannot prove near certainty
        return cls(parameters.detach(), float(np.log1p(-counted)) if missing_share else 0.0, float(ceiling))

    def precision(self, hit_rate: float) -> float:
        """What a rehearsal's hit rate implies for the real run."""
        return min(1.0, float(hit_rate / max(1 - hit_rate, 1e-9) / np.expm1(-self.log_unhidden)))

    def __call__(self, logits: Numbers) -> np.ndarray:
        odds = _rising(self.parameters, torch.from_numpy(logits).double()) + self.log_unhidden
        # Where a rehearsal had no claims the curve is only a guess, so it may not go far above the judge's own word.
        own = (torch.from_numpy(logits).double() + MOST_RAISE).exp()
        implied = own / np.expm1(-self.log_unhidden) if self.log_unhidden else own
        return torch.minimum(self.ceiling * odds.sigmoid(), implied).numpy()


def _rising(parameters: Tensor, x: Tensor) -> Tensor:
    knots = torch.tensor(KNOTS, dtype=torch.float64)
    along = x[:, None].clamp(knots[:-1], knots[1:]) - torch.zeros(1).double().clamp(knots[:-1], knots[1:])
    return parameters[0] + along @ parameters[1:].exp()
