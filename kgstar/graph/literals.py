"""What is learnt from a date, a number or a boolean."""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from kgstar.graph.facts import Ids
from kgstar.graph.terms import XSD, string, typed

RANGE = "^^<urn:kgstar:range>"
MOST_RANGES = 8
MOST_LEVELS = 16
YEARS = range(1000, 2101)

_INTEGERS = "integer|int|long|short|byte|(?:nonNegative|positive|nonPositive|negative)Integer|unsigned[A-Z][a-z]+"
_TYPED = re.compile(
    rf'" *([^"]{{1,400}}?) *"\^\^<{XSD}'
    rf"(?:(?P<date>date|dateTime|dateTimeStamp|gYear|gYearMonth)|(?P<integer>{_INTEGERS})"
    rf"|(?P<number>decimal|double|float)|(?P<boolean>boolean))>"
)
_YEAR = re.compile(r"[+-]?[0-9]{1,12}(?=$|[-+Z])")
_UNTYPED_DATE = r'"([0-9]{4})-[01][0-9]-[0-3][0-9](?:[T ][0-9:.+Z-]+)?"$'
MEASURED = rf'^(?:"[^"]*"\^\^<{XSD}|{_UNTYPED_DATE})'  # every term that `value_of` can read, and some more


class Value(NamedTuple):
    kind: str  # "date", "integer", "number" or "boolean"
    number: float  # of a date, its year


class Scale(msgspec.Struct, frozen=True, omit_defaults=True):
    """How the dates and numbers under one predicate or key are learnt."""

    integers: Literal["ranges", "levels", "years"] = "ranges"
    years_are_integers: bool = False  # the graph mostly writes them so, and so they are proposed so
    edges: tuple[float, ...] = ()


def value_of(term: str) -> Value | None:
    """None for text, and for a literal that does not fit its datatype."""
    found = _TYPED.fullmatch(term)
    if not found:
        return Value("date", int(date[1])) if (date := re.match(_UNTYPED_DATE, term)) else None
    text, kind = found[1], found.lastgroup or ""
    if kind == "date":
        return Value(kind, int(year[0])) if (year := _YEAR.match(text)) else None
    if kind == "boolean":
        return Value(kind, text in ("true", "1")) if text in ("true", "1", "false", "0") else None
    try:
        number = float(text)
    except ValueError:
        return None
    return Value(kind, number) if math.isfinite(number) and (kind == "number" or number.is_integer()) else None


def scale_of(values: Sequence[Value], uses: Ids) -> Scale:
    """The scale for the distinct values under one relation, each used so many times."""
    kinds = np.array([value.kind for value in values])
    numbers = np.array([value.number for value in values], np.float64)
    integer, dates = kinds == "integer", uses[kinds == "date"].sum()
    numeric = integer | (kinds == "number")
    total = uses[numeric].sum()
    if not total:
        return Scale()
    years = uses[integer & (numbers >= YEARS.start) & (numbers < YEARS.stop)].sum()
    if years + dates >= 0.8 * (total + dates):
        return Scale("years", bool(years > dates))
    if (integer == numeric).all() and integer.sum() <= min(MOST_LEVELS, total / 3) and abs(numbers).max() <= 100:
        return Scale("levels")
    count = min(MOST_RANGES, math.isqrt(total))
    edges = np.quantile(numbers[numeric], np.arange(1, count) / count, method="inverted_cdf", weights=uses[numeric])
    # An edge at the greatest value would leave the range above it empty.
    return Scale(edges=tuple(np.unique(edges[edges < numbers[numeric].max()]).tolist()))


def learnt_as(value: Value, relation: str, scale: Scale) -> str:
    """The term that stands for this value, and for all that are like it."""
    whole = int(value.number)
    if value.kind == "boolean":
        return typed("true" if whole else "false", "boolean")
    if value.kind == "date" or (scale.integers == "years" and whole == value.number):
        if scale.years_are_integers:
            return typed(str(whole), "integer")
        return typed(f"{whole:0{5 if whole < 0 else 4}d}", "gYear")
    if scale.integers == "levels" and whole == value.number:
        return typed(str(whole), "integer")
    return range_of(relation, scale, bisect_left(scale.edges, value.number))


def range_of(relation: str, scale: Scale, place: int) -> str:
    low, high = (-math.inf, *scale.edges, math.inf)[place : place + 2]
    return string(f"({low:.17g}, {high:.17g}] of {relation}") + RANGE
