"""Wikidata JSON in each of its containers, streamed where it has an entity a line."""

import re
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain, islice
from typing import IO

import pyarrow as pa

from kgstar.graph import columns, merging
from kgstar.graph.statements import Statements
from kgstar.readers.quads import check_lengths
from kgstar.readers.rows import Rows
from kgstar.readers.source import MAX_LINE_BYTES, Source
from kgstar.readers.wikibase_values import PREFIXES
from kgstar.readers.wikidata_parts import Findings, Helper, PartReader

BLOCKS_ALONE = 12  # helper processes start up during these, and pay off only after them
MOST_HELPERS = 7
_FIRST_LINE_IS_WHOLE = re.compile(rb"[\s\[]*+\{[^\r\n]*\}[,\] \t]*+(?:[\r\n]|\Z)")


def read_wikidata(source: Source) -> Statements:
    parts, line = [Rows().statements()], 1
    # Which of the entities that are passed over will turn up as values is known only at the end.
    with tempfile.TemporaryFile() as spare_labels, closing(_parts(source)) as read:
        for part, findings in read:
            for offset, cause in findings.faults:
                source.refuse_or_skip(line + offset, cause)
            check_lengths(part.terms, source)
            source.left_out.update(findings.left_out)
            spare_labels.write("".join(findings.spare_labels).encode())
            line += findings.lines
            if len(part):
                parts.append(part)
        statements = merging.concatenate(parts)
        if spare_labels.tell():
            statements = merging.concatenate([statements, _labels_for(statements, spare_labels)])
    measures = columns.ending(statements.terms, "#decimal>") | columns.ending(statements.terms, "#dateTime>")
    count = measures[statements.triples[:, 2]].sum() + measures[statements.pairs[:, 1]].sum()
    source.left_out["units and precisions of quantities and times"] += int(count)
    return replace(statements, prefixes=PREFIXES)


def _parts(source: Source) -> Generator[tuple[Statements, Findings]]:
    reader, limit = PartReader(source.options), source.options.limit
    blocks = (block for _, block in source.blocks())
    first = b""
    while b"{" not in first and len(first) < MAX_LINE_BYTES and (block := next(blocks, b"")):
        first += block
    if not _FIRST_LINE_IS_WHOLE.match(first):
        yield reader.read(_whole(chain([first], blocks), source).rstrip(), by_line=False, limit=limit)
    elif limit is None:
        yield from _in_turns(chain([first], blocks), reader, source)
    else:
        for block in chain([first], blocks):
            part, findings = reader.read(block, limit=limit)
            yield part, findings
            if not (limit := limit - findings.kept):
                return


def _in_turns(blocks: Iterator[bytes], reader: PartReader, source: Source) -> Iterator[tuple[Statements, Findings]]:
    """Hand a block to each helper, read the next here meanwhile, and yield them all in order."""
    yield from map(reader.read, islice(blocks, BLOCKS_ALONE // 3))
    if not (ahead := list(islice(blocks, BLOCKS_ALONE - BLOCKS_ALONE // 3))):
        return
    with ExitStack() as stack:
        count = min(MOST_HELPERS, pa.cpu_count() - 1)
        helpers = [stack.enter_context(closing(Helper(source.options))) for _ in range(count)]
        yield from map(reader.read, ahead)
        for own in blocks:
            busy = []
            for helper, block in zip(helpers, blocks, strict=False):
                helper.send(block)
                busy.append(helper)
            yield reader.read(own)
            yield from (helper.receive() for helper in busy)


def _whole(blocks: Iterator[bytes], source: Source) -> bytes:
    whole = bytearray()
    for block in blocks:
        whole += block
        if len(whole) > MAX_LINE_BYTES:
            limit = f"the limit of {MAX_LINE_BYTES >> 20} MB"
            raise source.fault(None, f"JSON that spans lines is longer than {limit}. Write one entity a line.")
    return bytes(whole)


def _labels_for(statements: Statements, labels: IO[bytes]) -> Statements:
    named = columns.where(statements.terms, columns.matching(statements.terms, r"/[A-Z]\d+>$")).to_pylist()
    wanted = {re.sub("/prop/[a-z]+/", "/entity/", term).encode() for term in named}
    rows = Rows()
    labels.seek(0)
    for line in labels:
        if line.partition(b"\t")[0] in wanted:
            rows.add_plain(line[:-1].decode().split("\t"))
            rows.flush()
    return rows.statements()
