"""64-bit hashes of rows of ids, and of sets of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgstar.graph.facts import Ids

type Hashes = NDArray[np.uint64]
_IN_CACHE = 1 << 14


def hashed(*columns: NDArray[Any]) -> Hashes:
    """A hash of each row, by the SplitMix finaliser."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for start in range(0, len(hashes), _IN_CACHE):
        mixed = hashes[start : start + _IN_CACHE]
        for column in columns:
            mixed += column[start : start + _IN_CACHE].astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
            for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
                mixed ^= mixed >> np.uint64(shift)
                mixed *= np.uint64(factor)
    return hashes


def set_hashes(offsets: Ids, pairs: Ids) -> Hashes:
    """The sum of each set's hashes, which is the same in any order."""
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashed(*pairs.T), dtype=np.uint64)])
    return np.diff(running[offsets])


def occur_in(hashes: Hashes, others: Hashes) -> NDArray[np.bool_]:
    """`np.isin`, several times faster on millions: it sorts only values, and looks them up in order."""
    order, found = np.argsort(hashes), np.empty(len(hashes), np.bool_)
    found[order] = occur_in_sorted(hashes[order], np.sort(others))
    return found


def occur_in_sorted(values: NDArray[Any], ordered: NDArray[Any]) -> NDArray[np.bool_]:
    if not len(ordered):
        return np.zeros(len(values), np.bool_)
    return np.asarray(ordered[np.searchsorted(ordered, values) % len(ordered)] == values)
