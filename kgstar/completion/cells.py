"""Searching a large graph's entities without scoring them all: they are clustered, and a question opens a few cells."""

import threading
from dataclasses import dataclass
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from kgstar.completion.nearness import Exact, Numbers
from kgstar.evidence.filed import are_filed
from kgstar.graph.columns import Mask, best_of_groups
from kgstar.graph.facts import Ids, offsets_of
from kgstar.graph.questions import Answers, Filed, Questions
from kgstar.kernels.compiled import Array, array_of, f32, serial, store
from kgstar.kernels.select import dots, nearest
from kgstar.models.regions import Ellipsoid, product
from kgstar.training.ensemble import FAR, Ensemble, distances, further, raise_to

FEWEST_ENTITIES = 24_000  # below this, scoring all is as quick
POPULAR, OPENED = 2048, 12  # every question opens the cells of the commonest entities, and so many others
FILLED, ROUNDS, SAMPLED = 0.85, 6, 40  # a cell's mean fill, and k-means' rounds and points a cell
QUESTIONS = 8192  # at a time: a cell should get enough of them for an efficient product
_REMOTE = 1e3  # where an empty place lies


class Cells:
    def __init__(self, embedding: Ensemble, entities: Ids, precision: torch.dtype) -> None:
        """`entities` are those that can be answers, commonest first."""
        self._embedding, self._precision = embedding, precision
        self._size = size = 64 * int(np.ceil(len(entities) ** 0.5 / 128))
        self._popular = -(-POPULAR // size)
        popular, rest = np.split(entities, [self._popular * size])
        centres, cells = _balanced(embedding, rest, size)
        order = np.argsort(cells, kind="stable")
        within = np.arange(len(rest)) - offsets_of(np.bincount(cells))[cells[order]]
        self.places = np.full(embedding.entities, -1)
        self.places[popular] = np.arange(len(popular))
        self.places[rest[order]] = (self._popular + cells[order]) * size + within
        self.members = np.full((self._popular + len(centres), size), -1)
        self.members.ravel()[self.places[entities]] = entities
        self._centres = Ellipsoid.prepare(centres, precision)
        self.points = self._centres.new_empty(*self.members.shape, self._centres.shape[1])
        for members, points in zip(torch.from_numpy(self.members), self.points, strict=True):
            placed = embedding.points(members.clamp(min=0)).masked_fill_(members[:, None] < 0, _REMOTE)
            points.copy_(Ellipsoid.prepare(placed, precision))
        self._scratch = threading.local()
        self._known_places: WeakKeyDictionary[Answers, Ids] = WeakKeyDictionary()

    def near(self, questions: Questions, known: Answers, barred: Filed, unfit: tuple[Mask, Mask]) -> Opened:
        """Valid until this thread's next call. `unfit` marks some questions, and entities that answer none of those."""
        region, own = self._embedding.region(questions)
        assert isinstance(region, Ellipsoid)
        lifted, rows = region.lifted(self._precision), own.rows.numpy()
        chosen = nearest(product(lifted, self._centres), min(OPENED, len(self._centres)))[0] + self._popular
        cells = torch.cat([torch.arange(self._popular).expand(len(questions), -1), chosen], 1)
        squares, places = self._scored(lifted, cells), self.places[own.entities.numpy()]
        own_squares = dots(lifted[rows], self.points.flatten(0, 1), torch.from_numpy(places.clip(0))[:, None])[0]
        floors = further(own_squares[:, 0], own.odds)
        moved, opened = np.nonzero(cells.numpy()[rows] == places[:, None] // self._size)
        flat = (rows[moved] * cells.shape[1] + opened) * self._size + places[moved] % self._size
        raise_to(squares, torch.from_numpy(flat), floors[moved])
        _bar(array_of(squares), cells.numpy(), barred.starts, barred.counts, self._places_of(known))
        codes = rows * len(self.places) + own.entities.numpy()
        order = np.lexsort((floors.numpy(), codes))
        return Opened(self, lifted, cells.numpy(), squares, codes[order], floors.numpy()[order], barred, unfit)

    def _places_of(self, known: Answers) -> Ids:
        """Its entities' places, sorted under each key, so that those in one cell are a range."""
        if known not in self._known_places:
            keys = np.repeat(np.arange(len(known.offsets) - 1), np.diff(known.offsets))
            self._known_places[known] = np.sort(keys << 32 | self.places[known.entities] + 1).astype(np.int32) - 1
        return self._known_places[known]

    def _scored(self, lifted: Tensor, cells: Tensor) -> Tensor:
        """Questions x the places of their cells. It goes cell by cell, so that each is read once."""
        if len(getattr(self._scratch, "table", ())) < cells.numel():  # fresh pages would cost more than the products
            self._scratch.table = lifted.new_empty(cells.numel(), self._size)
        table: Tensor = self._scratch.table
        visits = cells.flatten().argsort(stable=True)
        for points, (start, stop) in zip(
            self.points, pairwise(offsets_of(cells.flatten().bincount().numpy())), strict=False
        ):
            for first in range(start, stop, 512):
                count = min(512, stop - first)
                # oneDNN compiles a product for each new shape, so the next visits fill this one up.
                askers = visits[first : first + count + -count % 16] // cells.shape[1]
                squares = product(lifted.index_select(0, askers), points)
                table.index_copy_(0, visits[first : first + count], squares[:count])
        return table[: cells.numel()].view(len(cells), -1)


@dataclass(frozen=True)
class Opened:
    index: Cells
    lifted: Tensor
    cells: Ids  # questions x the cells that they opened
    squares: Tensor
    codes: Ids  # sorted: question * entities + entity, for own terms
    floors: Numbers  # their squared distances
    barred: Filed
    unfit: tuple[Mask, Mask]

    def nearest(self, count: int) -> tuple[Ids, Numbers]:
        columns, log_total = Exact(self.squares).nearest(count)
        opened, within = np.divmod(columns, self.index.members.shape[1])
        return np.where(
            columns < 0, -1, self.index.members[np.take_along_axis(self.cells, opened, 1), within]
        ), log_total

    def distances(self, entities: Ids) -> Numbers:
        places = self.index.places[entities]
        squares = dots(self.lifted, self.index.points.flatten(0, 1), torch.from_numpy(places.clip(0)))[0].numpy()
        codes = np.arange(len(entities))[:, None] * len(self.index.places) + entities
        last = np.searchsorted(self.codes, codes, side="right") - 1
        squares = np.where(self.codes[last] == codes, self.floors[last], squares)
        squares[
            (places < 0) | are_filed(self.barred, entities) | (self.unfit[0][:, None] & self.unfit[1][entities])
        ] = FAR
        return distances(torch.from_numpy(squares)).numpy()


@serial
def _bar(squares: Array, cells: Array, starts: Array, counts: Array, places: Array) -> None:
    size = squares.shape[1] // cells.shape[1]
    for q in range(len(cells)):
        row, barred = squares[q], places[starts[q] : starts[q] + counts[q]]
        for opened in range(cells.shape[1] if len(barred) else 0):
            first = cells[q, opened] * size
            for place in barred[np.searchsorted(barred, first) : np.searchsorted(barred, first + size)]:
                store(row, opened * size + place - first, f32(FAR))


def _balanced(embedding: Ensemble, entities: Ids, size: int) -> tuple[Tensor, Ids]:
    """The centres of cells that hold at most `size`, and each entity's cell: the nearest that had room for it."""
    count, random = int(np.ceil(len(entities) / size / FILLED)), np.random.default_rng(0)
    sample = torch.from_numpy(random.permutation(entities)[: SAMPLED * count])
    centres = embedding.points(sample[:count])
    points = embedding.points(sample)
    for _ in range(ROUNDS):
        cells = _nearest_centres(embedding, sample, centres)[0]
        centres = (centres.index_add(0, cells, points)) / (cells.bincount(minlength=count)[:, None] + 1)
    placed, room = np.full(len(entities), -1), np.full(count, size)
    while len(waiting := np.flatnonzero(placed < 0)):
        free = np.flatnonzero(room)
        choices, closeness = _nearest_centres(embedding, torch.from_numpy(entities[waiting]), centres[free])
        wanted = free[choices.numpy()]
        admitted = best_of_groups(wanted, closeness.numpy(), room[wanted])
        placed[waiting[admitted]] = wanted[admitted]
        room -= np.bincount(wanted[admitted], minlength=count)
    totals = torch.zeros_like(centres)
    for some, cells in zip(torch.from_numpy(entities).split(8192), torch.from_numpy(placed).split(8192), strict=True):
        totals.index_add_(0, cells, embedding.points(some))
    sizes = torch.from_numpy(size - room)[:, None]
    return (totals / sizes).where(sizes > 0, _REMOTE), placed


def _nearest_centres(embedding: Ensemble, entities: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
    """Each entity's nearest centre, and by how much that is nearer than the mean centre."""
    halves, found = centres.square().sum(1) / 2, []
    for some in entities.split(2048):
        closeness = product(embedding.points(some), centres).sub_(halves)
        best, cells = closeness.max(1)
        found.append((cells, best - closeness.mean(1)))
    return torch.cat([cells for cells, _ in found]), torch.cat([lead for _, lead in found])
