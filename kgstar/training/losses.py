"""The three losses. Each chooses the candidates of a batch, then starts the backward pass from their distances."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kgstar.graph.facts import offsets_of
from kgstar.graph.questions import Answers, Questions
from kgstar.kernels.ragged import members, pick
from kgstar.kernels.softmax import softmax_gradient
from kgstar.models.regions import Region
from kgstar.training.devices import fast_precision
from kgstar.training.layout import Batch
from kgstar.training.settings import Settings


@dataclass(frozen=True)
class Step:
    chosen: Tensor  # the batch's places among all questions
    batch: Batch
    mine: Tensor | None  # in a team, the places of these questions in the batch that the candidates are for
    counted: Tensor | None  # a column that is 0 for the question that only holds padding
    candidates: Tensor
    points: Tensor
    region: Region
    own_odds: Tensor


class Loss(ABC):
    def __init__(self, entities: int, settings: Settings, device: torch.device) -> None:
        self._entities, self._settings, self._device = entities, settings, device
        self._precision = torch.float32

    def prepare(self, questions: Questions) -> Questions:
        """Take note of all the questions, and return those of one epoch."""
        return questions

    def _draw(self) -> Tensor:
        return torch.randint(self._entities, (self._settings.negatives,), device=self._device)

    def _squares(self, step: Step, points: Tensor) -> Tensor:
        return step.region.squares(step.region.prepare(points, self._precision))

    @abstractmethod
    def candidates(self, batch: Batch) -> Tensor: ...

    @abstractmethod
    def backward(self, step: Step) -> None: ...


class SmoothedSoftmax(Loss):
    """Cross-entropy over the batch's answers and a uniform sample, each weighted by 1 / P(it is a candidate)."""

    def prepare(self, questions: Questions) -> Questions:
        self._precision = fast_precision(self._device)
        frequency = np.bincount(questions.answers, minlength=self._entities) / len(questions)
        missed = (1 - frequency) ** self._settings.batch_size * (1 - 1 / self._entities) ** self._settings.negatives
        self._stands_for = torch.tensor(1 / (1 - missed), dtype=torch.float32, device=self._device)
        return questions

    def candidates(self, batch: Batch) -> Tensor:
        drawn = torch.cat([batch.answer, self._draw()])
        if drawn.is_cuda:
            return drawn.sort().values
        distinct: Tensor = drawn.unique()
        # oneDNN compiles a product for each new shape, so there are few: repeats fill up, and count for nothing.
        return torch.cat([distinct, distinct[-1:].expand(-len(distinct) % 32)])

    def backward(self, step: Step) -> None:
        batch, candidates = step.batch, step.candidates
        stands_for = self._stands_for[candidates] * (candidates.diff(prepend=candidates[:1] - 1) > 0)
        own_terms = torch.cat([batch.anchor, batch.value])
        own = torch.searchsorted(candidates, own_terms).clamp(max=len(candidates) - 1)
        # The floor leaves some weight to a question of which every candidate is an own term.
        own_odds = step.own_odds.clamp(min=1e-9).masked_fill(candidates[own] != own_terms, 1.0)
        targets, squares = torch.searchsorted(candidates, batch.answer), self._squares(step, step.points)
        (gradient,) = softmax_gradient(
            squares.detach(), stands_for, targets, own, own_odds, batch.owner, batch.offsets, self._settings.smoothing
        )
        squares.backward(gradient if step.counted is None else gradient * step.counted.to(gradient.dtype))


class _Differentiated(Loss):
    @abstractmethod
    def losses(self, step: Step) -> Tensor:
        """A column with each question's loss."""

    def backward(self, step: Step) -> None:
        losses = self.losses(step)
        (losses if step.counted is None else losses * step.counted).sum().backward()


class BinaryCrossEntropy(_Differentiated):
    """ShrinkE's equation 11: each distinct question against all entities, with all its known answers as true."""

    def prepare(self, questions: Questions) -> Questions:
        answers = Answers(questions.identity, questions.answers)
        distinct = questions.take(np.sort(np.unique(questions.identity, return_index=True)[1]))
        filed = answers.under(distinct.identity)
        counts = filed.counts
        self._answers = torch.tensor(filed.listed()[1], dtype=torch.long, device=self._device)
        self._offsets = torch.tensor(offsets_of(counts), device=self._device)
        most = int(np.sort(counts)[-self._settings.batch_size :].sum())
        self._capacity = 2 * most  # a batch can span two epochs
        return distinct

    def candidates(self, batch: Batch) -> Tensor:
        return torch.arange(self._entities, device=self._device)

    def losses(self, step: Step) -> Tensor:
        scores, smoothing = -_distances(self._squares(step, step.points)), self._settings.smoothing
        places, owner, _ = members(self._offsets, step.chosen, None if step.counted is None else self._capacity)
        truth = torch.full_like(scores, smoothing / self._entities)
        truth.view(-1).scatter_(
            0, owner * self._entities + self._answers[places], 1 - smoothing * (1 - 1 / self._entities)
        )
        return functional.binary_cross_entropy_with_logits(scores, truth, reduction="none").sum(1, keepdim=True)


class SelfAdversarial(_Differentiated):
    """ExpressivE's loss, from RotatE: negatives count more the nearer they lie. A batch shares its negatives."""

    def candidates(self, batch: Batch) -> Tensor:
        return torch.cat([batch.answer, self._draw()])

    def losses(self, step: Step) -> Tensor:
        answers, negatives = step.points.tensor_split([-self._settings.negatives])
        answers = pick(answers, step.mine)
        true, false = _distances(step.region.paired(answers[:, None])), _distances(self._squares(step, negatives))
        margin, shares = self._settings.margin, (-self._settings.temperature * false.detach()).softmax(1)
        return -functional.logsigmoid(margin - true) - (shares * functional.logsigmoid(false - margin)).sum(
            1, keepdim=True
        )


def _distances(squares: Tensor) -> Tensor:
    return squares.float().clamp(min=1e-12).sqrt()


LOSSES: dict[str, type[Loss]] = {
    "softmax": SmoothedSoftmax,
    "binary": BinaryCrossEntropy,
    "adversarial": SelfAdversarial,
}
