"""Everything that was given, as columns over a dictionary of terms."""

from dataclasses import dataclass
from enum import IntFlag

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

NONE = -1


class Flag(IntFlag):
    ASSERTED = 1  # the source states the triple, and does not only quote it
    MEANT = 2  # only quoted, by a source that means its quotations as facts. Writers need not keep this


@dataclass(frozen=True)
class Statements:
    """Statement i is `triples[i]` with the qualifiers `pairs[offsets[i]:offsets[i + 1]]`.

    Every id is a position in `terms`, which holds each term once in N-Triples syntax. A quoted triple that is itself
    a subject, object or value is the term `<<( s p o )>>`, whichever dialect it came in.

    All statements of one triple in one graph agree on `Flag.ASSERTED`. A statement with neither pairs nor a reifier
    is a plain triple. A blank reifier is kept only if it has no pairs, reifies several triples or is referred to.

    What Wikibase adds is spelt in ordinary terms, so whatever writes triples and pairs writes it too:
    - a rank is the pair `wikibase:rank wikibase:DeprecatedRank`, and a deprecated statement is not asserted;
    - "no value" for P40 is the object or value `wdno:P40`; as an object it is not asserted, and has a rank pair;
    - "unknown value" is an IRI of its own under `/.well-known/genid/`;
    - a reference is the pair `prov:wasDerivedFrom wdref:HASH`, and plain triples `wdref:HASH pr:P248 ...`;
    - labels, descriptions and aliases are plain triples.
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
