"""The terms that mean something to kgstar itself, as patterns over N-Triples syntax."""

from kgstar.graph.terms import PROV, RDFS, SKOS, WIKIBASE

_SCHEMA = r"https?://schema\.org/"
_DC = r"http://purl\.org/dc/(terms|elements/1\.1)/"
_OBO = r"http://www\.geneontology\.org/formats/oboInOwl#"

RANK = f"<{WIKIBASE}rank>"
DEPRECATED = f"<{WIKIBASE}DeprecatedRank>"
REFERENCE = f"<{PROV}wasDerivedFrom>"
LABEL = f"<{RDFS}label>"
ALIAS = f"<{SKOS}altLabel>"
DESCRIPTION = "<http://schema.org/description>"

# Best first.
LABELS = (
    LABEL,
    f"<{SKOS}prefLabel>",
    "<http://schema.org/name>",
    "<https://schema.org/name>",
    "<http://xmlns.com/foaf/0.1/name>",
    "<http://purl.org/dc/terms/title>",
    "<http://purl.org/dc/elements/1.1/title>",
)
FOR_DISPLAY = (
    rf"^<({RDFS}(label|comment)|{SKOS}(\w+Label|definition|\w*[nN]ote|notation)|http://xmlns\.com/foaf/0\.1/name"
    rf"|{_SCHEMA}(name|alternateName|description|identifier)|{_DC}(title|description|identifier))>$"
)
PROVENANCE = rf"^<({PROV}.*|{_DC}(source|provenance|references)|{_OBO}(hasDbXref|source)|.*/prop/reference/P\d+)>$"
SOURCE_KEY = r"(?i)[/#:](has_?)?(sources?|references?|provenance)>$"
CONFIDENCE_KEY = r"(?i)[/#:](has_?)?(conf|confidence|certainty|probability)(_?(score|level|value))?>$"

WIKIBASE_ENTITY = r"^<[^<>]*/entity/[QPLM]\d+(-[FS]\d+)?>$"
WIKIBASE_PROPERTY = r"^<[^<>]*/prop/(direct|qualifier)/P\d+>$"
REFERENCE_PROPERTY = r"^<[^<>]*/prop/reference/P\d+>$"
NO_VALUE = r"^<[^<>]*/prop/novalue/P\d+>$"
SKOLEM = r"^<[^<>]*/\.well-known/genid/"
