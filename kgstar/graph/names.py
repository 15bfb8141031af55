"""Terms as people read and type them."""

import difflib
import re
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from kgstar.errors import KgstarError
from kgstar.graph import columns, terms, vocabulary
from kgstar.graph.facts import Ids
from kgstar.graph.literals import RANGE
from kgstar.graph.statements import Statements

USUAL_PREFIXES = {
    "rdf": terms.RDF,
    "rdfs": terms.RDFS,
    "owl": terms.OWL,
    "xsd": terms.XSD,
    "wd": terms.WIKIDATA + "entity/",
    "wdt": terms.WIKIDATA + "prop/direct/",
    "pq": terms.WIKIDATA + "prop/qualifier/",
}
_PROPERTY_PATH = re.compile(r"/prop/(?:[a-z-]+/)?(?=P\d+>$)")
_SHOWN_CANDIDATES = 8
_SEARCHED = 5000  # for a spelling close to an unknown name


class Names:
    def __init__(self, statements: Statements, languages: Sequence[str] = ("en",)) -> None:
        self._statements = statements
        self._languages = [language.lower() for language in languages]
        self._prefixes = USUAL_PREFIXES | statements.prefixes
        self._longest_first = sorted(self._prefixes.items(), key=lambda prefix: -len(prefix[1]))

    def display(self, listed: Iterable[str]) -> list[str]:
        """For each term its label, else its prefixed name, else itself. A literal shows its text."""
        return [self._display(term) for term in listed]

    def short(self, term: str) -> str:
        """A prefixed name if there is one. Unlike a label, it names one term only."""
        if (name := terms.name_of(term)) is not None:
            return name
        for prefix, iri in self._longest_first:
            if term.startswith(iri, 1) and term[0] == "<":
                return f"{prefix}:{term[len(iri) + 1 : -1]}"
        return term

    def resolve(self, text: str, relation: bool = False, key: bool = False) -> str:
        """The term that a user means: an entity or literal, else a predicate (`relation`) or a `key`."""
        text = text.strip()
        places = self._places(relation, key)
        for place in places:
            if found := self._among(place, self._spellings(text, relation or key, key)):
                return found[0]
        if not (relation or key) and (literal := self._literal(text)):
            return literal
        for search in (self._labelled, self._by_local_name):
            for place in places:
                if found := search(place, text):
                    return self._only(found, text)
        if not (relation or key) and self._among(places[0], [terms.string(text)]):
            return terms.string(text)
        raise KgstarError(self._unknown(text, "key" if key else "predicate" if relation else "entity", places))

    def _display(self, term: str) -> str:
        if term.startswith('"'):
            return terms.text_of(term).rpartition(" of ")[0] if term.endswith(RANGE) else terms.text_of(term)
        if term.startswith("<<"):
            return f"<< {' '.join(self.display(terms.parts_of(term)))} >>"
        label = self._labels.get(term) or self._labels.get(_PROPERTY_PATH.sub("/entity/", term))
        return terms.text_of(label) if label else self.short(term)

    @cached_property
    def _label_rows(self) -> tuple[columns.Texts, columns.Texts]:
        """The labelled terms and their labels, best first, with aliases last."""
        statements = self._statements
        ranks = np.full(len(statements.terms), -1)
        predicates = [*vocabulary.LABELS, vocabulary.ALIAS]
        ids = np.flatnonzero(columns.among(statements.terms, predicates))
        ranks[ids] = [predicates.index(term) for term in columns.take(statements.terms, ids).to_pylist()]
        rows = statements.triples[(ranks[statements.triples[:, 1]] >= 0) & (statements.flags > 0)]
        rows = rows[columns.starting(columns.take(statements.terms, rows[:, 2]), '"')]
        labels = columns.take(statements.terms, rows[:, 2])
        endings = [*(rf'"@{re.escape(language)}(-[a-z0-9-]+)?$' for language in self._languages), '"(@mul)?$', '"@en$']
        worse = [~columns.matching(labels, ending) for ending in reversed(endings)]
        order = np.lexsort((ranks[rows[:, 1]], *worse, ranks[rows[:, 1]] == len(vocabulary.LABELS)))
        return columns.take(statements.terms, rows[order, 0]), columns.take(labels, order)

    @cached_property
    def _labels(self) -> dict[str, str]:
        labelled, labels = (column.to_pylist() for column in self._label_rows)
        return dict(zip(reversed(labelled), reversed(labels), strict=True))

    def _places(self, relation: bool, key: bool) -> list[columns.Texts]:
        """The terms to search, the likelier first."""
        return self._relations[:: -1 if key else 1] if relation or key else self._entities

    @cached_property
    def _relations(self) -> list[columns.Texts]:
        return [self._used(self._statements.triples[:, 1]), self._used(self._statements.pairs[:, 0])]

    @cached_property
    def _entities(self) -> list[columns.Texts]:
        return [self._used(*self._statements.triples.T[::2], self._statements.pairs[:, 1])]

    def _used(self, *ids: Ids) -> columns.Texts:
        return columns.where(self._statements.terms, columns.marked(len(self._statements.terms), *ids))

    def _expanded(self, text: str) -> str:
        prefix, colon, local = text.partition(":")
        return f"<{self._prefixes[prefix]}{local}>" if colon and prefix in self._prefixes else text

    def _spellings(self, text: str, relation: bool, key: bool) -> list[str]:
        spellings = [text, self._expanded(text), f"<{text}>", terms.named(text)]
        if (iri := f"<{text.strip('<>')}").startswith(terms.BLANK_IRI):
            spellings.append("_:" + iri.removeprefix(terms.BLANK_IRI))
        if relation:
            path = "/prop/qualifier/" if key else "/prop/direct/"
            spellings += [re.sub(r"/entity/(?=P\d+>$)", path, spelling) for spelling in spellings]
            spellings += [f"<{terms.RDF}type>"] if text == "a" else []
        return spellings

    def _literal(self, text: str) -> str | None:
        if not text.startswith('"'):
            return terms.bare_literal(text)
        body, mark, datatype = text.rpartition('"^^')
        try:
            return terms.canonical(body + mark + self._expanded(datatype) if mark else text)
        except ValueError:
            return None

    @staticmethod
    def _among(place: columns.Texts, wanted: Sequence[str]) -> list[str]:
        present = set(columns.where(place, columns.among(place, wanted)).to_pylist())
        return [term for term in dict.fromkeys(wanted) if term in present]

    def _labelled(self, place: columns.Texts, text: str) -> list[str]:
        """Those shown by exactly this label; failing that, those with it as any label or alias, in any case."""
        labelled, labels = self._label_rows
        bearers = columns.where(labelled, columns.matching(labels, f"(?i)^{_verbatim(terms.string(text))}")).to_pylist()
        as_properties = [
            term.replace("/entity/P", f"/prop/{path}/P") for term in bearers for path in ("direct", "qualifier")
        ]
        found = self._among(place, bearers + as_properties)
        return [term for term in found if self._display(term) == text] or found

    @staticmethod
    def _by_local_name(place: columns.Texts, text: str) -> list[str]:
        ending = f"[/#:]{_verbatim(text)}>$"
        for case in ("", "(?i)"):
            if found := columns.where(place, columns.matching(place, f"{case}^<[^<]*{ending}")).to_pylist():
                return list(found)
        return []

    def _only(self, found: list[str], text: str) -> str:
        if len(found) > 1:
            more = f" and {len(found) - _SHOWN_CANDIDATES} more" if len(found) > _SHOWN_CANDIDATES else ""
            raise KgstarError(f"{text!r} could be {self._listed(found[:_SHOWN_CANDIDATES])}{more}. Type one of these.")
        return found[0]

    def _listed(self, found: Sequence[str]) -> str:
        pairs = zip(map(self.short, found), self.display(found), strict=True)
        return terms.visible(", ".join(short if short == label else f"{short} ({label})" for short, label in pairs))

    def _unknown(self, text: str, kind: str, places: list[columns.Texts]) -> str:
        wanted = _local(text).lower()
        start = f'(?i)["/#:]{_verbatim(wanted[:3])}[^/#]*$'
        labelled, labels = self._label_rows
        near = self._among(places[0], columns.where(labelled, columns.matching(labels, start))[:_SEARCHED].to_pylist())
        similar = columns.where(places[0], columns.matching(places[0], start if len(places[0]) > _SEARCHED else ""))
        near += similar[:_SEARCHED].to_pylist()
        shown = {_local(self._display(term)).lower(): term for term in near if not term.startswith(("<<", '"'))}
        close = [shown[name] for name in difflib.get_close_matches(wanted[:200], shown)]
        return f"The graph has no {kind} {text!r}." + (f" Did you mean {self._listed(close)}?" if close else "")


def _verbatim(text: str) -> str:
    """A pattern for this text, in the syntax of Arrow's regular expressions."""
    return "".join(f"\\x{{{ord(character):x}}}" for character in text[:2000])


def _local(name: str) -> str:
    return re.split("[/#:]", name.strip("<>"))[-1]
