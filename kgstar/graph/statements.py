"""Everything that was given, as columns over a dictionary of terms."""

from dataclasses import dataclass
from enum import IntFlag

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

NONE = -1


class Flag(IntFlag):
    ASSERTED = 1  # the source states the triple, and does not only quote it
    DEPRECATED = 2
    NO_VALUE = 4
    UNKNOWN_VALUE = 8


@dataclass(frozen=True)
class Statements:
    """Statement i is `triples[i]` with the qualifiers `pairs[offsets[i]:offsets[i + 1]]`.

    Every id is a position in `terms`, which holds each term once in N-Triples syntax. A quoted triple that is itself
    a subject, object or value is the term `<<( s p o )>>`, whichever dialect it came in.
    """

    terms: pa.LargeStringArray
    triples: NDArray[np.int32]  # statements x (subject, predicate, object)
    offsets: NDArray[np.int64]
    pairs: NDArray[np.int32]  # qualifiers x (key, value)
    graphs: NDArray[np.int32]  # NONE in the default graph
    reifiers: NDArray[np.int32]  # NONE unless the statement has a name, or something else refers to it
    flags: NDArray[np.uint8]
    prefixes: dict[str, str]

    def __len__(self) -> int:
        return len(self.triples)
