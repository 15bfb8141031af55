"""`kgstar evaluate`."""

import json
from typing import Any

import click

from kgstar import Workspace

from .common import print_table, workspace_option
from .model_options import given, training_options


@click.command()
@workspace_option
@click.argument("folder", metavar="DIR")
@click.option(
    "--held-out", is_flag=True, help="Ask a random tenth of train and valid, and leave test unread. For tuning."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON: the overall figures, and every row under 'rows'.")
@training_options
def evaluate(workspace: Workspace, folder: str, as_json: bool, **options: Any) -> None:
    """Measure filtered MRR and Hits on a benchmark.

    Trains on the folder's train and valid files, ranks its test file, and leaves the workspace as it is.

    \b
    Example:
      kgstar evaluate benchmarks/jf17k --model expressive --no-evidence
    """
    metrics = workspace.evaluate(folder, **given(options))
    if as_json:
        overall = metrics[metrics["questions"] == "all"].to_dict("records")[-1]
        return click.echo(json.dumps(overall | {"rows": metrics.to_dict("records")}))
    print_table(list(metrics.columns), metrics.to_numpy())
