"""Where a model expects a question's answers. An entity's score is minus its distance from the region."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from kgstar.errors import KgstarError
from kgstar.kernels.hinge import broadcast_sums, hinge_sums
from kgstar.kernels.lift import lifted_points, lifted_regions


class Region(ABC):
    """One region for each of a batch of questions."""

    centre: Tensor

    @classmethod
    @abstractmethod
    def prepare(cls, points: Tensor, precision: torch.dtype) -> Tensor:
        """Points in the form that `squares` takes, so that ranking lays out the entities only once."""

    @abstractmethod
    def squares(self, prepared: Tensor) -> Tensor:
        """Squared distances, as questions x points."""

    @abstractmethod
    def paired(self, points: Tensor) -> Tensor:
        """The squared distance of each question from its own points, given as questions x points x dimensions."""

    def thinned(self, kept: Tensor) -> Self:
        """Dropout: each dimension's share of the squared distance is multiplied by `kept`."""
        raise NotImplementedError(f"{type(self).__name__} takes no dimension dropout")

    def beside(self, others: Sequence[Self]) -> Self:
        """One region over the dimensions of all, whose squared distance is the mean of theirs."""
        raise KgstarError("This recipe is trained in one part, and cannot join an ensemble.")


@dataclass(frozen=True)
class Ellipsoid(Region):
    """`floor + sum(weight * (e - centre)^2)`, which is one matrix product for all questions and entities."""

    centre: Tensor
    weight: Tensor
    floor: Tensor | float

    @classmethod
    def prepare(cls, points: Tensor, precision: torch.dtype) -> Tensor:
        return lifted_points(points, precision)[0]

    def squares(self, prepared: Tensor) -> Tensor:
        return product(self.lifted(prepared.dtype), prepared)

    def lifted(self, precision: torch.dtype) -> Tensor:
        """The factor that prepared points are multiplied by."""
        floor = self.centre.new_zeros(len(self.centre), 1) + self.floor
        return lifted_regions(self.centre, self.weight, floor, precision)[0]

    def paired(self, points: Tensor) -> Tensor:
        return (self.weight[:, None] * (points - self.centre[:, None]).square()).sum(2) + self.floor

    def thinned(self, kept: Tensor) -> Self:
        return replace(self, weight=self.weight * kept)

    def beside(self, others: Sequence[Self]) -> Self:
        parts = [self, *others]
        weight, floor = torch.cat([part.weight for part in parts], 1), sum(part.floor for part in parts)
        centre = torch.cat([part.centre for part in parts], 1)
        return replace(self, centre=centre, weight=weight / len(parts), floor=floor / len(parts))


def crossing(a: Tensor, b: Tensor | float, p: Tensor, q: Tensor, weight: Tensor | float, floor: float) -> Ellipsoid:
    """Two bands without width: `weight * ((a * e + p)^2 + (b * e + q)^2)`, with the square completed."""
    steepness = a * a + b * b
    apart = (weight * (a * q - b * p).square() / steepness).sum(1, keepdim=True)
    return Ellipsoid(-(a * p + b * q) / steepness, weight * steepness, floor + apart)


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T`. As a 1x1 convolution float32 goes to oneDNN, which on AMD processors is twice MKL's speed."""
    training = left.requires_grad or right.requires_grad  # with AVX2, the filters' gradient takes three times MKL's
    if left.is_cpu and left.dtype == torch.float32 and not training and torch.backends.mkldnn.is_available():
        # oneDNN lays the filters out anew in each call, which for a few questions costs more than the product.
        if len(right) >= 4096 and 0 < len(left) < max(64, left.shape[1] // 6):
            return _convolved(right, left).T.contiguous()
        if len(left) >= 64:
            return _convolved(left, right)
    return left @ right.T


def _convolved(pixels: Tensor, filters: Tensor) -> Tensor:
    image = functional.conv2d(pixels[None, :, None].permute(0, 3, 1, 2), filters[:, :, None, None])
    return image.permute(0, 2, 3, 1).reshape(len(pixels), len(filters))


class _Hinged(Region):
    """A region whose distance comes from `hinge_sums`."""

    @abstractmethod
    def _hinges(self) -> tuple[Tensor, Tensor, Tensor, Tensor]: ...

    @abstractmethod
    def _from_sums(self, gaps: Tensor, hinged: Tensor) -> Tensor: ...

    _SQUARED = False
    _REPEATS = 1

    @classmethod
    def prepare(cls, points: Tensor, precision: torch.dtype) -> Tensor:
        return points.T.repeat(cls._REPEATS, 1).contiguous()

    def squares(self, prepared: Tensor) -> Tensor:
        return self._from_sums(*hinge_sums(*self._hinges(), prepared, self._SQUARED))

    def paired(self, points: Tensor) -> Tensor:
        slope, offset, steepness, drop = (table[:, :, None] for table in self._hinges())
        points = points.mT.repeat(1, self._REPEATS, 1)
        return self._from_sums(*broadcast_sums(slope, offset, steepness, drop, points, self._SQUARED))


@dataclass(frozen=True)
class Box(_Hinged):
    """ShrinkE's point-to-box distance (equation 7). The box is empty where `half_width` is negative."""

    centre: Tensor
    half_width: Tensor

    def _hinges(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        # |e - low| + |e - high| = 2 max(|e - centre|, |half_width|)
        return torch.ones_like(self.centre), -self.centre, torch.zeros_like(self.centre), -self.half_width.abs()

    def _from_sums(self, gaps: Tensor, hinged: Tensor) -> Tensor:
        size = 2 * self.half_width.relu().sum(1, keepdim=True)
        outside = hinged.sub_(size / 2)  # in place: new tables would cost half as much as the sums did
        return gaps.div_(size.clamp(min=1e-6)).addcmul_(outside, outside, value=4).square_()


@dataclass(frozen=True)
class Bands(_Hinged):
    """ExpressivE's parallelograms: `|slope * e + offset| <= width` in two bands a dimension, laid side by side."""

    slope: Tensor
    offset: Tensor
    width: Tensor
    scale: Tensor
    floor: float

    _SQUARED = True
    _REPEATS = 2

    @property
    def centre(self) -> Tensor:  # type: ignore[override]
        (a, b), (p, q) = self.slope.chunk(2, 1), self.offset.chunk(2, 1)
        return crossing(a, b, p, q, 1.0, 0.0).centre

    def _hinges(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        w = 2 * self.width + 1
        return self.slope * self.scale / w, self.offset * self.scale / w, w * w, self.scale * (w - 1) * (w - 1 / w) / 2

    def _from_sums(self, gaps: Tensor, hinged: Tensor) -> Tensor:
        return hinged.add_(self.floor)

    def thinned(self, kept: Tensor) -> Self:
        return replace(self, scale=self.scale * kept.sqrt().repeat(1, 2))
