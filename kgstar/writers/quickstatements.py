"""Accepted Wikidata statements as QuickStatements commands, in its tab-separated syntax (version 1)."""

import re
from collections import Counter

from kgstar.graph.terms import WIKIDATA, XSD, text_of
from kgstar.review.accepted import Additions

_ENTITY = re.compile(rf"<{re.escape(WIKIDATA)}entity/([QPLM]\d+(?:-[FS]\d+)?)>")
_PROPERTY = re.compile(rf"<{re.escape(WIKIDATA)}prop/(?:direct|qualifier)/(P\d+)>")
_YEAR = re.compile(rf'"(-?\d+)"\^\^<{XSD}gYear>')
_TEXT = re.compile(r'".*"(?:@([a-z-]+))?')
_NOT_A_URL = ("<<", "<urn:", f"<{WIKIDATA}", "<http://commons.wikimedia.org/")

ELSEWHERE = "statements and qualifiers that are not Wikidata's are left out"
UNSAYABLE = "values that it cannot state exactly, such as a number without its unit, are left out"
AMBIGUOUS = "qualifiers for one of several statements of a triple, which it cannot tell apart, are left out"


class _LeftOutError(Exception):
    pass


def commands(additions: Additions) -> tuple[list[str], list[str]]:
    """The lines, and what is left out of them."""
    lines, lost = [], Counter[str]()

    def cells(*terms: str) -> list[str]:
        try:
            return [_cell(term, (len(terms) - place) % 2 == 0, place == 0) for place, term in enumerate(terms)]
        except _LeftOutError as reason:
            lost[str(reason)] += 1
            return []

    for triple, qualifiers in additions.new.items():
        if line := cells(*triple):
            if additions.found.given(triple):  # without the mark it would be merged into a deprecated one
                line[1] = "!" + line[1]
            lines.append(line + [cell for claim in qualifiers for cell in cells(*claim[3:])])
    for _, claim in additions.gains:
        if len(additions.found.given(claim.triple)) > 1:
            lost[AMBIGUOUS] += 1
        elif line := cells(*claim):
            lines.append(line)
    return ["\t".join(line) + "\n" for line in lines], [f"{reason} ({count:,})" for reason, count in lost.items()]


def _cell(term: str, is_property: bool, is_first: bool) -> str:
    if found := (_PROPERTY if is_property else _ENTITY).fullmatch(term):
        return found[1]
    if is_property or is_first:
        raise _LeftOutError(ELSEWHERE)
    if found := _YEAR.fullmatch(term):
        year = int(found[1])
        return f"{year if year > 0 else year - 1:+05d}-00-00T00:00:00Z/9"  # XML Schema has a year 0, and Wikidata none
    if term.startswith("<") and not term.startswith(_NOT_A_URL):
        return f'"{term[1:-1]}"'
    # It has no escapes, it trims text, and it may split commands at a bar.
    text = text_of(term) if (found := _TEXT.fullmatch(term)) else ""
    if found and text.isprintable() and text == text.strip() != "" and "|" not in text:
        return f'{found[1]}:"{text}"' if found[1] else f'"{text}"'
    raise _LeftOutError(UNSAYABLE)
