"""`kgstar info`."""

import json

import click

from kgstar import Workspace

from .common import print_table, printable, workspace_option
from .ingest import summary_lines


@click.command()
@workspace_option
@click.option("--top", type=click.IntRange(0), default=10, show_default=True, help="Predicates and keys to list.")
@click.option("--json", "as_json", is_flag=True, help="Print as JSON.")
def info(workspace: Workspace, top: int, as_json: bool) -> None:
    """Show what the workspace holds, and which stages are current.

    \b
    Example:
      kgstar info --top 20
    """
    report = workspace.info(top)
    if as_json:
        click.echo(json.dumps(report))
        return
    click.echo("\n".join(map(printable, summary_lines(report))))
    if any(report["decisions"].values()):
        click.echo("Decisions: {accepted:,} accepted, {rejected:,} rejected".format(**report["decisions"]))
    tables = {
        ("statements", "format", "source"): [
            (f"{source['statements']:,}", source["format"], source["source"]) for source in report["sources"]
        ],
        ("uses", "predicate"): [(f"{row['count']:,}", row["label"]) for row in report["predicates"]],
        ("uses", "key"): [(f"{row['count']:,}", row["label"]) for row in report["keys"]],
        ("stage", "state"): report["stages"].items(),
    }
    for header, rows in tables.items():
        if rows:
            click.echo()
            print_table(header, rows)
