"""A look at Turtle on its way to the parser, which neither tells the dialect nor limits nesting."""

import re
from collections.abc import Iterable

from kgstar.graph.terms import MAX_NESTING, MAX_TERM_BYTES
from kgstar.readers.quads import TOO_LONG
from kgstar.readers.source import Source, count_lines

# What may hold any character without its being syntax: IRIs, strings, comments and escapes in names.
OPAQUE = (
    rb'<[^<>"\s]*+>|"""(?:[^"\\]++|\\.|"(?!""))*+"""'
    rb"|'''(?:[^'\\]++|\\.|'(?!''))*+'''"
    rb'|"(?!"")(?:[^"\\\r\n]++|\\.)*+"'
    rb"|'(?!'')(?:[^'\\\r\n]++|\\.)*+'"
    rb"|#[^\r\n]*+|\\."
)
LONG_QUOTE = rb"\"\"\"|'''"
_SIGN = rb"<<\(|\)>>|~|(?<![^\s.])@?(?i:version)(?=\s*[\"'])|" + LONG_QUOTE
_NEXT_SIGN = re.compile(
    rb"(?:[^<\"'#\\)~@vV]++|<<(?!\()|" + OPAQUE + rb"|(?!" + _SIGN + rb").)*+(" + _SIGN + rb"|\Z)", re.DOTALL
)
_VERSION = re.compile(rb"version\s*[\"']")


class Dialect:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._depth = 0
        self._open_string = b""
        self._is_new = False

    @property
    def name(self) -> str:
        return self._source.options.dialect or ("1.2" if self._is_new else "2021")

    def watch(self, blocks: Iterable[tuple[int, bytes]]) -> Iterable[tuple[int, bytes]]:
        for line, block in blocks:
            if self._open_string or self._depth or self._may_matter(block):
                self._scan(line - count_lines(self._open_string), self._open_string + block)
            yield line, block

    def _may_matter(self, block: bytes) -> bool:
        # Searches for one byte are by far the fastest, so they go first.
        if any(mark[-1:] in block and mark in block for mark in (b"<<(", b'"""', b"'''")):
            return True
        return not self._is_new and (b"~" in block or bool(_VERSION.search(block.lower())))

    def _scan(self, line: int, text: bytes) -> None:
        self._open_string = b""
        for found in _NEXT_SIGN.finditer(text):
            sign = found[1]
            if sign in (b'"""', b"'''"):
                self._open_string = text[found.start(1) :]
                if len(self._open_string) > MAX_TERM_BYTES:
                    raise self._source.fault(line + count_lines(text[: found.end()]), TOO_LONG)
                return
            if sign == b")>>":
                self._depth = max(0, self._depth - 1)
            elif sign:
                self._is_new = True
                self._depth += sign == b"<<("
            if self._depth > MAX_NESTING:
                cause = f"quoted triples are nested deeper than the limit of {MAX_NESTING}"
                raise self._source.fault(line + count_lines(text[: found.end()]), cause)
