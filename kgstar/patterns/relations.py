"""Patterns between relations. A role maps an anchor to a region, so a pattern says how such maps lie to each other.

Each is tried on a few of the graph's entities as anchors: does the point that the rule's body leads to lie in the
region of its head? Only roles that the same entities have are compared.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from kgstar.completion.gaps import bare
from kgstar.completion.shortlist import Knowledge
from kgstar.graph.columns import firsts, groups_of, join
from kgstar.graph.facts import Ids, ranges
from kgstar.graph.hashes import occur_in_sorted
from kgstar.graph.questions import end_questions, questions_of
from kgstar.models.regions import Region
from kgstar.training.embedding import Embedding
from kgstar.training.layout import Batch

type Pattern = tuple[str, str, float, int, float]  # its name, the rule, fit, support, precision
PROBES, NEIGHBOURS, MOST_ROLES, MOST_PATHS = 24, 24, 200, 2_000_000
HOLDS, EXCLUDES = 0.6, 0.4
SAMPLED_EDGES, OWN_ANSWERS = 4000, 16


class RelationPatterns:
    def __init__(self, knowledge: Knowledge, embedding: Embedding, names: Sequence[str]) -> None:
        self._embedding, self._names, self._census = embedding, names, knowledge.census
        self._relations, triples = knowledge.relations, knowledge.facts.triples
        edges = end_questions(bare(triples[firsts(groups_of(*triples.T))]), self._relations).rows.triples
        edges = edges[np.random.default_rng(0).permutation(len(edges))].astype(np.int64)
        edges = edges[np.argsort(edges[:, 1], kind="stable")]
        self._sizes = np.bincount(edges[:, 1], minlength=2 * self._relations)
        self._edges = [part[:, ::2] for part in np.split(edges, self._sizes.cumsum()[:-1])]
        self._beside_slots = cache(self._find_slots_beside)
        self._radius, self._codes = cache(self._find_radius), cache(lambda role: np.sort(_coded(self._edges[role])))

    def __iter__(self) -> Iterator[Pattern]:
        for role in np.argsort(-self._sizes[: self._relations], kind="stable")[:MOST_ROLES].tolist():
            if self._sizes[role] >= 4:
                yield from self._single(role)
                yield from self._composed(role)
                yield from self._intersected(role)

    def _single(self, role: int) -> Iterator[Pattern]:
        probes, inverse, said = self._probes(role), self._inverse(role), self._atom(role, "x", "y")
        anchors = self._points(probes)
        answers = self._nearest(probes, anchors, role)
        for head in self._beside(inverse):
            if (fit := self._fit(anchors, answers, head)) >= HOLDS:
                name = "symmetry" if head == inverse else "hierarchy" if head < self._relations else "inversion"
                yield name, f"{said} => {self._atom(head, 'x', 'y')}", fit, *self._count(self._edges[role], head)
            elif fit <= EXCLUDES and (
                head == inverse or (role < head < self._relations and head in self._beside_slots(role))
            ):
                name, rule = (
                    "anti-symmetry" if head == inverse else "exclusion",
                    f"{said} => not {self._atom(head, 'x', 'y')}",
                )
                support, precision = self._count(self._edges[role], head)
                yield name, rule, 1 - fit, len(self._edges[role]) - support, 1 - precision

    def _composed(self, head: int) -> Iterator[Pattern]:
        anchors = self._points(probes := self._probes(head))
        for first in self._beside(self._inverse(head)):
            between = self._nearest(probes, anchors, first)
            for second in self._beside(first):
                ends_alike = second == head or second in self._beside_slots(head)
                if ends_alike and (fit := self._fit(anchors, self._region(between, second).centre, head)) >= HOLDS:
                    body = f"{self._atom(first, 'x', 'y')} and {self._atom(second, 'y', 'z')}"
                    counted = self._count(self._paths(first, second), head)
                    yield "composition", f"{body} => {self._atom(head, 'x', 'z')}", fit, *counted

    def _intersected(self, head: int) -> Iterator[Pattern]:
        alike = [role for role in self._beside(self._inverse(head)) if role in self._beside_slots(head)]
        for first, second in combinations(alike, 2):
            both = self._edges[first][occur_in_sorted(_coded(self._edges[first]), self._codes(second))]
            if len(both) < 4:
                continue
            anchors, (support, precision) = self._points(both[:PROBES, 0]), self._count(both, head)
            middle = (self._region(anchors, first).centre + self._region(anchors, second).centre) / 2
            alone = max(self._count(self._edges[role], head)[1] for role in (first, second))
            if precision > alone + 0.1 and (fit := self._fit(anchors, middle, head)) >= HOLDS:
                body = f"{self._atom(first, 'x', 'y')} and {self._atom(second, 'x', 'y')}"
                yield "intersection", f"{body} => {self._atom(head, 'x', 'y')}", fit, support, precision

    def _fit(self, anchors: Tensor, points: Tensor, head: int) -> float:
        """The share of points that lie in their own anchor's region, and deeper in it than most of the others do."""
        squares = self._region(anchors, head).paired(points.expand(len(points), -1, -1))
        own = squares.diagonal()[:, None]
        return float(((own[:, 0] <= self._radius(head)) & ((squares < own).float().mean(1) <= 0.1)).float().mean())

    def _nearest(self, probes: Ids, anchors: Tensor, role: int) -> Tensor:
        """The points deepest in the regions. A region's own centre is a poor probe, since it is no entity."""
        codes = self._codes(role)
        starts, stops = (np.searchsorted(codes, ids << 32) for ids in (probes, probes + 1))
        own = codes[ranges(starts, np.minimum(stops - starts, OWN_ANSWERS))] & 0xFFFFFFFF
        region = self._region(anchors, role)
        points = self._points(np.union1d(own, self._edges[role][:SAMPLED_EDGES, 1]))
        return points[region.squares(region.prepare(points, torch.float32)).argmin(1)]

    def _find_radius(self, role: int) -> float:
        """Nine in ten of the role's known answers lie within this squared distance."""
        anchors, answers = (self._points(ids) for ids in self._edges[role][:200].T)
        return float(self._region(anchors, role).paired(answers[:, None]).quantile(0.9))

    def _region(self, anchors: Tensor, role: int) -> Region:
        rows = bare(np.tile([0, role, 0], (len(anchors), 1)))
        return self._embedding.region(Batch.of(questions_of(rows), self._embedding.device), anchors)[0]

    def _points(self, entities: Ids) -> Tensor:
        return self._embedding.points(torch.tensor(entities, device=self._embedding.device))

    def _probes(self, role: int) -> Ids:
        return np.array(list(dict.fromkeys(self._edges[role][: 20 * PROBES, 0].tolist()))[:PROBES])

    def _find_slots_beside(self, slot: int) -> list[int]:
        """The other ends of triples that this slot's entities most often fill."""
        census = self._census
        rows = np.flatnonzero((census.had == slot) & (census.wanted < 2 * self._relations) & (census.affinity > 0.05))
        found: list[int] = census.wanted[rows[np.argsort(-census.affinity[rows], kind="stable")[:NEIGHBOURS]]].tolist()
        return found

    def _beside(self, slot: int) -> list[int]:
        """The roles that they anchor."""
        return [self._inverse(other) for other in self._beside_slots(slot)]

    def _inverse(self, role: int) -> int:
        return (role + self._relations) % (2 * self._relations)

    def _atom(self, role: int, anchor: str, answer: str) -> str:
        ends = (anchor, answer) if role < self._relations else (answer, anchor)
        return f"?{ends[0]} {self._names[role % self._relations]} ?{ends[1]}"

    def _paths(self, first: int, second: int) -> Ids:
        """The distinct ends of the two-step paths; of a random share of them, if there are too many."""
        left, right = self._edges[first], self._edges[second]
        fans = np.bincount(right[:, 0], minlength=self._embedding.layout.entities)[left[:, 1]]
        left = left[fans.cumsum() <= MOST_PATHS]
        starts, stops = join(left[:, 1], right[:, 0])
        ends = np.stack([left[starts, 0], right[stops, 1]], axis=1)
        distinct: Ids = ends[firsts(groups_of(*ends.T))]
        return distinct.compress(distinct[:, 0] != distinct[:, 1], axis=0)

    def _count(self, body: Ids, head: int) -> tuple[int, float]:
        support = int(occur_in_sorted(np.sort(_coded(body)), self._codes(head)).sum())
        return support, support / max(len(body), 1)


def _coded(ends: Ids) -> Ids:
    return np.asarray(ends[:, 0] << 32 | ends[:, 1])
