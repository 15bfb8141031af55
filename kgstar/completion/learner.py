"""The small networks that weigh a candidate's features, fitted on hidden statements."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from kgstar.completion.nearness import Numbers
from kgstar.completion.shortlist import ABOUT_QUESTION, LOG_SHARE
from kgstar.graph.columns import Mask
from kgstar.graph.facts import Ids
from kgstar.training.devices import seeded

CPU = torch.device("cpu")
HIDDEN, FOLDS = 64, 4
PLENTY, DROPOUT = 4000, 0.15  # from so many questions, a longer fit that drops features at random pays


class Learner(nn.Module):
    """A logit for each candidate: a multiple of the embedding's log-probability, plus `trust` times a network's say."""

    mean: Tensor
    scale: Tensor
    trust: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.register_buffer("trust", torch.ones(()))
        self.log_slope = nn.Parameter(torch.zeros(()))
        self.network = nn.Sequential(
            nn.Linear(features, HIDDEN), nn.SiLU(), nn.Linear(HIDDEN, HIDDEN), nn.SiLU(), nn.Linear(HIDDEN, 1)
        )
        self.other = nn.Linear(features - ABOUT_QUESTION, 1)  # the logit that the answer is not listed
        for parameter in (*self.network[-1].parameters(), *self.other.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor, kept: Tensor | float = 1.0) -> Tensor:
        logits = self.log_slope.exp() * features[..., LOG_SHARE]
        return logits + self.network((features - self.mean) * (kept / self.scale))[..., 0] if self.trust else logits

    def choice(self, features: Tensor, listed: Tensor, kept: Tensor | float = 1.0) -> Tensor:
        """Log-probabilities of each question's candidates and, last, of an answer that is not among them."""
        about = ((features[:, 0] - self.mean) / self.scale)[:, ABOUT_QUESTION:]
        rest = (1 - (features[..., LOG_SHARE].exp() * listed).sum(1, keepdim=True)).clamp(min=1e-4).log()
        logits = torch.cat([self(features, kept).masked_fill(~listed, -1e4), self.other(about) + rest - 4], 1)
        return logits.log_softmax(1)

    @torch.no_grad()
    def logits(self, features: NDArray[np.floating]) -> Numbers:
        parts = torch.from_numpy(features).flatten(0, -2).split(4096)
        return torch.cat([self(part.float()) for part in parts]).view(features.shape[:-1]).numpy()

    @torch.no_grad()
    def shares(self, features: NDArray[np.floating], listed: Mask) -> Numbers:
        parts = zip(torch.from_numpy(features).split(256), torch.from_numpy(listed).split(256), strict=True)
        return torch.cat([self.choice(some.float(), mask).exp() for some, mask in parts]).numpy()


def fit_choice(features: NDArray[np.floating], listed: Mask, right: Ids, trusted: bool, seed: int) -> Learner:
    """Learn which of a question's candidates is `right`; one past the last place means none."""
    table, mask, labels = map(torch.from_numpy, (features, listed, right))
    epochs, dropout = (2, 0.0) if not trusted else (8, 0.0) if len(table) < PLENTY else (16, DROPOUT)

    def loss(learner: Learner, rows: Tensor) -> Tensor:
        kept = functional.dropout(torch.ones(len(rows), 1, table.shape[2]), dropout)
        return functional.nll_loss(learner.choice(table[rows].float(), mask[rows], kept), labels[rows])

    sample = slice(None, None, 1 + len(table) // 2000)
    return _fit(table[sample][mask[sample]], len(table), loss, 64, epochs, trusted, seed)


def fit_odds(features: NDArray[np.floating], right: Mask, weights: Numbers, seed: int) -> Learner:
    """Learn how likely each row is to be right."""
    table, labels, counts = torch.from_numpy(features), torch.from_numpy(right).float(), torch.from_numpy(weights)

    def loss(learner: Learner, rows: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(learner(table[rows].float()), labels[rows], counts[rows])

    return _fit(table[:: 1 + len(table) // 100_000], len(table), loss, 256, 6, True, seed)


def fit_folds(features: NDArray[np.floating], right: Mask, folds: Ids, seed: int) -> tuple[list[Learner], Numbers]:
    """A learner without each fold, and for every row the logit of the one that did not see it."""
    learners, logits = [], np.zeros(len(right), np.float32)
    for fold in range(FOLDS):
        seen = folds % FOLDS != fold
        learners.append(fit_odds(features[seen], right[seen], np.ones(seen.sum(), np.float32), seed + fold))
        logits[~seen] = learners[-1].logits(features[~seen])
    return learners, logits


def states_of(learners: Mapping[str, Learner | None]) -> dict[str, Tensor]:
    return {
        f"{name}/{part}": tensor
        for name, learner in learners.items()
        if learner is not None
        for part, tensor in learner.state_dict().items()
    }


def learner_in(states: Mapping[str, Tensor], name: str) -> Learner | None:
    state = {key.removeprefix(f"{name}/"): tensor for key, tensor in states.items() if key.startswith(f"{name}/")}
    if not state:
        return None
    with seeded(0, CPU):
        learner = Learner(len(state["mean"]))
    learner.load_state_dict(state)
    return learner


def _fit(
    sample: Tensor,
    count: int,
    loss: Callable[[Learner, Tensor], Tensor],
    batch_size: int,
    epochs: int,
    trusted: bool,
    seed: int,
) -> Learner:
    with seeded(seed, CPU):
        learner = Learner(sample.shape[1])
        learner.trust.fill_(trusted)
        if len(sample) > 1:
            learner.mean.copy_(sample.float().mean(0))
            learner.scale.copy_(sample.float().std(0).clamp(min=0.3))
        batch_size = max(8, min(batch_size, count // 30))
        batches = [rows for _ in range(epochs) for rows in torch.randperm(count).split(batch_size)][:6000]
        slow = {"params": learner.network.parameters(), "lr": 5e-3, "weight_decay": 0.2}
        quick = {"params": [learner.log_slope, *learner.other.parameters()], "lr": 2e-2, "weight_decay": 0.0}
        optimiser = torch.optim.AdamW([slow, quick], fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: 1 - step / len(batches))
        for rows in batches if count else ():
            optimiser.zero_grad()
            loss(learner, rows).backward()
            optimiser.step()
            schedule.step()
    return learner
