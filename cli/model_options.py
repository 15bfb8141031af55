"""The options of the verbs that train or use a model."""

from collections.abc import Callable
from typing import Any

import click

Verb = Callable[..., None]


def model_options(verb: Verb) -> Verb:
    verb = click.option("--device", metavar="D", help="cpu, cuda or cuda:N.  [default: the best one present]")(verb)
    return click.option("--model", metavar="M", help="shrinke, expressive or ensemble.  [default: shrinke]")(verb)


def training_options(verb: Verb) -> Verb:
    for option in (
        click.option(
            "--parts", type=int, metavar="N", help="Embeddings to train apart.  [default: by the graph's size]"
        ),
        click.option("--dimension", type=int, metavar="N", help="Of each part.  [default: by the graph's size]"),
        click.option("--epochs", type=int, metavar="N", help="Of each part.  [default: by the graph's size]"),
        click.option("--seed", type=int, metavar="N", help="The same seed gives the same result.  [default: 0]"),
        click.option(
            "--evidence/--no-evidence", default=None, help="Rank with the graph's evidence, or by the embedding alone."
        ),
        click.option("--recipe", metavar="R", help="default or paper; for expressive also base and paper-functional."),
    ):
        verb = option(verb)
    return model_options(verb)


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def open_or(text: str) -> str | None:
    return None if text == "?" else text
