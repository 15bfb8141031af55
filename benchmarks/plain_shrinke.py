"""The baseline: ShrinkE with its paper's recipe in plain PyTorch, with `torch.cdist` against all entities."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from kgstar.training.layout import Batch

BATCH_SIZE = 128


class PlainShrinkE(nn.Module):
    def __init__(self, entities: int, relations: int, dimension: int) -> None:
        super().__init__()
        self.entity = nn.Parameter(torch.randn(entities, dimension) / dimension)
        self.relation = nn.Parameter(torch.randn(2 * relations, 7 * dimension // 2) / dimension)
        self.layer = nn.Linear(3 * dimension, 2 * dimension)
        self.optimiser = torch.optim.Adam(self.parameters(), lr=1e-4)

    def forward(self, batch: Batch) -> Tensor:
        d = self.entity.shape[1]
        own, shift, span, angle = self.relation[batch.role].split(d, 1)
        turned = torch.complex(*self.entity[batch.anchor].chunk(2, 1)) * torch.polar(torch.ones_like(angle), angle)
        point, span = torch.cat([turned.real, turned.imag], 1) + shift, functional.softplus(span)
        pairs = torch.cat([own[batch.owner], self.relation[batch.key, :d], self.entity[batch.value]], 1)
        cuts = self.layer(pairs).sigmoid()
        most = cuts.new_zeros(len(point), 2 * d).scatter_reduce(0, batch.owner[:, None].expand_as(cuts), cuts, "amax")
        low, high = point - span + 2 * span * most[:, :d], point + span - 2 * span * most[:, d:]
        to_centre, to_low, to_high = (torch.cdist(corner, self.entity, p=1) for corner in ((low + high) / 2, low, high))
        size = (high - low).relu().sum(1, keepdim=True).clamp(min=1e-6)
        return torch.neg(to_centre / size + (to_low + to_high - size).square())

    def learn(self, batch: Batch) -> None:
        scores = self(batch)
        truth = torch.full_like(scores, 0.1 / scores.shape[1]).scatter_(1, batch.answer[:, None], 0.9)
        self.optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(scores, truth).backward()
        self.optimiser.step()

    @torch.no_grad()
    def rank(self, batch: Batch) -> Tensor:
        scores: Tensor = self(batch)
        return (scores >= scores.gather(1, batch.answer[:, None])).sum(1)
