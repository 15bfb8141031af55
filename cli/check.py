"""`kgstar check`."""

from typing import Any

import click

from kgstar import Workspace

from .common import print_table, workspace_option
from .model_options import given, training_options


@click.command()
@workspace_option
@click.option("--top", type=click.IntRange(1), metavar="N", default=100, show_default=True, help="Statements to list.")
@click.option("--error-share", metavar="E", default=0.01, show_default=True, help="The share taken to be wrong.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with terms as well as labels.")
@training_options
def check(workspace: Workspace, as_json: bool, **options: Any) -> None:
    """List the given statements that are least plausible.

    \b
    Example:
      kgstar check --top 20
    """
    suspects = workspace.check(**given(options))
    if as_json:
        return click.echo(suspects.to_json(orient="records"))
    rows = suspects[["suspicion", "subject_label", "predicate_label", "object_label"]].to_numpy()
    print_table(("suspicion", "subject", "predicate", "object"), ((f"{chance:.2f}", *rest) for chance, *rest in rows))
