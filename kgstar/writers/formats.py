"""The output formats, and which one a file name asks for."""

import os
from pathlib import Path

from kgstar.errors import KgstarError

FORMATS = {"turtle-star": (".ttls", ".ttl")}


def check_output(path: str | os.PathLike[str], format: str | None = None) -> str:
    """The format to write, or an error if `path` cannot be written. Cheap, so call it before long work."""
    target = Path(path)
    if not target.absolute().parent.is_dir():
        raise KgstarError(f"Cannot write {target}: its folder does not exist.")
    for name, extensions in FORMATS.items():
        if format == name or (format is None and target.suffix.lower() in extensions):
            return name
    raise KgstarError(f"Cannot tell which format to write {target} in.")
