"""Dates and numbers as spreadsheets show them."""

import datetime
import re
from contextlib import suppress

from kgstar.readers.source import Source

_YEAR_LAST = re.compile(r"\d{1,2}([./-])\d{1,2}\1\d{4}", re.ASCII)
_YEAR_FIRST = re.compile(r"(\d{4})([./-])(\d{1,2})\2(\d{1,2})", re.ASCII)
_MONTH_NAME = re.compile(r"(\d{1,2}[ -][A-Za-z]{3,9}|[A-Za-z]{3,9} \d{1,2},?)[ -]\d{4}", re.ASCII)
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_GAPS = " \xa0\u202f"
_NUMBERS = {
    point: re.compile(rf"[+-]?(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GAPS}]\d{{3}})+)([{point}]\d+)?", re.ASCII)
    for point, other in (".,", ",.")
}


class Notation:
    """Some cells, such as 01/02/2024 and 1,234, can be read only in the light of the others."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._points: set[str] = set()  # the decimal marks that are in use
        self._dates: dict[str, int] = {}  # undecided, each with its line
        self._numbers: dict[str, int] = {}

    def standard(self, text: str, line: int) -> str:
        """A date or a number in the standard spelling. Anything else, or undecided, comes back as it is."""
        if not text[-1].isdigit() or text.isdigit():
            return text
        if found := _YEAR_FIRST.fullmatch(text):
            return f"{found[1]}-{found[3]:0>2}-{found[4]:0>2}"
        if _YEAR_LAST.fullmatch(text):
            self._dates[text] = line
        elif _THOUSANDS_OR_DECIMALS.fullmatch(text):
            self._numbers[text] = line
        elif _MONTH_NAME.fullmatch(text):
            for layout in ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"):
                with suppress(ValueError):
                    return datetime.datetime.strptime(re.sub(",? |-", " ", text), layout).date().isoformat()
        else:
            for point, pattern in _NUMBERS.items():
                # Without decimals, groups of digits between dots are as likely an address or a code.
                if (found := pattern.fullmatch(text)) and (found[1] or "." not in text):
                    self._points.update(point if found[1] or "," in text else "")
                    return _plain_number(text, point)
        return text

    def decide(self) -> dict[str, str]:
        """The standard spelling of each cell that was left undecided."""
        point = "," if self._points == {","} else "."
        for text, line in self._numbers.items():
            if "," in text and len(self._points) != 1:
                either = f"{_plain_number(text, '.')} or {_plain_number(text, ',')}"
                raise self._source.fault(line, f"{text} could be {either}. Write it as one of these.")
        return {text: _plain_number(text, point) for text in self._numbers} | self._decide_dates()

    def _decide_dates(self) -> dict[str, str]:
        readings = []
        for month_first in (False, True):
            with suppress(ValueError):
                readings.append({text: _date(text, month_first) for text in self._dates})
        if readings and readings[0] == readings[-1]:
            return readings[0]
        text, line = next(iter(self._dates.items()))
        problem = "could have the day or the month first" if readings else "fit neither day first nor month first"
        raise self._source.fault(line, f"dates such as {text} {problem}. Write them as YYYY-MM-DD.")


def _plain_number(text: str, point: str) -> str:
    return re.sub(rf"[^\d+{point}-]", "", text).replace(point, ".")


def _date(text: str, month_first: bool) -> str:
    """With dots, the day is always first."""
    first, second, year = map(int, re.split("[./-]", text))
    day, month = (second, first) if month_first and "." not in text else (first, second)
    return datetime.date(year, month, day).isoformat()
