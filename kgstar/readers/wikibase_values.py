"""Wikibase's values, spelt as its own RDF spells them, so that JSON and RDF agree."""

import hashlib
import re
from functools import lru_cache
from urllib.parse import quote

import pyoxigraph as ox

from kgstar.graph.terms import PROV, RDFS, SKOS, WIKIBASE, WIKIDATA, XSD, mended_iri, string

PREFIXES = {
    "wd": WIKIDATA + "entity/",
    "wds": WIKIDATA + "entity/statement/",
    "wdt": WIKIDATA + "prop/direct/",
    "pq": WIKIDATA + "prop/qualifier/",
    "pr": WIKIDATA + "prop/reference/",
    "wdno": WIKIDATA + "prop/novalue/",
    "wdref": WIKIDATA + "reference/",
    "wikibase": WIKIBASE,
    "prov": PROV,
    "rdfs": RDFS,
    "skos": SKOS,
    "schema": "http://schema.org/",
    "xsd": XSD,
}
OTHER_LANGUAGES = "labels and descriptions in other languages"
FILTERED = "entities outside the filters"
NORMAL = f"<{WIKIBASE}NormalRank>"

_YEAR, _MONTH, _DAY = 9, 10, 11  # precisions
_TIME = re.compile(r"([+-]?\d{1,16})-(\d\d)-(\d\d)(T\d\d:\d\d:\d\dZ)", re.ASCII)
_JULIAN, _EARTH = "/Q1985786", "/Q2"
_COMMONS = "http://commons.wikimedia.org/"
_SAFE_IN_URL = str.maketrans({chr(code): quote(chr(code), safe="") for code in range(128)})


def wanted_languages(languages: tuple[str, ...]) -> list[str]:
    """Wikidata keeps a name that is the same in many languages once, under `mul`."""
    return list(dict.fromkeys([*languages, "mul"]))


@lru_cache(1024)
def language_tag(code: str) -> str:
    """A few of Wikimedia's language codes are not well-formed tags."""
    try:
        return ox.Literal("", language={"zh-classical": "lzh"}.get(code, code)).language or "und"
    except ValueError:
        return "-".join(["x", *(re.findall("[a-z0-9]{1,8}", code.lower()) or ["unknown"])])


def unknown_value(site: str, node: str, relation: str, number: int) -> str:
    digest = hashlib.md5(f"{node} {relation} {number}".encode(), usedforsecurity=False).hexdigest()
    return f"<{site}.well-known/genid/{digest}>"


def link(text: str, datatype: str) -> str:
    if datatype == "url":
        return mended_iri(text)
    if datatype == "commonsMedia":
        name = text.translate(_SAFE_IN_URL) if text.isascii() else quote(text, safe="")
        return f"<{_COMMONS}wiki/Special:FilePath/{name}>"
    return f"<{_COMMONS}data/main/{quote(text.replace(' ', '_'), safe=';@$!*(),/:')}>"


def point(longitude: float, latitude: float, globe: str | None) -> str:
    text = f"Point({repr(longitude).removesuffix('.0')} {repr(latitude).removesuffix('.0')})"
    elsewhere = f"<{globe}> " if globe and not globe.endswith(_EARTH) else ""
    return string(elsewhere + text) + "^^<http://www.opengis.net/ont/geosparql#wktLiteral>"


@lru_cache(1 << 14)
def moment(time: str, precision: float | None, calendar: str) -> str:
    found = _TIME.fullmatch(time)
    if not found:
        raise ValueError(f"{time!r} is not a time")
    precision = _DAY if precision is None else precision
    year = int(found[1])
    month = min(max(int(found[2]), 1), 12) if precision >= _MONTH else 1
    day = max(int(found[3]), 1) if precision >= _DAY else 1
    if year < 0 and precision >= _YEAR:
        year += 1  # XML Schema has a year 0
    if precision >= _DAY and calendar.endswith(_JULIAN):
        year, month, day = _gregorian(year, month, day)
    leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    day = min(day, 28 + leap if month == 2 else 30 if month in (4, 6, 9, 11) else 31)
    return f'"{year:0{5 if year < 0 else 4}d}-{month:02d}-{day:02d}{found[4]}"^^<{XSD}dateTime>'


def _gregorian(year: int, month: int, day: int) -> tuple[int, int, int]:
    """By counting days from 1 March of year 0, so that leap days come last."""
    year, month = divmod(year * 12 + month - 3, 12)
    days = year * 1461 // 4 + (153 * month + 2) // 5 + day - 3
    centuries, days = divmod(4 * days + 3, 146097)
    years, days = divmod(days // 4 * 4 + 3, 1461)
    month, days = divmod(5 * (days // 4) + 2, 153)
    year, month = divmod((centuries * 100 + years) * 12 + month + 2, 12)
    return year, month + 1, days // 5 + 1
