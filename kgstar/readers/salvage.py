"""Going on past broken RDF without keeping part of a statement.

A parser that resumes after an error may already have yielded a triple and some of its qualifiers. So broken sentences
are cut out before it sees them, and each leaves a mark on its subject, by which the rest of its statement is found.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyoxigraph as ox

from kgstar.graph import columns, merging
from kgstar.graph.statements import Statements
from kgstar.graph.terms import OWL, RDF
from kgstar.readers.dialect import LONG_QUOTE, OPAQUE
from kgstar.readers.quads import TOO_LONG, cause_of
from kgstar.readers.source import MAX_LINE_BYTES, Source, count_lines

type Parse = Callable[[bytes], Iterable[ox.Quad]]
type Blocks = Iterable[tuple[int, bytes]]

_MARK = "<urn:kgstar:damaged>"
_SPACE = rb"(?:\s++|#[^\r\n]*+)*+"
_DIRECTIVE = re.compile(_SPACE + rb"(?:@(?:prefix|base|version)|(?i:prefix|base|version)\s)")
_SENTENCE = re.compile(
    _SPACE + rb"(?:(?i:prefix\s+[^\s<]*|base|version)\s*(?:" + OPAQUE + rb")"
    rb"|(?:[^<\"'#\\.{}|]++|" + OPAQUE + rb"|\{\||\|\}|\.(?=[\w:%.\\\x80-\xff-])|(?!" + LONG_QUOTE + rb")[<\"'|])*+"
    rb"(?P<end>[.{}]))",
    re.DOTALL,
)
_TOKEN = re.compile(
    _SPACE + rb"(<<|>>|\{\||(?:" + OPAQUE + rb"|[^\s<>\"'{])(?:(?<=\^\^)<[^>]*>|[^\s<>{])*+)", re.DOTALL
)
_ROLES = f"^<({RDF}(subject|predicate|object)|{OWL}annotated(Source|Property|Target))>$"


def sound_lines(blocks: Blocks, parse: Parse, source: Source) -> Blocks:
    for line, block in blocks:
        if _error_in(block, parse):
            lines = enumerate(block.splitlines(keepends=True), line)
            block = b"".join(_or_mark(text, number, parse, source) for number, text in lines)
        yield line, block


def sound_sentences(blocks: Blocks, parse: Parse, source: Source) -> Blocks:
    sentences = _Sentences(parse, source)
    line, pending = 1, b""
    for _, block in blocks:
        pending += block
        kept, end = sentences.sound(pending, line)
        yield line, kept
        line, pending = line + count_lines(pending[:end]), pending[end:]
        if len(pending) > MAX_LINE_BYTES:
            raise source.fault(line, TOO_LONG)
    yield line, sentences.last(pending, line)


class _Sentences:
    """Parses each sentence of Turtle or TriG apart, under the directives and within the graph that it stands in."""

    def __init__(self, parse: Parse, source: Source) -> None:
        self._parse = parse
        self._source = source
        self._directives: dict[bytes, None] = {}
        self._graph = b""

    def sound(self, text: bytes, line: int) -> tuple[bytes, int]:
        found, end = [], 0
        while sentence := _SENTENCE.match(text, end):
            found.append(sentence)
            end = sentence.end()
        kept = []
        for start in range(0, len(found), 64):
            some = found[start : start + 64]
            run = text[some[0].start() : some[-1].end()]
            ordinary = all(one["end"] == b"." and not _DIRECTIVE.match(one[0]) for one in some)
            if ordinary and not _error_in(run, self._in_context):
                kept.append(run)
                line += count_lines(run)
                continue
            for one in some:
                kept.append(self._one(one[0], one["end"], line))
                line += one[0].count(b"\n")
        return b"".join(kept), end

    def last(self, text: bytes, line: int) -> bytes:
        if re.search(LONG_QUOTE, text) and _error_in(text, self._in_context):
            raise self._source.fault(line, "a long string is never closed, so what follows it cannot be told apart")
        return _or_mark(text, line, self._in_context, self._source) + (b"\n}" if self._graph else b"")

    def _in_context(self, text: bytes) -> Iterable[ox.Quad]:
        """The context goes on the first line, so that line numbers hold."""
        return self._parse(b" ".join([*self._directives, self._graph, text, b"\n}" if self._graph else b""]))

    def _one(self, text: bytes, end: bytes | None, line: int) -> bytes:
        if end == b"}" and self._graph:
            text, self._graph = _or_mark(text[:-1], line, self._in_context, self._source) + b"}", b""
            return text
        if end == b"{" and not self._graph and self._source.format == "trig":
            if error := _error_in(text + b"}", self._in_context):
                raise self._source.fault(
                    line + (error.lineno or 1) - 1, f"a graph has no valid name: {cause_of(error)}"
                )
            self._graph = _on_one_line(text)
            return text
        kept = _or_mark(text, line, self._in_context, self._source)
        if kept is text and _DIRECTIVE.match(text):
            self._directives.pop(directive := _on_one_line(text), None)
            self._directives[directive] = None
        return kept


def _on_one_line(text: bytes) -> bytes:
    return b" ".join(re.sub(OPAQUE, lambda found: b"" if found[0][:1] == b"#" else found[0], text).split())


def _error_in(text: bytes, parse: Parse) -> SyntaxError | None:
    try:
        deque(parse(text), 0)
    except SyntaxError as error:
        return error
    except MemoryError:
        return SyntaxError(TOO_LONG)
    return None


def _or_mark(text: bytes, line: int, parse: Parse, source: Source) -> bytes:
    """The text if it parses, and otherwise a mark that takes up as many lines."""
    error = _error_in(text, parse)
    if not error:
        return text
    source.refuse_or_skip(line + min((error.lineno or 1) - 1, count_lines(text)), cause_of(error))
    marks = (b" %s %s %s . " % (subject, _MARK.encode(), _MARK.encode()) for subject in _subjects(text))
    return next((mark for mark in marks if not _error_in(mark, parse)), b"") + b"\n" * count_lines(text)


def _subjects(text: bytes) -> Iterator[bytes]:
    """What a broken sentence was about, as far as that can be seen."""
    tokens = _TOKEN.findall(text[:4096])
    if tokens[3:4] == [b"{|"]:
        yield b" ".join([b"<<", *tokens[:3], b">>"])
    depth = 0
    for number, token in enumerate(tokens):
        depth += (token == b"<<") - (token == b">>")
        if depth == 0:
            yield b" ".join(tokens[: number + 1])
            return


def without_damaged(statements: Statements) -> Statements:
    is_mark = columns.among(statements.terms, [_MARK])
    statements = merging.without_repeats(statements)
    marked = merging.having_key(statements, is_mark)
    # Which of a triple's nameless statements the broken part belonged to is not known.
    nameless = statements.reifiers < 0
    marked |= nameless & columns.any_in_group(columns.groups_of(*statements.triples.T), marked & nameless)
    subjects, predicates, _ = statements.triples.T
    is_node = columns.starting(statements.terms, "_:")
    is_node = is_node | columns.marked(len(is_node), subjects[columns.matching(statements.terms, _ROLES)[predicates]])
    broken_nodes = subjects[is_mark[predicates] & is_node[subjects]]
    marked |= (
        is_mark[predicates]
        | np.isin(subjects, broken_nodes)
        | np.isin(statements.reifiers, subjects[is_mark[predicates]])
    )
    return merging.select(statements, ~marked)
