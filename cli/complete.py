"""`kgstar complete`."""

from typing import Any

import click
lazy import pandas as pd

from kgstar import Workspace, workers
from kgstar.api.completing import MIN_CONFIDENCE, MISSING_SHARE, TERMS
from kgstar.writers import FORMATS

from .common import counted, print_table, workspace_option
from .model_options import given, running_options


@click.command()
@workspace_option
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option("-o", "--output", metavar="FILE", default="predictions.ttls", show_default=True, help="- for stdout.")
@click.option("--format", type=click.Choice(list(FORMATS), case_sensitive=False), help="[default: by the extension]")
@click.option(
    "--min-confidence", metavar="P", default=MIN_CONFIDENCE, show_default=True, help="Propose nothing below P."
)
@click.option(
    "--missing-share",
    metavar="M",
    default=MISSING_SHARE,
    show_default=True,
    help="The share of true statements that the graph is taken to lack.",
)
@click.option("--subject", metavar="TERM", multiple=True, help="Search only for this subject. May be repeated.")
@click.option("--predicate", metavar="TERM", multiple=True, help="Search only under this predicate. May be repeated.")
@click.option("--top", type=int, metavar="N", help="Keep only the best N proposals.")
@click.option("--show", type=click.IntRange(0), metavar="N", default=20, show_default=True, help="Proposals to print.")
@running_options
def complete(workspace: Workspace, files: tuple[str, ...], show: int, **options: Any) -> None:
    """Propose the statements and qualifiers that the graph lacks.

    Ingests the files and trains as needed.

    \b
    Examples:
      kgstar complete dump.ttls
      kgstar complete --model ensemble --min-confidence 0.8 -o shortlist.csv
      kgstar complete --subject ex:ada --predicate ex:studiedAt
    """
    with workers():
        proposals = workspace.complete(*files, **given(options))
    _print_rehearsal(workspace.rehearsal())
    if show and len(proposals) and options["output"] != "-":
        best = proposals.head(show)[["confidence", *(f"{term}_label" for term in TERMS)]].fillna("").to_numpy()
        rows = ((f"{sure:.2f}", s, p, o, f"+ {key} {value}" if key else "") for sure, s, p, o, key, value in best)
        print_table(("confidence", "subject", "predicate", "object", "proposed qualifier"), rows)
    statements, least = int(proposals["key"].isna().sum()), options["min_confidence"]
    written = f"{counted(statements, 'statement')} and {counted(len(proposals) - statements, 'qualifier')}"
    click.echo(
        f"Wrote {written} of confidence {least} or more"
        f" to {options['output']}.\nConfidences assume that the graph lacks {100 * options['missing_share']:g}% of"
        " what is true (--missing-share).",
        err=True,
    )


def _print_rehearsal(rehearsal: pd.DataFrame) -> None:
    if rehearsal.empty:
        return
    overall = rehearsal[rehearsal["relation"].isna()].assign(relation="all")
    each = rehearsal[rehearsal["relation"].notna() & (rehearsal["threshold"] == 0.5)].nlargest(5, "proposed")
    columns = ["kind", "relation", "threshold", "proposed", "hits", "precision", "recall"]
    click.echo("In rehearsal, with a tenth of the graph hidden:", err=True)
    print_table(columns, [*overall[columns].to_numpy(), *each[columns].to_numpy()], err=True)
    click.echo(err=True)
