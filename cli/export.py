"""`kgstar export`."""

import click

from kgstar import Workspace
from kgstar.api.writing import INCLUDES
from kgstar.writers.formats import FORMATS, QUICKSTATEMENTS

from .common import workspace_option

CONFIDENCE = click.FloatRange(0, 1)


@click.command()
@workspace_option
@click.option("-o", "--output", metavar="FILE", required=True, help="File to write, or - for stdout.")
@click.option("--include", type=click.Choice(INCLUDES), default="all", show_default=True, help="What to write.")
@click.option(
    "--format", type=click.Choice([*FORMATS, QUICKSTATEMENTS], case_sensitive=False), help="[default: by the extension]"
)
@click.option("--min-confidence", metavar="P", type=CONFIDENCE, default=0.0, help="Leave out proposals below P.")
@click.option("--assume", metavar="P", type=CONFIDENCE, help="Assert proposals of at least P, as annotated triples.")
def export(
    workspace: Workspace, output: str, include: str, format: str | None, min_confidence: float, assume: float | None
) -> None:
    """Write the graph and its proposals to a file.

    \b
    Examples:
      kgstar export -o everything.ttls
      kgstar export -o shortlist.csv --include proposals --min-confidence 0.8
      kgstar export -o completed.ttl.gz --include graph --assume 0.9
      kgstar export -o for-rdflib.ttl --format reified
      kgstar export -o additions.ttls --include accepted
      kgstar export -o edits.txt --format quickstatements
    """
    workspace.export(output, include=include, format=format, min_confidence=min_confidence, assume=assume)
