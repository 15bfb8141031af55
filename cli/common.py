"""The workspace option and the table that verbs share."""

import re
from collections.abc import Iterable, Sequence

import click
lazy from rich.cells import cell_len

from kgstar import Workspace

workspace_option = click.option(
    "-w",
    "--workspace",
    metavar="DIR",
    callback=lambda _context, _option, path: Workspace(path),
    help="Workspace folder.  [default: $KGSTAR_WORKSPACE, or kgstar-workspace]",
)

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """Text from a graph, with the characters that a terminal would act on spelt out."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def print_table(header: Sequence[str], rows: Iterable[Iterable[object]], err: bool = False) -> None:
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [min(60, max(map(cell_len, column))) for column in zip(*lines, strict=True)]
    padded = (
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)).rstrip()
        for line in lines
    )
    click.echo("\n".join(padded), err=err)
