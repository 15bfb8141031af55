"""The files of a source's stage and of the graph's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from kgstar.graph import columns
from kgstar.graph.encoding import Encoding
from kgstar.graph.facts import Facts, offsets_of
from kgstar.graph.literals import Scale
from kgstar.graph.names import Names
from kgstar.graph.statements import Statements

_ROLES = ("subject", "predicate", "object")
_FACTS = ("triples", "offsets", "pairs")
_ARRAYS = ("rows", "proposable_entities", "proposable_relations", "closed", "closed_keys")


class _EncodingNotes(msgspec.Struct):
    relations: list[str]
    scales: dict[str, Scale]
    unlearnt: dict[str, int]


def save_statements(statements: Statements, folder: Path) -> None:
    rows: dict[str, NDArray[Any]] = {
        **dict(zip(_ROLES, statements.triples.T, strict=True)),
        "graph": statements.graphs,
        "reifier": statements.reifiers,
        "flags": statements.flags,
        "pairs": np.diff(statements.offsets).astype(np.int32),
    }
    _write(folder / "terms.parquet", term=statements.terms)
    _write(folder / "statements.parquet", **{name: columns.to_arrow(column) for name, column in rows.items()})
    keys, values = map(columns.to_arrow, statements.pairs.T)
    _write(folder / "pairs.parquet", key=keys, value=values)
    (folder / "prefixes.json").write_bytes(msgspec.json.encode(statements.prefixes))


def load_statements(folder: Path) -> Statements:
    rows = {name: columns.to_numpy(column) for name, column in _read(folder / "statements.parquet").items()}
    pairs = _read(folder / "pairs.parquet")
    return Statements(
        _read(folder / "terms.parquet")["term"],
        np.stack([rows[role] for role in _ROLES], axis=1),
        offsets_of(rows["pairs"]).astype(np.int64),
        np.stack([columns.to_numpy(pairs["key"]), columns.to_numpy(pairs["value"])], axis=1),
        rows["graph"].copy(),
        rows["reifier"].copy(),
        rows["flags"].copy(),
        msgspec.json.decode((folder / "prefixes.json").read_bytes(), type=dict[str, str]),
    )


def save_encoding(encoding: Encoding, folder: Path) -> None:
    arrays = {name: getattr(encoding, name) for name in _ARRAYS}
    for name in ("facts", "settled"):
        arrays |= {f"{name}.{part}": getattr(getattr(encoding, name), part) for part in _FACTS}
    data = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    (folder / "encoding.safetensors").write_bytes(data)
    _write(folder / "entities.parquet", term=columns.texts(encoding.entities))
    notes = _EncodingNotes(encoding.relations, encoding.scales, encoding.unlearnt)
    (folder / "encoding.json").write_bytes(msgspec.json.encode(notes))


def load_encoding(folder: Path) -> Encoding:
    try:
        arrays: dict[str, Any] = load((folder / "encoding.safetensors").read_bytes())
    except SafetensorError as error:
        raise ValueError(f"encoding.safetensors: {error}") from error
    notes = msgspec.json.decode((folder / "encoding.json").read_bytes(), type=_EncodingNotes)
    encoding = Encoding(
        facts=Facts(*(arrays[f"facts.{part}"] for part in _FACTS)),
        settled=Facts(*(arrays[f"settled.{part}"] for part in _FACTS)),
        entities=_read(folder / "entities.parquet")["term"].to_pylist(),
        **{name: arrays[name] for name in _ARRAYS},
        **msgspec.structs.asdict(notes),
    )
    _check_ids(encoding)
    return encoding


def _check_ids(encoding: Encoding) -> None:
    """Kernels do not check their indices, and a workspace may be someone else's."""
    entities, relations = len(encoding.entities), len(encoding.relations)
    sound = encoding.proposable_entities.shape == (entities,)
    for facts in (encoding.facts, encoding.settled):
        for ids, bounds in ((facts.triples, [entities, relations, entities]), (facts.pairs, [relations, entities])):
            sound = sound and ids.shape[1:] == (len(bounds),) and bool(((ids >= 0) & (ids < bounds)).all())
        rising = np.diff(facts.offsets, prepend=0).min(initial=0) >= 0
        sound = sound and rising and facts.offsets.shape == (len(facts) + 1,) and facts.offsets[-1] == len(facts.pairs)
    if not sound:
        raise ValueError("encoding.safetensors has ids that are out of range")


def save_languages(languages: Sequence[str], folder: Path) -> None:
    (folder / "languages.json").write_bytes(msgspec.json.encode(languages))


def load_names(folder: Path) -> Names:
    return Names(load_statements(folder), msgspec.json.decode((folder / "languages.json").read_bytes(), type=list[str]))


def _write(path: Path, **named: pa.Array) -> None:
    table = pa.Table.from_arrays(list(named.values()), list(named))
    pq.write_table(table, path, use_dictionary=False, write_statistics=False, write_page_checksum=True)


def _read(path: Path) -> dict[str, pa.Array]:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        table = file.read()
    return {
        name: pa.concat_arrays(column.chunks or [pa.nulls(0, column.type)])
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
