"""`kgstar review`."""

import sys
from typing import Any

import click
lazy import pandas as pd

from kgstar import Workspace
from kgstar.api.completing import TERMS
from kgstar.review.ledger import ACCEPTED, PENDING, REJECTED, VERDICTS

from .common import counted, print_table, printable, workspace_option
from .export import CONFIDENCE

reviewer_option = click.option(
    "--reviewer", metavar="NAME", envvar="KGSTAR_REVIEWER", help="Who decides, for the provenance.  [default: nobody]"
)


@click.command()
@workspace_option
@click.option("--accept", nargs=3, metavar="S P O", help="Accept this statement.")
@click.option("--reject", nargs=3, metavar="S P O", help="Reject this statement.")
@click.option("-q", "--qualifier", nargs=2, multiple=True, metavar="KEY VALUE", help="Decide on this qualifier of it.")
@click.option("--sheet", metavar="FILE", help="Write a CSV with a decision column to fill in; - for stdout.")
@click.option("--from", "table", metavar="FILE", help="Record the decisions in such a CSV; - for stdin.")
@click.option("--undo", is_flag=True, help="Take back the last decision, or all of the last CSV.")
@click.option("--list", "listed", is_flag=True, help="Print the proposals, and decide nothing.")
@click.option("--verdict", type=click.Choice([*VERDICTS, "all"]), help="For --list and --sheet.  [default: pending]")
@click.option("--search", metavar="WORDS", default="", help="Only proposals with these words in their labels or names.")
@click.option("--predicate", metavar="TERM", help="Only proposals with this predicate or key.")
@click.option("--entity", metavar="TERM", help="Only proposals about this entity.")
@click.option("--kind", type=click.Choice(["statements", "qualifiers"]), help="Only proposals of this kind.")
@click.option("--min-confidence", metavar="P", type=CONFIDENCE, default=0.0, help="Only proposals of at least P.")
@click.option("--top", type=click.IntRange(1), metavar="N", help="Only the best N.")
@reviewer_option
def review(
    workspace: Workspace,
    accept: tuple[str, str, str] | None,
    reject: tuple[str, str, str] | None,
    qualifier: tuple[tuple[str, str], ...],
    sheet: str | None,
    table: str | None,
    undo: bool,
    listed: bool,
    verdict: str | None,
    reviewer: str | None,
    **chosen: Any,
) -> None:
    """Accept or reject proposals.

    With no action, shows them one by one, best first, and waits for a key.

    \b
    Examples:
      kgstar review --min-confidence 0.8
      kgstar review --reject ex:ada ex:studiedAt ex:uzh -q ex:degree ex:phd
      kgstar review --sheet todo.csv --top 200
      kgstar review --from todo.csv
      kgstar review --list --verdict rejected
    """
    if sum(map(bool, (accept, reject, sheet, table, undo, listed))) > 1:
        raise click.UsageError("Give only one of --accept, --reject, --sheet, --from, --undo and --list.")
    if (qualifier and not (accept or reject)) or (verdict and not (sheet or listed)):
        raise click.UsageError("--qualifier goes with --accept or --reject, and --verdict with --list or --sheet.")
    if (accept or reject or table or undo) and any(chosen.values()):
        raise click.UsageError(
            "Filters choose what to show, so they do not go with --accept, --reject, --from or --undo."
        )
    if accept:
        _print(workspace.accept(*accept, qualifier, reviewer=reviewer))
    elif reject:
        _print(workspace.reject(*reject, qualifier, reviewer=reviewer))
    elif table:
        _summarise(workspace.decide(table, reviewer=reviewer)["verdict"].tolist())
    elif undo:
        _print(workspace.undo())
    elif listed:
        _print(workspace.review(verdict=verdict or PENDING, **chosen), "No proposal matches.")
    elif sheet:
        count = len(workspace.review(verdict=verdict or PENDING, sheet=sheet, **chosen))
        click.echo(
            f"Wrote {counted(count, 'proposal')}. Fill in accept or reject, then run kgstar review --from FILE.",
            err=True,
        )
    else:
        _one_by_one(workspace, reviewer, **chosen)


def _one_by_one(workspace: Workspace, reviewer: str | None, top: int | None, **chosen: Any) -> None:
    """The list is read again at each step, because a decision changes the confidences of the rest."""
    skipped: set[tuple[str, ...]] = set()
    made: list[pd.DataFrame] = []
    while len(skipped) + len(made) != top:
        best = workspace.review(top=len(skipped) + 1, **chosen).fillna("").to_dict("records")
        if not (row := next((row for row in best if _terms(row) not in skipped), None)):
            break
        click.secho(printable(f"{row['confidence']:.2f}  {_words(row)}"), bold=True)
        for reason in filter(None, row["reasons"].split(" | ")):
            click.echo(f"      {printable(reason)}")
        subject, predicate, object_, *pair = _terms(row)
        if (key := _key()) in "ar":
            decide = workspace.accept if key == "a" else workspace.reject
            changes = decide(subject, predicate, object_, [(pair[0], pair[1])] if pair[0] else [], reviewer=reviewer)
            made.append(changes)
        elif key == "s":
            skipped.add(_terms(row))
        elif key == "q":
            break
        elif made and (action := made.pop().attrs["action"]):
            workspace.undo(action)
    _summarise([verdict for changes in made for verdict in changes["verdict"]])


def _key() -> str:
    while True:
        click.echo("[a]ccept  [r]eject  [s]kip  [u]ndo  [q]uit: ", nl=False, err=True)
        key = (click.getchar() if sys.stdin.isatty() else sys.stdin.readline() or "q").strip().lower()
        key = key[0] if key in ("accept", "reject", "skip", "undo", "quit") else key
        click.echo(printable(key) + "\n", err=True)
        if key in tuple("arsuq"):
            return key


def _terms(row: dict[Any, Any]) -> tuple[str, ...]:
    return tuple(row[role] for role in TERMS)


def _words(row: dict[Any, Any]) -> str:
    subject, predicate, object_, key, value = (row[f"{role}_label"] for role in TERMS)
    return f"{subject}  {predicate}  {object_}" + (f"  + {key} {value}" if row["key"] else "")


def _print(frame: pd.DataFrame, otherwise: str = "That was already so.") -> None:
    rows = frame.astype(object).fillna("").to_dict("records")
    if not rows:
        click.echo(otherwise, err=True)
        return
    lines = ((row["verdict"], row["confidence"] and f"{row['confidence']:.2f}", _words(row)) for row in rows)
    print_table(("verdict", "confidence", "proposal"), lines)


def _summarise(verdicts: list[str]) -> None:
    withdrawn = f", withdrew {verdicts.count(PENDING):,}" if PENDING in verdicts else ""
    click.echo(f"Accepted {verdicts.count(ACCEPTED):,}, rejected {verdicts.count(REJECTED):,}{withdrawn}.")
