"""Whole-column operations on ids and terms.

Arrays cross between NumPy and Arrow as buffers, because Arrow's own conversions import pandas, which takes longer
than reading most files.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgstar.graph.facts import Ids, offsets_of, ranges

Mask = NDArray[np.bool_]
Texts = pa.LargeStringArray


def to_arrow(numbers: NDArray[Any]) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, buffer])


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """A read-only view of numbers or booleans without nulls."""
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8())).view(np.bool_)
    dtype = np.dtype(str(array.type))
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def texts_over(data: bytes, offsets: Ids) -> Texts:
    buffers = [None, pa.py_buffer(offsets.astype(np.int64)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def lines_of(text: bytes) -> Texts:
    return pc.split_pattern(texts_over(text, np.array([0, len(text)])), "\n").flatten()


def texts(terms: Sequence[str]) -> Texts:
    """Terms as a column. N-Triples syntax keeps line breaks out of them."""
    return lines_of("\n".join(terms).encode())[: len(terms)]


def take(column: Texts, ids: Ids) -> Texts:
    return column.take(to_arrow(ids))


def where(column: Texts, mask: Mask) -> Texts:
    return take(column, np.flatnonzero(mask))


def lengths(column: Texts) -> Ids:
    return to_numpy(pc.binary_length(column))


def matching(column: Texts, pattern: str) -> Mask:
    return to_numpy(pc.match_substring_regex(column, pattern))


def starting(column: Texts, start: str) -> Mask:
    return to_numpy(pc.starts_with(column, start))


def among(column: Texts, wanted: Sequence[str]) -> Mask:
    return to_numpy(pc.is_in(column, texts(wanted)))


def marked(size: int, *ids: Ids) -> Mask:
    """A mask of the ids that occur. Negative ones stand for nothing."""
    mask = np.zeros(size, np.bool_)
    for some in ids:
        mask[some[some >= 0]] = True
    return mask


def renumbered(ids: Ids, new_ids: Ids) -> NDArray[np.int32]:
    """`new_ids[ids]`, where -1 stays -1."""
    return np.append(new_ids, -1).astype(np.int32)[ids]


def intern(*columns: Texts) -> tuple[Texts, list[NDArray[np.int32]]]:
    """The distinct terms in order of first appearance, and each column as positions among them."""
    encoded = pc.dictionary_encode(pa.concat_arrays(columns))
    ids = to_numpy(encoded.indices)
    bounds = offsets_of(np.array([len(column) for column in columns]))
    return encoded.dictionary, [ids[start:stop] for start, stop in pairwise(bounds)]


def replaced(column: Texts, ids: Ids, new: Texts) -> Texts:
    order = np.arange(len(column))
    order[ids] = len(column) + np.arange(len(ids))
    return take(pa.concat_arrays([column, new]), order)


def groups_of(*columns: NDArray[Any]) -> NDArray[np.int32]:
    """Number the distinct rows in order of first appearance. Values are from -1 to 2**31."""
    packed, span = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        width = int(column.max(initial=0)) + 2
        if span * width >= 2**63:
            packed, span = numbered(packed).astype(np.int64), len(packed)
        packed *= width
        packed += column + 1
        span *= width
    return numbered(packed)


def numbered(keys: NDArray[Any]) -> NDArray[np.int32]:
    return to_numpy(pc.dictionary_encode(to_arrow(keys)).indices)


def firsts(groups: Ids) -> Ids:
    """The first row of each group, for groups numbered in order of first appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))


def any_in_group(groups: Ids, mask: Mask) -> Mask:
    """For each row, whether the mask holds for some row of its group."""
    return marked(int(groups.max(initial=0)) + 1, groups[mask])[groups]


def join(left: Ids, right: Ids) -> tuple[Ids, Ids]:
    """The positions of every two equal group numbers, ordered by the left one."""
    sizes = np.bincount(right, minlength=int(left.max(initial=0)) + 1)
    order = np.argsort(right, kind="stable")
    return np.repeat(np.arange(len(left)), sizes[left]), order[ranges(offsets_of(sizes)[left], sizes[left])]


def sets_of(offsets: Ids, pairs: Ids) -> NDArray[np.int32]:
    """Number the distinct sets of pairs, by the sum of their 64-bit SplitMix hashes."""
    mixed = (pairs[:, 0].astype(np.uint64) << 32 | pairs[:, 1].astype(np.uint64)) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ mixed >> shift) * np.uint64(factor)
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(mixed)])
    return numbered(np.diff(sums[offsets]))
