"""A question's few likely answers, from the embedding and from the graph, each described by numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kgstar.completion.cells import FEWEST_ENTITIES, QUESTIONS, Cells
from kgstar.completion.nearness import RULED_OUT, Exact, Nearness, Numbers
from kgstar.evidence import support
from kgstar.evidence.census import PROFILE, Census
from kgstar.evidence.links import Links, Members, known_members, links_of
from kgstar.evidence.paths import Rules, mine
from kgstar.evidence.resemblance import RESEMBLANCES, resemblances
from kgstar.graph.columns import Mask
from kgstar.graph.facts import Facts, Ids
from kgstar.graph.hashes import Hashes
from kgstar.graph.questions import (
    SUBJECT,
    VALUE,
    Answers,
    Filed,
    Questions,
    all_questions,
    answered,
    claims,
    end_questions,
)
from kgstar.models.regions import Ellipsoid
from kgstar.training.devices import fast_precision
from kgstar.training.ensemble import FAR, Ensemble, exclude_block, exclude_filed, in_batches

# A candidate's features: these, then its profile, then its support, then the question's.
LOG_SHARE, DISTANCE, BEHIND, BACK_DISTANCE, BACK_BEHIND, RESEMBLING = range(6)
EMBEDDED = RESEMBLING + RESEMBLANCES
SUPPORT = EMBEDDED + PROFILE
ABOUT_QUESTION = SUPPORT + 2 * support.FEATURES
WHOLE_DISCOUNT = 0.97  # rules hold more often in the whole graph than in the rehearsal that taught what they are worth


@dataclass(frozen=True)
class Vocabulary:
    relations: int
    answerable: Mask  # by entity
    literal: Mask


@dataclass(frozen=True)
class Shortlist:
    candidates: Ids  # questions x places; -1 where there is none
    features: Numbers
    witnesses: Ids
    near: Nearness

    def about(self, entities: Ids) -> tuple[NDArray[np.float16], Ids, Mask]:
        """For one entity of each question: its features, its witnesses, and whether it is listed at all."""
        hits = self.candidates == entities[:, None]
        places = np.arange(len(hits)), hits.argmax(1)
        return self.features[places].astype(np.float16), self.witnesses[places], hits.any(1)


class Knowledge:
    """Some facts and the embedding made from them. Nothing else reaches a shortlist, so hidden facts cannot leak."""

    def __init__(self, facts: Facts, vocabulary: Vocabulary, embedding: Ensemble, evidence: bool, whole: bool) -> None:
        self.facts, self.vocabulary, self.embedding, self.evidence = facts, vocabulary, embedding, evidence
        self.relations, self._discount = vocabulary.relations, WHOLE_DISCOUNT if whole else 1.0

    @cached_property
    def links(self) -> Links:
        return links_of(self.facts, self.embedding.entities, self.relations)

    @cached_property
    def census(self) -> Census:
        return Census(self.links)

    @cached_property
    def rules(self) -> Rules:
        return mine(self.links)

    @cached_property
    def stated(self) -> Answers:
        """Known answers, by `claims`."""
        questions = all_questions(self.facts, self.relations)
        return Answers(claims(questions, self.relations), questions.answers)

    @cached_property
    def _allowed(self) -> Mask:
        return self.vocabulary.answerable & (self.census.degrees > 0)

    @cached_property
    def _never(self) -> tuple[Tensor, Tensor]:
        """The entities that answer nothing, and those that are no subject."""
        never, literal = (torch.from_numpy(np.flatnonzero(mask)) for mask in (~self._allowed, self.vocabulary.literal))
        return never.to(self.embedding.device), literal.to(self.embedding.device)

    @cached_property
    def cells(self) -> Cells | None:
        """None where scoring every entity is as quick, as on a GPU, or where the distance is no product."""
        entities, embedding = np.flatnonzero(self._allowed), self.embedding
        if len(entities) < FEWEST_ENTITIES or embedding.device.type != "cpu":
            return None
        if not isinstance(embedding.region(end_questions(self.facts.take(np.arange(1)), self.relations))[0], Ellipsoid):
            return None
        commonest = entities[np.argsort(-self.census.degrees[entities], kind="stable")]
        return Cells(embedding, commonest, fast_precision(embedding.device))

    def in_batches[Result](
        self, count: int, work: Callable[[Ids], Result], going_on: Callable[[float], bool] = lambda share: True
    ) -> list[Result]:
        """For questions that are asked roughly."""
        return in_batches(count, work, QUESTIONS if count and self.cells else self.embedding.batch_size, going_on)

    def shortlist(
        self,
        questions: Questions,
        known: Answers,
        keys: Hashes,
        sizes: tuple[int, int],
        included: Ids | None = None,
        roughly: bool = False,
    ) -> Shortlist:
        """So many from the embedding, then so many from the graph. Those `known` under its key are barred.

        An `included` entity is listed whether it is likely or not. A search asks so much that it does so `roughly`: in
        the device's fast precision, and on a large graph through `cells`.
        """
        barred = known.under(keys)
        near = self._near(questions, known, barred, roughly)
        nearest, log_total = near.nearest(sizes[0])
        candidates = np.full((len(questions), sizes[0] + sizes[1] * self.evidence), -1, np.int64)
        candidates[:, : nearest.shape[1]] = nearest
        if included is not None:
            absent = ~(candidates == included[:, None]).any(1)
            candidates[absent, -1] = included[absent]
        asked = known_members(questions, self.relations)
        supports, witnesses = self._support(asked, questions.roles, barred, candidates)
        distance = near.distances(candidates.clip(0))
        candidates[distance > RULED_OUT] = -1
        listed, total = candidates >= 0, log_total.clip(-60, 60)[:, None]
        distance = np.where(listed, distance, 60).clip(max=60)
        back = self._back_distances(questions, candidates) if self.evidence else np.zeros_like(distance)
        embedded = [
            -distance - total,
            distance,
            distance - distance.min(1, keepdims=True),
            back,
            back - back.min(1, keepdims=True),
        ]
        about = self._about(questions, asked, total, barred.counts)
        parts = [
            np.stack(embedded, axis=2),
            self._resemblances(questions, asked, candidates),
            self.census.profiles(candidates.clip(0), questions.roles[:, None]),
            supports,
            supports - supports.max(1, keepdims=True),
            np.broadcast_to(about[:, None], (*candidates.shape, about.shape[1])),
        ]
        return Shortlist(candidates, np.concatenate(parts, axis=2, dtype=np.float32), witnesses, near)

    def _near(self, questions: Questions, known: Answers, barred: Filed, roughly: bool) -> Nearness:
        for_subject, device = questions.roles // self.relations == SUBJECT, self.embedding.device
        if roughly and self.cells:
            return self.cells.near(questions, known, barred, (for_subject, self.vocabulary.literal))
        squares = self.embedding.squares(questions, fast_precision(device) if roughly else torch.float32)
        never, literal = self._never
        exclude_filed(squares, barred)
        exclude_block(squares, np.flatnonzero(for_subject), literal)
        return Exact(squares.index_fill_(1, never, FAR))

    def _support(self, asked: Members, roles: Ids, barred: Filed, candidates: Ids) -> tuple[Numbers, Ids]:
        if not self.evidence:
            nothing = np.full((*candidates.shape, support.KINDS, support.WITNESS), -1, np.int32)
            return np.zeros((*candidates.shape, support.FEATURES), np.float32), nothing
        features, witnesses = support.gather(
            self.links, self.rules, asked, roles.astype(np.int64), barred, self._allowed, candidates
        )
        # Whether a share is .8 or .95 decides if an exception is missing or just false, so both its ends are stretched.
        scaled, shares = np.log1p(20 * features), features[..., support.SHARES] * self._discount
        scaled[..., support.SHARES] = np.log1p(20 * shares) - 2 * np.log1p(-0.97 * shares)
        return scaled, witnesses

    def _resemblances(self, questions: Questions, asked: Members, candidates: Ids) -> Numbers:
        if not self.evidence:
            return np.zeros((*candidates.shape, RESEMBLANCES), np.float32)
        heads = self.census.types(asked.slots[asked.offsets[:-1]], questions.roles)
        return resemblances(self.links, self._directions, questions.anchors, heads, candidates)

    @cached_property
    def _directions(self) -> Numbers:
        points = self.embedding.members[0].points()
        points = points - points.mean(0)
        return torch.nn.functional.normalize(points, out=points).cpu().numpy()

    def _back_distances(self, questions: Questions, candidates: Ids) -> Numbers:
        """With a candidate filled in, how far the fact's other end lies. For a value, that is the object."""
        rows, places = np.nonzero(candidates >= 0)
        facts = answered(questions.take(rows), candidates[rows, places], self.relations)
        for_object = questions.roles[rows] < self.relations
        asked = end_questions(facts, self.relations).take(np.arange(len(rows)) + len(rows) * for_object)
        back = np.full(candidates.shape, 60, np.float32)
        back[rows, places] = self.embedding.own_distances(asked)
        return back.clip(max=60)

    def _about(self, questions: Questions, asked: Members, log_total: Numbers, barred: Ids) -> Numbers:
        census, roles = self.census, questions.roles
        anchor_slots, for_value = asked.slots[asked.offsets[:-1]], roles >= VALUE * self.relations
        forward, backward = census.types(anchor_slots, roles), census.types(roles, anchor_slots)
        counts = [
            self.stated.under(claims(questions, self.relations)).counts,
            barred,
            questions.rows.counts,
            census.mean_answers[forward],
            census.mean_answers[backward],
            census.slot_sizes[roles],
            census.slot_sizes[anchor_slots],
        ]
        return np.column_stack(
            [
                *np.log1p(counts),
                counts[0] == 0,
                for_value,
                roles < self.relations,
                census.single_share[forward],
                census.single_share[backward],
                census.key_share[forward],
                log_total,
                census.profiles(questions.anchors, anchor_slots),
            ]
        )
