"""Reading one part of a Wikidata dump, here or in a helper process.

Decoding holds Python's global lock, so only processes can share it. They are started as plain commands: unlike
`multiprocessing`, that neither forks threads nor runs the caller's script again.
"""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import msgspec
import numpy as np

from kgstar.errors import KgstarError
from kgstar.graph import columns
from kgstar.graph.facts import offsets_of
from kgstar.graph.statements import Statements
from kgstar.readers.source import Options, count_lines
from kgstar.readers.wikibase_values import FILTERED
from kgstar.readers.wikidata_entities import Entities, Entity, entity_term, has_any, is_instance

_decode = msgspec.json.Decoder(Entity | list[Entity]).decode
_COLUMNS = ("triples", "offsets", "pairs", "graphs", "reifiers", "flags")


class Findings(msgspec.Struct):
    """What a part gave besides statements. Lines count from 0 within it."""

    lines: int = 0
    kept: int = 0
    faults: list[tuple[int, str]] = []
    left_out: dict[str, int] = {}
    spare_labels: list[str] = []  # of the entities that were passed over: a line of tab-separated triples each


class PartReader:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._classes = set(map(entity_term, options.instance_of))
        self._left_out = Counter[str]()
        self._entities = Entities(options, self._left_out)

    def read(self, text: bytes, by_line: bool = True, limit: int | None = None) -> tuple[Statements, Findings]:
        findings = Findings()
        for line, entity in _entities_in(text, by_line, findings):
            try:
                if entity.missing:
                    self._left_out["missing entities"] += 1
                elif self._is_wanted(entity):
                    self._entities.add(entity)
                    findings.kept += 1
                else:
                    findings.spare_labels.append("\t".join(self._entities.label(entity)) + "\n")
                    self._left_out[FILTERED] += 1
            except (ValueError, RecursionError) as error:
                findings.faults.append((line, f"{entity.id}: {error}" if entity.id else str(error)))
            if findings.kept == limit:
                break
        findings.left_out = dict(self._left_out)
        self._left_out.clear()
        return self._entities.rows.statements(), findings

    def _is_wanted(self, entity: Entity) -> bool:
        if self._classes:
            return is_instance(entity, self._classes)
        return not self._options.properties or has_any(entity, self._options.properties)


def _entities_in(text: bytes, by_line: bool, findings: Findings) -> Iterator[tuple[int, Entity]]:
    for line, document in enumerate(_lines(text) if by_line else [memoryview(text)]):
        findings.lines += 1
        try:
            found = _decode(document) if document else []
        except RecursionError:
            findings.faults.append((line, "the JSON is nested too deeply"))
        except ValueError as error:
            position = re.search(r"\(byte (\d+)\)$", str(error))
            before = bytes(document[: int(position[1]) if position else -1 if "truncated" in str(error) else 0])
            findings.faults.append((line + count_lines(before), str(error)))
        else:
            listed = found if isinstance(found, list) else [found] if found.entities is None else found.entities
            yield from ((line, entity) for entity in (listed.values() if isinstance(listed, dict) else listed))


def _lines(text: bytes) -> Iterator[memoryview]:
    """Each line without the comma and brackets of the array around it, and without copying it."""
    view, position, ending = memoryview(text), 0, b"\n" if b"\n" in text else b"\r"
    while position < len(text):
        start, stop = position, text.find(ending, position) % (len(text) + 1)
        position = stop + 1
        while start < stop and text[stop - 1] in b" \t\r,":
            stop -= 1
        while start < stop and text[start] in b" \t,":
            start += 1
        if start < stop and (opens := text[start] == ord("[")) != (text[stop - 1] == ord("]")):
            start, stop = (start + 1, stop) if opens else (start, stop - 1)
        yield view[start:stop]


class Helper:
    """A process that reads parts. Each `send` is followed by one `receive`."""

    def __init__(self, options: Options) -> None:
        # -P keeps the working folder off the path, and the caller's own path finds the same packages.
        start = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
        command, pipe = [sys.executable, "-P", "-c", start, *sys.path], subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        _widen(self._process.stdin, self._process.stdout)
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self.send(msgspec.json.encode(options))

    def send(self, text: bytes) -> None:
        try:
            _write(self._requests, text)
        except OSError as error:
            raise KgstarError(_LOST) from error

    def receive(self) -> tuple[Statements, Findings]:
        try:
            findings = msgspec.msgpack.decode(_read(self._replies), type=Findings)
            text, lengths, triples, offsets, pairs, graphs, reifiers, flags = (_read(self._replies) for _ in range(8))
        except EOFError as error:
            raise KgstarError(_LOST) from error
        statements = Statements(
            columns.texts_over(text, offsets_of(np.frombuffer(lengths, np.int64))),
            np.frombuffer(triples, np.int32).reshape(-1, 3),
            np.frombuffer(offsets, np.int64),
            np.frombuffer(pairs, np.int32).reshape(-1, 2),
            np.frombuffer(graphs, np.int32),
            np.frombuffer(reifiers, np.int32),
            np.frombuffer(flags, np.uint8),
            {},
        )
        return statements, findings

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


_LOST = "A process that was reading the dump has ended, perhaps for lack of memory."


def serve() -> None:
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    reader = PartReader(msgspec.json.decode(_read(requests), type=Options))
    while True:  # until it is killed, or its input ends with its parent
        statements, findings = reader.read(_read(requests))
        arrays = (columns.lengths(statements.terms), *(getattr(statements, name) for name in _COLUMNS))
        _write(replies, msgspec.msgpack.encode(findings), columns.bytes_of(statements.terms))
        _write(replies, *(array.tobytes() for array in arrays))


def _widen(*pipes: IO[bytes] | None) -> None:
    """Fewer, larger writes, where the system allows them."""
    if sys.platform == "linux":
        import fcntl

        for pipe in filter(None, pipes):
            with suppress(PermissionError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)


def _write(pipe: IO[bytes], *messages: bytes | memoryview) -> None:
    for message in messages:
        pipe.writelines([len(message).to_bytes(8), message])
    pipe.flush()


def _read(pipe: IO[bytes]) -> bytes:
    header = pipe.read(8)
    message = pipe.read(size := int.from_bytes(header))
    if len(header) + len(message) < 8 + size:
        raise EOFError
    return message
