"""The command group, and the one place where errors become messages."""

import importlib
from typing import Any

import click

from kgstar.errors import KgstarError

VERBS = ("ingest", "info", "complete", "train", "predict", "query", "export", "evaluate", "rules")


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in VERBS:
            return None
        command: click.Command = getattr(importlib.import_module(f"{__package__}.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone
        except (KgstarError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kgstar")
def main() -> None:
    """Find what an RDF-star knowledge graph lacks.

    \b
    Example:
      kgstar ingest dump.ttls
      kgstar complete --model shrinke
    """
