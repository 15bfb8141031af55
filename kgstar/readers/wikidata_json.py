"""Wikidata JSON in each of its containers, streamed where it has an entity a line."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import IO

import msgspec

from kgstar.graph import columns, merging
from kgstar.graph.statements import Statements
from kgstar.readers import wikibase_values as values
from kgstar.readers.quads import check_lengths
from kgstar.readers.rows import Rows
from kgstar.readers.source import MAX_LINE_BYTES, Source, count_lines
from kgstar.readers.wikidata_entities import Entities, Entity, entity_term, has_any, is_instance

_decode = msgspec.json.Decoder(Entity | list[Entity]).decode
_FIRST_LINE_IS_WHOLE = re.compile(rb"[\s\[]*+\{[^\r\n]*\}[,\] \t]*+(?:[\r\n]|\Z)")


def read_wikidata(source: Source) -> Statements:
    options, entities, kept = source.options, Entities(source), 0
    classes = set(map(entity_term, options.instance_of))
    # Which of the entities that are passed over will turn up as values is known only at the end.
    with tempfile.TemporaryFile() as spare_labels:
        for line, entity in _entities(source):
            try:
                if entity.missing:
                    source.left_out["missing entities"] += 1
                elif (classes and not is_instance(entity, classes)) or (
                    not classes and options.properties and not has_any(entity, options.properties)
                ):
                    source.left_out[values.FILTERED] += 1
                    spare_labels.write(("\t".join(entities.label(entity)) + "\n").encode())
                else:
                    entities.add(entity)
                    kept += 1
            except (ValueError, RecursionError) as error:
                source.refuse_or_skip(line, f"{entity.id}: {error}" if entity.id else error)
            if kept == options.limit:
                break
        statements = entities.rows.statements()
        if spare_labels.tell():
            statements = merging.concatenate([statements, _labels_for(statements, spare_labels)])
    check_lengths(statements.terms, source)
    return replace(statements, prefixes=values.PREFIXES)


def _labels_for(statements: Statements, labels: IO[bytes]) -> Statements:
    named = columns.where(statements.terms, columns.matching(statements.terms, r"/[A-Z]\d+>$")).to_pylist()
    wanted = {re.sub("/prop/[a-z]+/", "/entity/", term).encode() for term in named}
    rows = Rows()
    labels.seek(0)
    for line in labels:
        if line.partition(b"\t")[0] in wanted:
            rows.add_plain(line[:-1].decode().split("\t"))
    return rows.statements()


def _entities(source: Source) -> Iterator[tuple[int, Entity]]:
    for line, text in _documents(source):
        try:
            found = _decode(text)
        except RecursionError:
            source.refuse_or_skip(line, "the JSON is nested too deeply")
        except ValueError as error:
            position = re.search(r"\(byte (\d+)\)$", str(error))
            before = bytes(text[: int(position[1]) if position else -1 if "truncated" in str(error) else 0])
            source.refuse_or_skip(line + count_lines(before), error)
        else:
            if isinstance(found, Entity):
                found = [found] if found.entities is None else found.entities
            yield from ((line, entity) for entity in (found.values() if isinstance(found, dict) else found))


def _documents(source: Source) -> Iterator[tuple[int, memoryview]]:
    blocks = source.blocks()
    first = b""
    for _, block in blocks:
        first += block
        if b"{" in block:
            break
    if _FIRST_LINE_IS_WHOLE.match(first):
        yield from _lines(chain([first], (block for _, block in blocks)))
        return
    whole = bytearray(first)
    for _, block in blocks:
        whole += block
        if len(whole) > MAX_LINE_BYTES:
            limit = f"the limit of {MAX_LINE_BYTES >> 20} MB"
            raise source.fault(None, f"JSON that spans lines is longer than {limit}. Write one entity a line.")
    if whole.strip():
        yield 1, memoryview(whole)


def _lines(blocks: Iterator[bytes]) -> Iterator[tuple[int, memoryview]]:
    """Each line without the comma and brackets of the array around it, and without copying it."""
    number = 0
    for block in blocks:
        view, position, ending = memoryview(block), 0, b"\n" if b"\n" in block else b"\r"
        while position < len(block):
            start, stop = position, block.find(ending, position) % (len(block) + 1)
            position, number = stop + 1, number + 1
            while start < stop and block[stop - 1] in b" \t\r,":
                stop -= 1
            while start < stop and block[start] in b" \t,":
                start += 1
            if start < stop and (opens := block[start] == ord("[")) != (block[stop - 1] == ord("]")):
                start, stop = (start + 1, stop) if opens else (start, stop - 1)
            if start < stop:
                yield number, view[start:stop]
