"""One entity of Wikidata JSON: the parts that are read, and the statements they make."""

import hashlib
import re
from collections import Counter
from functools import lru_cache
from typing import Annotated

import msgspec
from msgspec import Raw, Struct

from kgstar.graph.terms import WIKIBASE, WIKIDATA, XSD, string
from kgstar.graph.vocabulary import ALIAS, DEPRECATED, DESCRIPTION, LABEL, RANK, REFERENCE
from kgstar.readers import wikibase_values as values
from kgstar.readers.rows import Rows
from kgstar.readers.source import Options

type Empty = tuple[()]  # PHP writes an empty object as []
_COMMONS = "https://commons.wikimedia.org/"
_LINKS = frozenset({"url", "commonsMedia", "geo-shape", "tabular-data"})
_RANKS = {"preferred": f"<{WIKIBASE}PreferredRank>", "deprecated": DEPRECATED, "normal": values.NORMAL}
_LETTERS = {"item": "Q", "property": "P", "lexeme": "L"}
_ITEM = f"<{WIKIDATA}entity/Q"
_DECIMAL = f"^^<{XSD}decimal>"
_is_id = re.compile(r"[A-Z]\d+(-[A-Z]\d+)?", re.ASCII).fullmatch


class Value(Struct, gc=False, rename="kebab"):
    """Every kind of value in one shape, which decodes in one pass where a tagged union takes two."""

    entity_type: str = ""
    numeric_id: int = 0
    id: str = ""
    amount: str = ""
    time: str = ""
    precision: float | None = None
    calendarmodel: str = ""
    text: str | None = None
    language: str = ""
    latitude: float | None = None
    longitude: float | None = None
    globe: str | None = None


class DataValue(Struct, gc=False):
    value: str | Value


class Snak(Struct, gc=False):
    datavalue: DataValue | None = None
    snaktype: str = "value"
    datatype: str | None = None


class Reference(Struct, gc=False):
    snaks: Raw
    hash: str = ""


class Statement(Struct, gc=False):
    mainsnak: Snak
    id: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9$-]*\Z")] = ""
    rank: str = "normal"
    qualifiers: dict[str, list[Snak]] | Empty = ()
    references: tuple[Reference, ...] = ()


class Text(Struct, gc=False):
    value: str


class Entity(Struct, gc=False):
    id: str = ""
    claims: dict[str, list[Statement]] | Empty = ()
    statements: dict[str, list[Statement]] | Empty = ()
    labels: dict[str, Raw] | Empty = ()
    descriptions: dict[str, Raw] | Empty = ()
    aliases: dict[str, Raw] | Empty = ()
    lemmas: dict[str, Raw] | Empty = ()
    representations: dict[str, Raw] | Empty = ()
    glosses: dict[str, Raw] | Empty = ()
    sitelinks: dict[str, Raw] | Empty = ()
    forms: tuple[Entity, ...] = ()
    senses: tuple[Entity, ...] = ()
    missing: Raw = Raw()
    entities: dict[str, Entity] | list[Entity] | None = None  # in a reply of the API


_decode_snaks = msgspec.json.Decoder(dict[str, list[Snak]] | Empty).decode
_decode_texts = msgspec.json.Decoder(Text | str | list[Text | str]).decode


def entity_term(name: str) -> str:
    if not _is_id(name := name.upper()):
        raise ValueError(f"{name!r} is not the id of a Wikibase entity" if name else "an entity has no id")
    return f"<{_COMMONS if name[0] == 'M' else WIKIDATA}entity/{name}>"


@lru_cache(1 << 15)
def _property(name: str) -> tuple[str, str, str]:
    """A property as a predicate, as a key, and in a reference."""
    if not re.fullmatch("[Pp][0-9]+", name):
        raise ValueError(f"{name!r} is not the id of a property")
    direct, key, cited = (f"<{WIKIDATA}prop/{path}/{name.upper()}>" for path in ("direct", "qualifier", "reference"))
    return direct, key, cited


def _term(snak: Snak) -> str:
    """The snak's value, or "" if it is none or unknown. The commonest kinds come first."""
    if snak.datavalue is None:
        return ""
    value = snak.datavalue.value
    if isinstance(value, str):
        return values.link(value, snak.datatype) if snak.datatype in _LINKS else string(value)
    if value.entity_type == "item" and value.numeric_id:
        return f"{_ITEM}{value.numeric_id}>"
    if value.time:
        return values.moment(value.time, value.precision, value.calendarmodel)
    if value.amount:
        return string(value.amount) + _DECIMAL
    if value.text is not None:
        return f"{string(value.text)}@{values.language_tag(value.language)}"
    if value.latitude is not None and value.longitude is not None:
        return values.point(value.longitude, value.latitude, value.globe)
    if value.id or value.entity_type in _LETTERS:
        return entity_term(value.id or f"{_LETTERS[value.entity_type]}{value.numeric_id}")
    raise ValueError("a value is of no kind that Wikibase has")


