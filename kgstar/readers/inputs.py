"""From what a user hands over to the statements of each source."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from kgstar.errors import KgstarError
from kgstar.graph import columns, merging
from kgstar.graph.statements import Flag, Statements
from kgstar.graph.treatment import Treatment
from kgstar.readers import formats
from kgstar.readers.source import Options, Source, extension_of, opened
lazy from kgstar.readers.objects import read_object

FEW_ASSERTED = 0.25
_PROSE = re.compile(r"(readme|licen[cs]e|changelog|notice|copying)\b", re.IGNORECASE)


def with_folders_listed(given: Iterable[object]) -> tuple[list[object], list[str]]:
    """The inputs with each folder's files in its place, and the files there that are not graphs."""
    inputs: list[object] = []
    ignored: list[str] = []
    for one in given:
        if not isinstance(one, str | os.PathLike) or one == "-" or not Path(one).is_dir():
            inputs.append(one)
            continue
        listed = _files_in(Path(one))
        files = {path: extension_of(path) in formats.BY_EXTENSION and not _PROSE.match(path.name) for path in listed}
        if not any(files.values()):
            raise KgstarError(f"{one} holds no file of a format that kgstar reads.")
        inputs += [path for path, known in files.items() if known]
        ignored += [str(path) for path, known in files.items() if not known]
    return inputs, ignored


def _files_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$", "__MACOSX", "kgstar-stages", "kgstar.json", "kgstar.lock")):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _files_in(path)


def read_input(given: object, options: Options) -> tuple[Source, Path | None, Statements]:
    """Read a file, "-", a frame or a graph. The path is that of a file which can be read again."""
    if not isinstance(given, str | os.PathLike):
        source, statements = read_object(given, options)
        return source, None, _finished(statements, source)
    path = None if given == "-" else Path(given)
    if path and not path.exists():
        hint = " kgstar fetches nothing: download it first." if "://" in str(given) else ""
        raise KgstarError(f"{given}: no such file or folder.{hint}")
    with opened(path, options) as source:
        statements = formats.read(source)
    # Names such as /dev/stdin stand for other content each time.
    lasting = path and path.is_file() and not re.match("/dev/(stdin|fd/)|/proc/", str(path))
    return source, path if lasting else None, _finished(statements, source)


def _finished(statements: Statements, source: Source) -> Statements:
    if source.options.names and source.format in ("csv", "tsv"):
        return statements
    statements = _with_meaning(merging.without_repeats(statements), source)
    statements = replace(statements, prefixes=dict(sorted(statements.prefixes.items())))
    return merging.with_stable_blanks(merging.compact(statements))


def _with_meaning(statements: Statements, source: Source) -> Statements:
    """A source that asserts few of the triples that it annotates means them all as facts."""
    asserted = statements.flags & Flag.ASSERTED.value > 0
    if asserted.all():
        return statements
    annotated = ~(merging.is_plain(statements) & asserted)
    unsure = merging.select(statements, ~asserted)
    slots = Treatment(unsure)
    referred_to = columns.marked(len(statements.terms) + 1, statements.triples[:, 2], statements.pairs[:, 1])
    only_mentioned = referred_to[unsure.reifiers] & (np.diff(unsure.offsets) == 0)
    never_facts = slots.proposed | slots.deprecated | (slots.no_value | slots.quoting)[: slots.size]
    annotated[~asserted] = ~(only_mentioned | never_facts)
    if not (annotated & ~asserted).any():
        return statements
    source.quoted = source.options.quoted or ("facts" if asserted[annotated].mean() < FEW_ASSERTED else "claims")
    if source.quoted == "claims":
        return statements
    return replace(statements, flags=np.where(annotated & ~asserted, np.uint8(Flag.MEANT), statements.flags))
