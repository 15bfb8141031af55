"""Counts of who fills which slot: how usual an entity is in a role, and how many answers a role takes."""

import numpy as np
from numpy.typing import NDArray

from kgstar.evidence.links import Links, position
from kgstar.graph.columns import join
from kgstar.graph.facts import Ids, offsets_of, ranges
from kgstar.kernels.compiled import Array, prange, threaded

MOST_SLOTS = 24  # of one entity, whose pairs of slots grow as the square
PROFILE = 5
_AT_A_TIME = 1 << 15  # entities


class Census:
    def __init__(self, links: Links) -> None:
        self._links, mentions = links, links.mentions
        self.degrees = np.diff(mentions.offsets)
        owners = np.repeat(np.arange(len(self.degrees)), self.degrees)
        codes, self._uses = np.unique(owners * links.slots + mentions.slots, return_counts=True)
        self.holders, self.held = codes // links.slots, codes % links.slots
        self._offsets = offsets_of(np.bincount(self.holders, minlength=len(self.degrees)))
        self.slot_sizes = np.bincount(self.held, minlength=links.slots)
        some = np.flatnonzero(np.arange(len(codes)) - self._offsets[self.holders] < MOST_SLOTS)
        cuts = np.searchsorted(self.holders[some], range(_AT_A_TIME, len(self.degrees), _AT_A_TIME))
        found, counts = (np.concatenate(column) for column in zip(*map(self._pairs, np.split(some, cuts)), strict=True))
        codes, places = np.unique(found, return_inverse=True)
        together = np.bincount(places, counts, len(codes))
        self.wanted, self.had = codes // links.slots, codes % links.slots
        self.affinity = together / (self.slot_sizes[self.had] + 2)  # P(it fills `wanted` | it fills `had`)
        self._affinity_offsets = offsets_of(np.bincount(self.wanted, minlength=links.slots))
        sizes, count = np.diff(links.starts), len(links.types) + 1  # type -1 is one that the graph lacks
        runs = np.append(links.sources, 0)
        self.single_share = np.bincount(links.run_types, sizes == 1, count) / (runs + 1)
        self.mean_answers = np.append(links.totals, 0) / (runs + 1)
        self.key_share = runs / np.append(self.slot_sizes[links.types // links.slots] + 1, 1)  # of the source's fillers

    def _pairs(self, rows: Ids) -> tuple[Ids, Ids]:
        """The codes of two slots that one entity fills, and how many do."""
        holders = self.holders[rows] % _AT_A_TIME
        wanted, had = (self.held[rows[side]] for side in join(holders, holders))
        return np.unique((wanted * self._links.slots + had)[wanted != had], return_counts=True)

    def slots_of(self, entities: Ids) -> tuple[Ids, Ids]:
        """Each slot that these entities fill, after its entity's position."""
        counts = self._offsets[entities + 1] - self._offsets[entities]
        return np.repeat(np.arange(len(entities)), counts), self.held[ranges(self._offsets[entities], counts)]

    def types(self, source_slots: Ids, target_slots: Ids) -> Ids:
        types, codes = self._links.types, source_slots.astype(np.int64) * self._links.slots + target_slots
        found = np.searchsorted(types, codes).clip(max=len(types) - 1)
        return np.where(types[found] == codes, found, -1)

    def profiles(self, entities: Ids, slots: Ids) -> NDArray[np.float32]:
        """How each entity suits a slot: its uses there, its degree and slots, and its best and mean log affinity."""
        entities, slots = np.broadcast_arrays(entities, slots)
        profiles = np.empty((entities.size, PROFILE), np.float32)
        held, affinities = (self._offsets, self.held, self._uses), (self._affinity_offsets, self.had, self.affinity)
        _profile(held, affinities, self.degrees, *(ids.astype(np.int64).ravel() for ids in (entities, slots)), profiles)
        return profiles.reshape(*entities.shape, PROFILE)


@threaded
def _profile(
    held: tuple[Array, ...],
    affinities: tuple[Array, ...],
    degrees: Array,
    entities: Array,
    slots: Array,
    profiles: Array,
) -> None:
    (offsets, held_slots, uses), (affinity_offsets, had, affinity) = held, affinities
    for i in prange(len(entities)):
        start, stop, slot = offsets[entities[i]], offsets[entities[i] + 1], slots[i]
        own, best, total = position(held_slots, start, stop, slot), -7.0, 0.0
        for other in range(start, min(stop, start + MOST_SLOTS)):
            found = position(had, affinity_offsets[slot], affinity_offsets[slot + 1], held_slots[other])
            fit = np.log(affinity[found] + 1e-3) if found >= 0 else -7.0
            best, total = max(best, fit), total + fit * (other != own)
        profiles[i, 0], profiles[i, 1] = np.log1p(uses[own]) if own >= 0 else -1, np.log1p(degrees[entities[i]])
        profiles[i, 2], profiles[i, 3] = np.log1p(stop - start), best
        profiles[i, 4] = total / max(min(stop - start, MOST_SLOTS) - (own >= 0), 1)