def _special(snak: Snak, node: str, relation: str, earlier: list[Snak]) -> str:
    if snak.snaktype == "novalue":
        return f"<{WIKIDATA}prop/novalue/{relation.rpartition('/')[2]}"
    if snak.snaktype != "somevalue":
        raise ValueError(f"a snak of {relation} has no datavalue")
    number = next(number for number, other in enumerate(_unknown(earlier)) if other is snak)
    return values.unknown_value(WIKIDATA, node, relation, number)


def _unknown(snaks: list[Snak]) -> list[Snak]:
    return [snak for snak in snaks if snak.snaktype == "somevalue"]


def is_instance(entity: Entity, classes: set[str]) -> bool:
    claims = (entity.claims or entity.statements or {}).get("P31", ())
    return any(claim.rank != "deprecated" and _term(claim.mainsnak) in classes for claim in claims)


def has_any(entity: Entity, properties: frozenset[str]) -> bool:
    own = not properties.isdisjoint(entity.claims or entity.statements)
    return own or any(has_any(part, properties) for part in entity.forms + entity.senses)


class Entities:
    """Adds entities to rows, each whole or not at all."""

    def __init__(self, options: Options, left_out: Counter[str]) -> None:
        self.rows = Rows()
        self._properties = options.properties
        self._left_out = left_out
        self._languages = values.wanted_languages(options.languages)
        self._references: dict[str, str] = {}

    def add(self, entity: Entity) -> None:
        size, references = len(self.rows.ends), len(self._references)
        try:
            self._add(entity)
        except ValueError, RecursionError:
            self.rows.truncate(size)
            while len(self._references) > references:
                self._references.popitem()
            raise
        self.rows.flush()

    def label(self, entity: Entity) -> list[str]:
        return self._texts(entity_term(entity.id), LABEL, entity.labels or {}, self._languages)

    def _texts(self, subject: str, predicate: str, given: dict[str, Raw], languages: list[str]) -> list[str]:
        triples: list[str] = []
        for language in languages:
            if language in given:
                found = _decode_texts(given[language])
                for text in found if isinstance(found, list) else [found]:
                    literal = string(text if isinstance(text, str) else text.value)
                    triples += (subject, predicate, f"{literal}@{values.language_tag(language)}")
        return triples

    def _add(self, entity: Entity) -> None:
        subject = entity_term(entity.id)
        left_out, plain = self._left_out, list[str]()
        self._add_claims(subject, entity.claims or entity.statements or {}, plain)
        labels = entity.labels or entity.glosses
        for predicate, given in ((LABEL, labels), (DESCRIPTION, entity.descriptions), (ALIAS, entity.aliases)):
            if given:
                plain += self._texts(subject, predicate, given, self._languages)
                left_out[values.OTHER_LANGUAGES] += len(given) - len(given.keys() & self._languages)
        if words := entity.lemmas or entity.representations:
            plain += self._texts(subject, LABEL, words, list(words))
        left_out["sitelinks"] += len(entity.sitelinks)
        self.rows.add_plain(plain)
        for part in entity.forms + entity.senses:
            self._add(part)

    def _add_claims(self, subject: str, claims: dict[str, list[Statement]], plain: list[str]) -> None:
        rows, wanted, references = self.rows, self._properties, self._references
        triples, pairs, ends, reifiers = rows.triples, rows.pairs, rows.ends, rows.reifiers
        stem = subject[: subject.rindex("/")] + "/statement/"
        for name, statements in claims.items():
            if wanted and name not in wanted:
                self._left_out["statements of other properties"] += len(statements)
                continue
            predicate = _property(name)[0]
            for statement in statements:
                node = f"{stem}{statement.id.replace('$', '-')}>" if statement.id else ""
                snak = statement.mainsnak
                value = _term(snak) or _special(snak, node or f"{subject}{len(ends)}", predicate, [snak])
                if statement.qualifiers:
                    for key_name, snaks in statement.qualifiers.items():
                        key = _property(key_name)[1]
                        for one in snaks:
                            pairs += (key, _term(one) or _special(one, node or f"{subject}{len(ends)}", key, snaks))
                if statement.rank != "normal" or snak.snaktype == "novalue":
                    if statement.rank not in _RANKS:
                        raise ValueError(f"{statement.rank!r} is not a rank")
                    pairs += (RANK, _RANKS[statement.rank])
                    if statement.rank == "deprecated" or snak.snaktype == "novalue":
                        rows.unasserted.append(len(ends))
                for reference in statement.references:
                    pairs += (REFERENCE, references.get(reference.hash) or self._cite(reference, plain))
                triples += (subject, predicate, value)
                ends.append(len(pairs))
                reifiers.append(node)

    def _cite(self, reference: Reference, plain: list[str]) -> str:
        name = reference.hash
        if not (name.isascii() and name.isalnum()):
            name = hashlib.sha1(msgspec.json.format(reference.snaks, indent=-1), usedforsecurity=False).hexdigest()
        node = self._references[name] = f"<{WIKIDATA}reference/{name}>"
        for property_name, snaks in (_decode_snaks(reference.snaks) or {}).items():
            predicate = _property(property_name)[2]
            for snak in snaks:
                plain += (node, predicate, _term(snak) or _special(snak, node, predicate, snaks))
        return node
