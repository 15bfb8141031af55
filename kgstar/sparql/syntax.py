"""A query as a tree of tokens and brackets, which can be edited and written out with its lines intact."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kgstar.errors import KgstarError

MAX_DEPTH = 64
MAX_LENGTH = 10_000_000

_LETTER = r"\w\u00b7\u00c0-\u167f\u1681-\u1fff\u200c\u200d\u203f\u2040\u2070-\U000effff"
_LOCAL = rf"(?:[{_LETTER}:%-]|\\.)"
_TOKEN = re.compile(
    rf"""(?P<gap>(?:\s|\#[^\r\n]*)*+)(?:
      (?P<open><<\(|<<|\{{\||[({{\[])
    | (?P<close>\)>>|>>|\|\}}|[)}}\]])
    | (?P<iri><(?:[^<>"{{}}|^`\\\x00-\x20]|\\[uU])*+>)
    | (?P<literal>(?:"{{3}}(?:[^"\\]|\\.|"(?!""))*+"{{3}}|'{{3}}(?:[^'\\]|\\.|'(?!''))*+'{{3}}
                    |"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')(?:@[a-zA-Z0-9-]+)?
                 |\d*\.\d+(?:[eE][+-]?\d+)?|\d+(?:\.?[eE][+-]?\d+)?)
    | (?P<variable>[?$][{_LETTER}]+)
    | (?P<blank>_:(?:\.*[{_LETTER}-])+)
    | (?P<name>(?:[{_LETTER}](?:\.*[{_LETTER}-]){{0,255}}+)?:(?:{_LOCAL}(?:\.*{_LOCAL})*)?)
    | (?P<word>\w+)
    | (?P<mark>!=|<=|>=|&&|\|\||\^\^|.)
    | (?P<end>\Z))""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"<<(": ")>>", "<<": ">>", "{|": "|}", "{": "}", "(": ")", "[": "]"}


@dataclass(eq=False, slots=True)
class Node:
    """A token, or a bracket with what it holds. `kind` and `key` describe it as typed, whatever edits follow."""

    kind: str
    key: str  # the text, with keywords in upper case and `$x` as `?x`
    text: str
    gap: str  # the space and comments before it
    items: list[Node] = field(default_factory=list)
    closer: str = ""

    def walk(self) -> Iterator[Node]:
        for item in self.items:
            yield item
            if item.items:
                yield from item.walk()

    def replace(self, text: str) -> None:
        inside = str(self).removeprefix(self.gap)
        self.text, self.items, self.closer = text + "\n" * inside.count("\n"), [], ""

    def __str__(self) -> str:
        return self.gap + self.text + "".join(map(str, self.items)) + self.closer


def parse(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        raise KgstarError(f"The query is longer than the limit of {MAX_LENGTH:,} characters.")
    stack = [Node("query", "", "", "")]
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup or ""
        token = match[kind]
        if token in ("'", '"'):
            raise _error(match, "a string is not closed")
        if kind in ("close", "end"):
            expected = _CLOSERS.get(stack[-1].key, "")
            if token != expected:
                fault = f"`{stack[-1].key}` is not closed by `{expected}`" if expected else f"`{token}` closes nothing"
                raise _error(match, fault)
            if kind == "end":
                break
            stack.pop().closer = match["gap"] + token
            continue
        key = token.upper() if kind == "word" else "?" + token[1:] if kind == "variable" else token
        node = Node(kind, key, token, match["gap"])
        stack[-1].items.append(node)
        if kind == "open":
            stack.append(node)
            if len(stack) > MAX_DEPTH:
                raise KgstarError(f"The query nests brackets deeper than the limit of {MAX_DEPTH}.")
    return stack[0]


def _error(match: re.Match[str], fault: str) -> KgstarError:
    line = match.string.count("\n", 0, match.end()) + 1
    return KgstarError(f"Syntax error in line {line} of the query: {fault}.")


def split(items: Sequence[Node], separator: str) -> list[list[Node]]:
    """The runs between separators, without the empty ones."""
    parts: list[list[Node]] = [[]]
    for item in items:
        if item.key == separator:
            parts.append([])
        else:
            parts[-1].append(item)
    return [part for part in parts if part]


def within(items: Sequence[Node]) -> list[Node]:
    return [node for item in items for node in (item, *item.walk())]


def variables(items: Sequence[Node]) -> Counter[str]:
    return Counter(node.key for node in within(items) if node.kind == "variable")


def wrap(items: Sequence[Node], before: str, after: str) -> None:
    items[0].gap += before
    items[-1].closer += after


def one_line(items: Sequence[Node]) -> str:
    """A copy of some text to repeat elsewhere, without its comments and line breaks."""
    copy = parse("".join(map(str, items)))
    for node in copy.walk():
        node.gap = " " if node.gap else ""
        node.closer = " " + _CLOSERS[node.key] if node.kind == "open" else ""
    return str(copy)
