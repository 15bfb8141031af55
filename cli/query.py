"""`kgstar query`."""

import os
import sys
from typing import TextIO

import click

from kgstar import Workspace
from kgstar.api.querying import RESULT_FORMATS, TIMEOUT

from .common import print_table, workspace_option
from .export import CONFIDENCE


@click.command()
@workspace_option
@click.argument("sparql", required=False)
@click.option("-f", "--file", type=click.File(encoding="utf-8-sig"), help="Read the query from a file.")
@click.option(
    "--format",
    type=click.Choice(["table", *RESULT_FORMATS], case_sensitive=False),
    default="table",
    show_default=True,
    help="A table with labels, a W3C result format, or RDF for CONSTRUCT and DESCRIBE.",
)
@click.option("--assume", metavar="P", type=CONFIDENCE, help="Let proposals of at least P match as ordinary data.")
@click.option("--timeout", metavar="SECONDS", default=TIMEOUT, show_default=True, help="Time limit, or 0 for none.")
def query(
    workspace: Workspace, sparql: str | None, file: TextIO | None, format: str, assume: float | None, timeout: float
) -> None:
    """Run SPARQL-star over the graph and its proposals.

    SPARQL is a query, the name of a file that holds one, or - for stdin. The input's prefixes are declared, and kgs:.

    \b
    Examples:
      kgstar query 'SELECT * { << ?s ?p ?o >> kgs:confidence ?c } ORDER BY DESC(?c) LIMIT 10'
      kgstar query report.rq --assume 0.8 --format csv
    """
    text = _text(sparql, file)
    if format != "table":
        click.echo(workspace.query_as(format, text, assume, timeout).encode(), nl=False)
    elif isinstance(answer := workspace.query_for_display(text, assume, timeout), bool):
        click.echo(str(answer).lower())
    else:
        print_table(*answer)


def _text(sparql: str | None, file: TextIO | None) -> str:
    if (sparql and file) or (not sparql and not file and sys.stdin.isatty()):
        raise click.UsageError("Give one query: as an argument, in a file or on stdin.")
    if sparql and sparql != "-" and not (os.access(sparql, os.F_OK) or sparql.lower().endswith((".rq", ".sparql"))):
        return sparql
    try:
        with file or click.open_file(sparql or "-", encoding="utf-8-sig") as source:
            return str(source.read())
    except UnicodeDecodeError as error:
        raise click.ClickException("The query is not UTF-8 text. Save it as UTF-8.") from error
