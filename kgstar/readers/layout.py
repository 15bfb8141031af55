"""What the columns of a table hold, as its header says."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

_ROLES = (
    ("subject", "subj", "s", "head", "h", "source", "src", "from", "node1"),
    ("predicate", "pred", "p", "relation", "relationship", "rel", "r", "property", "prop", "label", "edge", "type"),
    ("object", "obj", "o", "tail", "t", "target", "dst", "to", "node2", "value"),
)
_KEY = re.compile(r"(q|qual|qualifier)?(key|k|relation|rel|r|property|prop|predicate|p)\d*|(q|qual|qualifier)\d*")
_VALUE = re.compile(r"(q|qual|qualifier)?(value|val|v|entity|e|object|o)\d*")
_SPECIAL = ("graph", "reifier", "asserted", "qualifiers")
_PROPOSALS = {"key", "value", "statement", "confidence", "model", "subjectlabel"}


@dataclass(frozen=True)
class Layout:
    roles: tuple[int, ...] = (0, 1, 2)
    width: int = 3  # cells past this are keys and values in turn
    pairs: list[int] = field(default_factory=list)  # the columns of keys, each with its value in the next
    keyed: dict[int, str] = field(default_factory=dict)  # columns of values, with their name as the key
    special: dict[str, int] = field(default_factory=dict)
    proposals: bool = False  # kgstar's own table of them


def _plain(name: str) -> str:
    return re.sub(r"(?<=[a-z])[\s_-](id|iri|uri)$|[\W_]", "", name.strip().lower())


def roles_in(row: Sequence[str]) -> tuple[int, ...] | None:
    """The columns of subject, predicate and object, if the row names them."""
    names = [_plain(cell) for cell in row]
    found = []
    for spellings in _ROLES:
        present = [name for name in spellings if name in names]
        if not present:
            return None
        found.append(names.index(present[0]))
    return tuple(found)


def is_header(row: Sequence[str]) -> bool:
    names = [_plain(cell) for cell in row[3:5]]
    return bool(roles_in(row)) or (
        names[:1] in (["key"], ["key1"], ["qualifier"]) and names[1:] in (["value"], ["value1"])
    )


def layout_of(header: Sequence[str]) -> Layout:
    names = [_plain(cell) for cell in header]
    while names and not names[-1]:
        names.pop()
    roles = roles_in(header) or (0, 1, 2)
    if _PROPOSALS.issubset(names):
        return Layout(roles, len(names), special={name: names.index(name) for name in _PROPOSALS}, proposals=True)
    layout = Layout(roles, max(len(names), 3))
    for column, name in enumerate(names):
        if column in roles or column - 1 in layout.pairs:
            continue
        if name in _SPECIAL:
            layout.special[name] = column
        elif _KEY.fullmatch(name) and _VALUE.fullmatch("".join(names[column + 1 : column + 2])):
            layout.pairs.append(column)
        elif column > min(roles) or name not in ("", "unnamed0"):  # a frame's index, saved with it, is not data
            layout.keyed[column] = header[column]
    return layout
