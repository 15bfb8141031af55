"""Whole-column operations on ids and terms.

Arrays cross between NumPy and Arrow as buffers, because Arrow's own conversions import pandas, which takes longer
than reading most files.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgstar.graph.facts import Ids, offsets_of, ranges
from kgstar.graph.hashes import set_hashes

type Mask = NDArray[np.bool_]
type Texts = pa.LargeStringArray
_SHARD_SIZE = 1 << 15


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


def texts(terms: Iterable[str]) -> Texts:
    encoded = list(map(str.encode, terms))
    return texts_over(b"".join(encoded), offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded))))


def take(column: Texts, ids: Ids) -> Texts:
    return column.take(to_arrow(ids))


def where(column: Texts, mask: Mask) -> Texts:
    return take(column, np.flatnonzero(mask))


def bytes_of(column: Texts) -> memoryview:
    """All the terms end to end, without a copy."""
    if not len(column):
        return memoryview(b"")
    _, offsets, data = column.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset)
    return memoryview(data)[bounds[0] : bounds[-1]]


def lengths(column: Texts) -> Ids:
    return to_numpy(pc.binary_length(column))


def matching(column: Texts, pattern: str) -> Mask:
    return to_numpy(pc.match_substring_regex(column, pattern))


def starting(column: Texts, start: str) -> Mask:
    return to_numpy(pc.starts_with(column, start))


def ending(column: Texts, end: str) -> Mask:
    return to_numpy(pc.ends_with(column, end))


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
    spans = list(pairwise(offsets_of(np.array([len(column) for column in columns]))))
    if spans[-1][1] <= _SHARD_SIZE * 4:
        encoded = pc.dictionary_encode(pa.concat_arrays(columns))
        ids = to_numpy(encoded.indices)
        return encoded.dictionary, [ids[start:stop] for start, stop in spans]
    first = _first_appearances(columns, spans)
    is_first = first == np.arange(len(first), dtype=np.int32)
    ids = np.cumsum(is_first, dtype=np.int32)[first] - 1
    new = [where(column, is_first[start:stop]) for column, (start, stop) in zip(columns, spans, strict=True)]
    return pa.concat_arrays(new), [ids[start:stop] for start, stop in spans]


def _first_appearances(columns: Sequence[Texts], spans: list[tuple[int, int]]) -> Ids:
    """Equal terms fall into one shard. Small hash tables stay in the cache, and take a fraction of the memory."""
    count = min(16, spans[-1][1] // _SHARD_SIZE)
    shards = np.concatenate([_sampled_bytes(column) % count for column in columns], dtype=np.uint8, casting="unsafe")
    first = np.empty(len(shards), np.int32)

    def find(shard: int) -> None:
        member = shards == shard
        parts = [where(column, member[start:stop]) for column, (start, stop) in zip(columns, spans, strict=True)]
        if len(rows := np.flatnonzero(member)):
            ids = np.concatenate(
                [to_numpy(part.indices) for part in pc.dictionary_encode(pa.chunked_array(parts)).chunks]
            )
            first[rows] = rows[firsts(ids)][ids]

    with ThreadPoolExecutor(min(4, pa.cpu_count())) as pool:
        list(pool.map(find, range(count)))
    return first


def _sampled_bytes(column: Texts) -> NDArray[np.uint8]:
    """The sum of a few bytes from where IRIs and literals differ most."""
    sizes = lengths(column)
    total = sizes.astype(np.uint8)
    if (long := sizes >= 4).any():
        _, offsets, data = column.buffers()
        starts = np.frombuffer(offsets, np.int64, len(column), 8 * column.offset)
        for places in (starts + 3, starts + sizes - 2, starts + sizes - 3):
            total += np.frombuffer(data, np.uint8).take(places, mode="clip") * long
    return total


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
        packed += column
        packed += 1
        span *= width
    return numbered(packed)


def numbered(keys: NDArray[Any]) -> NDArray[np.int32]:
    """Sorting is as fast here as hashing, in a third of the memory."""
    if not len(keys):
        return np.empty(0, np.int32)
    order = np.argsort(keys)
    ordered = keys[order]
    starts = np.append(True, ordered[1:] != ordered[:-1])
    del ordered
    leaders = np.minimum.reduceat(order, np.flatnonzero(starts))
    numbers = np.cumsum(marked(len(keys), leaders), dtype=np.int32)[leaders] - 1
    groups = np.empty(len(keys), np.int32)
    groups[order] = numbers[np.cumsum(starts, dtype=np.int32) - 1]
    return groups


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


def sorted_order(*columns: Ids) -> Ids:
    """A stable order by non-negative columns, the first deciding. Sorting plain numbers is far quicker than lexsort."""
    order, row_bits, digits = np.arange(len(columns[0])), len(columns[0]).bit_length(), list[tuple[Ids, int, int]]()
    room = 63 - row_bits
    for column in reversed(columns):
        bits = int(column.max(initial=0)).bit_length()
        digits += [(column, low, min(room, bits - low)) for low in range(0, bits, room)]
    while digits:  # each pass takes the least significant digits that fit beside a row's number
        packed, used = np.arange(len(order)), 0
        while digits and used + digits[0][2] <= room:
            column, low, bits = digits.pop(0)
            packed |= (column[order].astype(np.int64) >> low & (1 << bits) - 1) << row_bits + used
            used += bits
        packed.sort()
        order = order[packed & (1 << row_bits) - 1]
    return order


def best_of_groups(groups: Ids, worth: NDArray[Any], most: Ids | int) -> Ids:
    """The rows that are among the `most` worthy of their group, best first within it."""
    order = np.lexsort((-worth, groups))
    places = np.arange(len(order)) - offsets_of(np.bincount(groups))[groups[order]]
    return order[places < np.broadcast_to(most, len(order))[order]]


def sets_of(offsets: Ids, pairs: Ids) -> NDArray[np.int32]:
    """Number the distinct sets of pairs."""
    return numbered(set_hashes(offsets, pairs))
