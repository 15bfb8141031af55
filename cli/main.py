"""The command group, and the one place where errors become messages."""

import gc
import importlib
import logging
import os
from typing import Any

import click

from kgstar.errors import KgstarError

from .common import printable

VERBS = (
    "ingest",
    "info",
    "complete",
    "train",
    "predict",
    "explain",
    "check",
    "review",
    "serve",
    "query",
    "export",
    "evaluate",
    "rules",
)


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
        except MemoryError as error:
            raise click.ClickException("Memory ran out. The workspace is as it was after the last step.") from error


class Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo("\n".join(map(printable, record.getMessage().split("\n"))), err=True)


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kgstar")
@click.pass_context
def main(context: click.Context) -> None:
    """Find what an RDF-star knowledge graph lacks.

    \b
    Example:
      kgstar ingest dump.ttls
      kgstar complete --model shrinke
    """
    # OpenMP's threads spin while they wait. By default they spin so long that a busy machine trains 20 times slower.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # torch's large tables on huge pages, as NumPy's are
    # Torch's import makes many objects that last, and collecting among them slows the start.
    gc.set_threshold(100_000)
    log, handler = logging.getLogger("kgstar"), Stderr()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    context.call_on_close(lambda: log.removeHandler(handler))
