"""`kgstar train`."""

from typing import Any

import click

from kgstar import Workspace, workers

from .common import workspace_option
from .model_options import given, running_options


@click.command()
@workspace_option
@running_options
def train(workspace: Workspace, **options: Any) -> None:
    """Train a model, and make all that `predict` needs.

    \b
    Examples:
      kgstar train
      kgstar train --model expressive --no-evidence --device cpu
    """
    with workers():
        workspace.train(**given(options))
    click.echo("The model is ready. Next: kgstar predict, or kgstar complete.", err=True)
