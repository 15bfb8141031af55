"""`kgstar rules`."""

from typing import Any

import click

from kgstar import Workspace

from .common import print_table, workspace_option
from .model_options import model_options


@click.command()
@workspace_option
@click.option(
    "--top", type=click.IntRange(1), metavar="N", default=10, show_default=True, help="Rules of each pattern."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@model_options
def rules(workspace: Workspace, top: int, as_json: bool, **options: Any) -> None:
    """Show the inference patterns that a trained model holds.

    \b
    Example:
      kgstar rules --model expressive
    """
    found = workspace.rules(**options).groupby("pattern", sort=False).head(top)
    if as_json:
        return click.echo(found.to_json(orient="records"))
    print_table(list(found.columns), found.to_numpy())
