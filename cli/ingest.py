"""`kgstar ingest`."""

import json
from collections.abc import Iterator
from typing import Any

import click

from kgstar import Workspace
from kgstar.api.reading import DIALECTS, FORMATS, QUOTED

from .common import counted, printable, workspace_option


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@workspace_option
@click.option("--format", type=click.Choice(FORMATS), help="Read as this, whatever the extension.")
@click.option("--dialect", type=click.Choice(DIALECTS), help="In 1.2, the annotations of a triple never merge.")
@click.option("--quoted", type=click.Choice(QUOTED), help="What triples that are quoted but not asserted are.")
@click.option("--opaque", multiple=True, metavar="KEY", help="Under this key a statement does not imply its triple.")
@click.option("--transparent", multiple=True, metavar="KEY", help="Undo an earlier --opaque.")
@click.option("--language", multiple=True, metavar="TAG", help="Language of labels, best first.  [default: en]")
@click.option("--property", multiple=True, metavar="P", help="Wikidata: keep only statements of this property.")
@click.option("--instance-of", multiple=True, metavar="Q", help="Wikidata: keep only instances of this class.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Wikidata: stop after keeping N entities.")
@click.option("--header/--no-header", default=None, help="Whether a table has one.  [default: by its column names]")
@click.option("--skip-invalid", is_flag=True, help="Skip and count broken statements, and read the rest.")
@click.option("--name", help="Name the source, so that a later one of that name replaces it.")
@click.option("--remove", multiple=True, metavar="SOURCE", help="Remove a source: a file, or a name from `info`.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def ingest(files: tuple[str, ...], workspace: Workspace, as_json: bool, **options: Any) -> None:
    """Add statements from files, folders or stdin (-).

    Reads RDF-star, RDF 1.2, reification, Wikidata and tables, plain or compressed. A file that has changed replaces
    its earlier statements.

    \b
    Examples:
      kgstar ingest dump.ttls
      kgstar ingest latest-all.json.gz --instance-of Q5 --limit 100000
      kgstar ingest --remove dump.ttls
    """
    report = workspace.ingest(*files, **options)
    click.echo(json.dumps(report) if as_json else "\n".join(map(printable, report_lines(report))))


def report_lines(report: dict[str, Any]) -> Iterator[str]:
    for name in report["removed"]:
        yield f"Removed {name}"
    for read in report["read"]:
        yield f"{read['source']} ({read['format']}, {read['status']}): {_counts(read)}"
        if read["merged"]:
            yield f"  {counted(read['merged'], 'annotation')} merged with another of the same triple (see --dialect)"
        if read["quoted"]:
            yield f"  Triples that are only quoted are taken as {read['quoted']} (see --quoted)"
        if read["left_out"]:
            yield "  Left out: " + ", ".join(f"{count:,} {what}" for what, count in read["left_out"].items())
        if read["skipped"]:
            yield f"  Skipped {read['skipped']:,} as invalid, such as:"
            yield from (f"    {fault}" for fault in read["faults"])
    if ignored := report["ignored"]:
        yield f"Passed over {counted(len(ignored), 'file')} of no known format, such as {ignored[0]}"
    yield from summary_lines(report)


def summary_lines(report: dict[str, Any]) -> Iterator[str]:
    yield f"Workspace: {_counts(report)}"
    over = f"{counted(report['entities'], 'entity', 'entities')} and {counted(report['relations'], 'relation')}"
    yield f"Learnt from: {counted(report['learnt'], 'distinct statement')} over {over}"
    if report["unlearnt"]:
        yield "Kept, but not learnt from:"
        yield from (f"  {count:>9,}  {reason}" for reason, count in report["unlearnt"].items())
    if report["opaque"]:
        yield f"Opaque keys: {', '.join(report['opaque'])}"


def _counts(counts: dict[str, Any]) -> str:
    text = counted(counts["statements"], "statement")
    text += f", {counts['qualified']:,} of them with {counted(counts['qualifiers'], 'qualifier')}"
    besides = [counted(counts[noun + "s"], noun) for noun in ("label", "reference") if counts[noun + "s"]]
    return f"{text}; also {' and '.join(besides)}" if besides else text
