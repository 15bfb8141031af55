"""One input being read: its text in blocks, the options it is read with, and what was noticed on the way."""

import io
import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
lazy from xopen import xopen

from kgstar.errors import KgstarError
from kgstar.graph.terms import visible

BLOCK_BYTES = 1 << 21
MAX_LINE_BYTES = 64 << 20
MAX_DEPTH = 128  # of XML and JSON-LD
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_SHOWN_FAULTS = 5


@dataclass(frozen=True)
class Options:
    format: str | None = None
    dialect: str | None = None  # "2021" or "1.2"
    quoted: str | None = None  # "facts" or "claims"
    languages: tuple[str, ...] = ("en",)
    properties: frozenset[str] = frozenset()
    instance_of: frozenset[str] = frozenset()
    limit: int | None = None
    skip_invalid: bool = False
    header: bool | None = None  # whether a table has one; None if its first rows are to tell
    names: bool = False  # every cell of a table is a name, and every row a statement

    @property
    def filters(self) -> str:
        """The options that cut out a subset, as they are typed."""
        typed = [f"--property {name}" for name in sorted(self.properties)]
        typed += [f"--instance-of {name}" for name in sorted(self.instance_of)]
        return " ".join(typed + ([f"--limit {self.limit}"] if self.limit else []))


@dataclass
class Source:
    name: str
    options: Options
    base_iri: str | None = None
    extension: str = ""
    head: bytes = b""  # the first block
    rest: Iterator[bytes] = field(default_factory=lambda: iter(()))
    format: str = ""
    unit: str = "line"  # what a fault's number counts
    merged: int = 0  # annotations that joined another of their triple
    quoted: str | None = None  # what triples that are only quoted were taken for
    skipped: int = 0
    faults: list[str] = field(default_factory=list)  # the first few that were skipped
    left_out: Counter[str] = field(default_factory=Counter)

    def fault(self, line: int | None, cause: object) -> KgstarError:
        return KgstarError(f"{self.name}{f', {self.unit} {line}' if line else ''}: {visible(str(cause)[:400])}")

    def refuse_or_skip(self, line: int | None, cause: object) -> None:
        if not self.options.skip_invalid:
            raise self.fault(line, cause)
        self.skipped += 1
        if len(self.faults) < _SHOWN_FAULTS:
            self.faults.append(str(self.fault(line, cause)))

    def chunks(self) -> Iterator[bytes]:
        return chain([self.head], self.rest)

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """The text in blocks of whole lines, each with the number of its first line."""
        line, pending = 1, list[bytes]()
        for chunk in self.chunks():
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if end:
                block = b"".join([*pending, memoryview(chunk)[:end]])
                yield line, block
                line, pending = line + count_lines(block), []
            pending.append(chunk[end:])
            if sum(map(len, pending)) > MAX_LINE_BYTES:
                raise self.fault(line, f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MB")
        if block := b"".join(pending):
            yield line, block


def count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n"))) or text.count(b"\r")


class Stream(io.RawIOBase):
    """Chunks of bytes as a file."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        unread = self._unread or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(unread))
        buffer[:size], self._unread = unread[:size], unread[size:]
        return size


class _Unnamed(Stream):
    def __init__(self, file: Any) -> None:
        self.readinto = file.readinto  # type: ignore[method-assign]


class LineFeed(Stream):
    """Hands a parser one line at a time, to know where it is when its error does not say."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self.line = 0
        super().__init__(self._lines(chunks))

    def _lines(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for self.line, text in enumerate(file_over(chunks), 1):
            yield text


def file_over(chunks: Iterable[bytes]) -> IO[bytes]:
    return io.BufferedReader(Stream(chunks), 1 << 18)


def extension_of(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()


@contextmanager
def opened(path: Path | None, options: Options) -> Iterator[Source]:
    """A file, or else standard input, unpacked and in UTF-8."""
    name = str(path) if path else "stdin"
    source = Source(name, options, Path(name).resolve().as_uri(), extension_of(Path(name)))
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb")) if path else sys.stdin.buffer
        # Without its name, the content alone decides whether it is compressed: browsers unpack files and keep the name.
        source.rest = _chunks(source, stack.enter_context(xopen(io.BufferedReader(_Unnamed(file)), "rb", threads=0)))
        source.head = next(source.rest, b"")
        yield source


def _chunks(source: Source, file: IO[bytes]) -> Iterator[bytes]:
    try:
        head = file.read(BLOCK_BYTES)
        chunks = chain([head], iter(lambda: file.read(BLOCK_BYTES), b""))
        if (encoding := json.detect_encoding(head)) == "utf-8":
            yield from chunks
        else:
            text = io.TextIOWrapper(file_over(chunks), encoding, "surrogateescape", newline="")
            yield from iter(lambda: text.read(BLOCK_BYTES).encode(errors="surrogateescape"), b"")
    except Exception as error:  # each decompressor has its own kind
        raise source.fault(None, f"the file is damaged or cut short: {error}") from error
