"""`kgstar serve`."""

from typing import Any

import click

from kgstar import Workspace
from kgstar.api.querying import TIMEOUT
from kgstar.api.workspace import HOST, PORT

from .common import workspace_option
from .export import CONFIDENCE
from .model_options import model_options
from .review import reviewer_option


@click.command()
@workspace_option
@click.option("--host", metavar="ADDRESS", default=HOST, show_default=True, help="Any but loopback needs a token.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", default=PORT, show_default=True, help="0 for any.")
@click.option(
    "--token", envvar="KGSTAR_TOKEN", help="What clients must send.  [default: $KGSTAR_TOKEN, or a new one if needed]"
)
@click.option("--allow-host", metavar="NAME", multiple=True, help="Also answer to this host name. Needs a token.")
@click.option("--assume", metavar="P", type=CONFIDENCE, help="Let proposals of at least P match in queries.")
@click.option("--timeout", metavar="SECONDS", default=TIMEOUT, show_default=True, help="For a query, or 0 for none.")
@click.option("--open", "browse", is_flag=True, help="Open the page in a browser.")
@reviewer_option
@model_options
def serve(workspace: Workspace, browse: bool, **options: Any) -> None:
    """Start the review page, a SPARQL endpoint and a JSON API.

    \b
    Examples:
      kgstar serve --open
      kgstar serve --port 9000 --assume 0.9
      curl http://127.0.0.1:8642/sparql --data-urlencode 'query=ASK { ?s ?p ?o }'
    """

    def ready(address: str) -> None:
        click.echo(address)
        click.echo("That is the review page. The SPARQL endpoint is at /sparql. Ctrl-C stops the server.", err=True)
        if browse:
            click.launch(address)

    workspace.serve(ready=ready, **options)
