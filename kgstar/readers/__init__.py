"""One file per input form."""

import os
from collections.abc import Iterable

from kgstar.graph.merging import concatenate, merge
from kgstar.graph.statements import Statements
from kgstar.readers.inputs import read_input, with_folders_listed
from kgstar.readers.source import Options


def read_statements(
    paths: Iterable[str | os.PathLike[str]], format: str | None = None, names: bool = False
) -> Statements:
    """The graph in these files, without a workspace.

    With `names`, a table has no header, every cell is a name, and every row is a statement, in the order given.
    """
    options = Options(format=format, names=names)
    parts = [read_input(path, options)[2] for path in with_folders_listed(paths)[0]]
    return concatenate(parts) if names else merge(parts)
