"""Statements as a model sees them: dense ids of entities and relations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Ids = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Facts:
    """Fact i is `triples[i]` with the distinct qualifiers `pairs[offsets[i]:offsets[i + 1]]`.

    Predicates and keys are relation ids; subjects, objects and values are entity ids.
    """

    triples: Ids  # facts x 3
    offsets: Ids
    pairs: Ids  # qualifiers x 2

    @classmethod
    def of(cls, rows: Iterable[tuple[Sequence[int], Iterable[tuple[int, int]]]]) -> Facts:
        listed = [(triple, sorted(set(pairs))) for triple, pairs in rows]
        return cls(
            np.array([triple for triple, _ in listed], np.int32).reshape(-1, 3),
            offsets_of(np.array([len(pairs) for _, pairs in listed], np.int64)),
            np.array([pair for _, pairs in listed for pair in pairs], np.int32).reshape(-1, 2),
        )

    def __len__(self) -> int:
        return len(self.triples)

    @property
    def counts(self) -> Ids:
        return np.diff(self.offsets)

    @property
    def owners(self) -> Ids:
        """For each qualifier, the fact that it belongs to."""
        return np.repeat(np.arange(len(self)), self.counts)

    def take(self, rows: Ids) -> Facts:
        counts = self.offsets[rows + 1] - self.offsets[rows]
        return Facts(self.triples[rows], offsets_of(counts), self.pairs[ranges(self.offsets[rows], counts)])

    def keep_pairs(self, kept: NDArray[np.bool_]) -> Facts:
        return Facts(self.triples, offsets_of(kept)[self.offsets], self.pairs[kept])

    def with_first(self, pairs: Ids) -> Facts:
        """Each fact with one more pair, before its others: the one that is asked for or proposed."""
        longer = np.insert(self.pairs, self.offsets[:-1], pairs, axis=0)
        return Facts(self.triples, self.offsets + np.arange(len(self) + 1), longer)

    @property
    def first_pairs(self) -> Ids:
        return self.pairs[self.offsets[:-1]]

    def __add__(self, other: Facts) -> Facts:
        return Facts(
            np.concatenate([self.triples, other.triples]),
            np.concatenate([self.offsets, other.offsets[1:] + self.offsets[-1]]),
            np.concatenate([self.pairs, other.pairs]),
        )


def offsets_of(counts: NDArray[Any]) -> Ids:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def ranges(starts: Ids, counts: Ids) -> Ids:
    """The concatenation of `range(start, start + count)` for each start and count."""
    offsets = offsets_of(counts)
    return np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])
