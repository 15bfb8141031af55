"""The output formats, and which one a file name asks for."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kgstar.errors import KgstarError

STDOUT = "-"
LEDGER = "kgstar-decisions.sqlite"
QUICKSTATEMENTS = "quickstatements"  # not among `FORMATS`: it holds edits, and not a graph


@dataclass(frozen=True)
class Format:
    syntax: Literal["turtle", "lines", "csv", "jsonl", "parquet"]
    dialect: Literal["2021", "1.2", "reified", "table"]
    graphs: bool  # whether it holds named graphs
    extensions: tuple[str, ...] = ()


FORMATS = {
    "turtle-star": Format("turtle", "2021", False, (".ttls",)),
    "trig-star": Format("turtle", "2021", True, (".trigs",)),
    "ntriples-star": Format("lines", "2021", False, (".nt", ".nts", ".ntx")),
    "nquads-star": Format("lines", "2021", True, (".nqs", ".nqx")),
    "turtle": Format("turtle", "1.2", False, (".ttl",)),
    "trig": Format("turtle", "1.2", True, (".trig",)),
    "ntriples": Format("lines", "1.2", False),
    "nquads": Format("lines", "1.2", True, (".nq",)),
    "reified": Format("turtle", "reified", False),
    "csv": Format("csv", "table", True, (".csv",)),
    "jsonl": Format("jsonl", "table", True, (".jsonl", ".ndjson")),
    "parquet": Format("parquet", "table", True, (".parquet",)),
}
_BY_EXTENSION = {extension: format for format in FORMATS.values() for extension in format.extensions}
_OWN_FILES = ("kgstar.json", "kgstar.lock", LEDGER, f"{LEDGER}-journal")
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")


def check_output(path: str | os.PathLike[str], format: str | None = None) -> Format:
    """The format to write, or an error if `path` cannot be written. It is quick, so call it before long work."""
    target = Path(path)
    if format is not None and format not in FORMATS:
        raise KgstarError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    if os.fspath(path) == STDOUT:
        return FORMATS[format or "turtle-star"]
    check_place(target)
    name = target.name.lower()
    implied = _BY_EXTENSION.get(Path(name.removesuffix(compression_of(target))).suffix)
    if format == "reified" and implied and implied.dialect != "table":
        return Format(implied.syntax, "reified", implied.graphs)
    if chosen := FORMATS[format] if format else implied:
        return chosen
    raise KgstarError(
        f"Cannot tell the format of {target}. End its name in {', '.join(_BY_EXTENSION)}, or give --format."
    )


def is_quickstatements(path: str | os.PathLike[str], format: str | None) -> bool:
    return format == QUICKSTATEMENTS or (format is None and Path(path).suffix.lower() == ".qs")


def compression_of(path: Path) -> str:
    return path.suffix.lower() if path.suffix.lower() in _COMPRESSIONS else ""


def check_place(target: Path) -> None:
    if target.is_dir():
        raise KgstarError(f"Cannot write {target}: it is a folder.")
    if target.exists() and not target.is_file():
        return
    real = Path(os.path.realpath(target))
    for place in (target.absolute(), real):
        if place.name.lower() in _OWN_FILES or "kgstar-stages" in map(str.lower, place.parts):
            raise KgstarError(f"Cannot write {target}: that name belongs to a workspace's own files.")
    if not real.parent.is_dir():
        raise KgstarError(f"Cannot write {target}: its folder does not exist.")
    if not os.access(real.parent, os.W_OK) or (real.exists() and not os.access(real, os.W_OK)):
        raise KgstarError(f"Cannot write {target}: permission denied.")
