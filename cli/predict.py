"""`kgstar predict`."""

from typing import Any, TextIO

import click

from kgstar import Workspace

from .common import print_table, workspace_option
from .model_options import model_options, open_or


@click.command()
@workspace_option
@click.argument("triple", nargs=3, required=False, metavar="[S P O]")
@click.option("-q", "--qualifier", "qualifiers", nargs=2, multiple=True, metavar="KEY VALUE", help="May be repeated.")
@click.option(
    "--batch",
    type=click.File(encoding="utf-8-sig", errors="replace"),
    metavar="FILE",
    help="Answer questions in JSON Lines; - for stdin.",
)
@click.option("--top", type=int, metavar="N", default=10, show_default=True, help="Answers for each question.")
@model_options
def predict(
    workspace: Workspace,
    triple: tuple[str, str, str] | None,
    qualifiers: tuple[tuple[str, str], ...],
    batch: TextIO | None,
    **options: Any,
) -> None:
    """Answer a question that has ? in one position.

    \b
    Examples:
      kgstar predict ex:ada ex:studiedAt '?' -q ex:degree ex:phd
      kgstar predict ex:ada '?' ex:uzh
      kgstar predict ex:ada ex:studiedAt ex:uzh -q ex:degree '?'
      kgstar predict --batch questions.jsonl --top 50
    """
    if batch and not triple and not qualifiers:
        for line in workspace.predict_batch(batch, **options):
            click.echo(line.encode())
    elif triple and not batch:
        subject, predicate, object_ = map(open_or, triple)
        pairs = [(key, open_or(value)) for key, value in qualifiers]
        answers = workspace.predict(subject, predicate, object_, pairs, **options)
        print_table(("confidence", "answer", "term"), ((f"{share:.3f}", *rest) for share, *rest in answers.to_numpy()))
    else:
        raise click.UsageError("Give either a question as S P O, with ? in the open position, or --batch FILE.")
