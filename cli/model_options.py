"""The options of the verbs that train or use a model."""

import re
from collections.abc import Callable
from typing import Any

import click

type Verb = Callable[..., None]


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


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        if not (found := re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(s|m|h|min|sec)?", str(value).strip().lower())):
            self.fail(f"{value!r} is no duration such as 90s, 20m or 1.5h.", param, ctx)
        return float(found[1]) * {"s": 1, "m": 60, "h": 3600}[(found[2] or "s")[0]]


def running_options(verb: Verb) -> Verb:
    verb = click.option("--fresh", is_flag=True, help="Train anew, and do not continue an earlier graph's model.")(verb)
    budget = "Do the best that fits in this time, such as 90s, 20m or 2h."
    return training_options(click.option("--time-budget", type=Duration(), metavar="TIME", help=budget)(verb))


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def open_or(text: str) -> str | None:
    return None if text == "?" else text
