"""`kgstar explain`."""

from typing import Any

import click

from kgstar import Workspace

from .common import print_table, workspace_option
from .model_options import model_options


@click.command()
@workspace_option
@click.argument("triple", nargs=3, metavar="S P O")
@click.option("-q", "--qualifier", nargs=2, multiple=True, metavar="KEY VALUE", help="Explain this qualifier instead.")
@model_options
def explain(
    workspace: Workspace, triple: tuple[str, str, str], qualifier: tuple[tuple[str, str], ...], **options: Any
) -> None:
    """Say why a statement or a qualifier is proposed.

    A reason's effect is how far the log odds would fall without that kind of evidence.

    \b
    Examples:
      kgstar explain ex:ada ex:studiedAt ex:uzh
      kgstar explain ex:ada ex:studiedAt ex:uzh -q ex:degree ex:phd
    """
    reasons = workspace.explain(*triple, qualifier, **options)
    click.echo(f"Confidence {reasons['confidence'].iloc[0]:.2f}")
    print_table(
        ("effect", "reason"), ((f"{effect:+.2f}", text) for effect, text in reasons[["effect", "text"]].to_numpy())
    )
