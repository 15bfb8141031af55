"""Rules of the form "a path of these link types leads to a link of that type", mined and followed by one walk."""

from typing import NamedTuple

import numpy as np

from kgstar.evidence.links import Links, spread
from kgstar.graph.facts import offsets_of
from kgstar.kernels.compiled import Array, inner, on_all_cores, serial

LONGEST = 4  # links in a path; a walk takes a third and fourth only where the graph is sparse
MOST_PATHS, MOST_FIRST_STEPS, WIDEST_RUN, SPARSE_LEVEL = 4096, 192, 40, 300
ANCHORS_MINED, RULES_KEPT, DOUBT = 1000, 1024, 4
END, BODY, PARENT, LINK, TYPE, LENGTH, RULE, COLUMNS = range(8)  # of a walk


class Rules(NamedTuple):
    """An open hash table. The start of a longer rule's path has an entry too, so that a walk knows to go on."""

    bodies: Array  # hashes of the head's type and the path's types; 0 where free
    hits: Array
    cases: Array


def mine(links: Links) -> Rules:
    by_type = np.argsort(links.run_types, kind="stable")
    anchors = np.repeat(np.arange(len(links.runs) - 1), np.diff(links.runs))[by_type]
    offsets = offsets_of(np.bincount(links.run_types, minlength=len(links.types)))
    room = offsets_of(np.minimum(64 * np.diff(offsets), RULES_KEPT) * LONGEST * (np.diff(offsets) > 1))
    found = np.zeros((room[-1], 3), np.int64)
    on_all_cores(_mine, len(links.types), links, offsets, anchors, by_type, room, found)
    found = found[found[:, 0] != 0]
    rules = _empty_rules(1 << (3 * len(found) + 1).bit_length())
    _fill(rules, found)
    return rules


def checked(rules: Rules) -> Rules:
    """Stored rules, if a walk can trust their shape."""
    size, empty = len(rules.bodies), _empty_rules(1)
    alike = all((array.shape, array.dtype) == ((size,), model.dtype) for array, model in zip(rules, empty, strict=True))
    if not alike or size.bit_count() != 1 or rules.bodies.all():
        raise ValueError("its rules are no hash table")
    return rules


@inner
def confidence(rules: Rules, rule: int) -> float:
    """A rule with few cases is doubted."""
    return float(rules.hits[rule] / (rules.cases[rule] + DOUBT))


@inner
def _empty_rules(size: int) -> Rules:
    return Rules(np.zeros(size, np.int64), np.zeros(size, np.int32), np.zeros(size, np.int32))


@inner
def _extended(body: int, kind: int) -> int:
    mixed = (body + kind + 1) * 0x5851F42D4C957F2D
    return (mixed ^ (mixed >> 29)) << 1 | 1


@inner
def _place(bodies: Array, body: int) -> int:
    place = (body >> 20) & (len(bodies) - 1)
    while bodies[place] != 0 and bodies[place] != body:
        place = (place + 1) & (len(bodies) - 1)
    return place


@serial
def _fill(rules: Rules, found: Array) -> None:
    for body, hits, cases in found:
        place = _place(rules.bodies, body)
        rules.bodies[place] = body
        rules.hits[place] += hits
        rules.cases[place] += cases


@serial
def walk(links: Links, bodies: Array, anchor: int, head: int, paths: Array) -> int:
    """Fill `paths` breadth first, and count them. Row 0 is the anchor. Given any `bodies`, follow only those."""
    runs, run_types, starts, targets = links.runs, links.run_types, links.starts, links.targets
    paths[0, END], paths[0, BODY], paths[0, PARENT] = anchor, _extended(0, head), 0
    level, count = 0, 1
    for length in range(1, LONGEST + 1):
        next_level = count
        if length > 2 and next_level - level > SPARSE_LEVEL:
            break
        for path in range(level, next_level):
            at, before = paths[path, END], paths[paths[path, PARENT], END]
            allowance = MOST_FIRST_STEPS if length == 1 else 4 * (len(paths) - count) // (next_level - path)
            limit = min(len(paths), count + allowance)
            for run in spread(runs[at], runs[at + 1], 128):
                if length > 1 and starts[run + 1] - starts[run] > WIDEST_RUN:
                    continue
                body, rule = _extended(paths[path, BODY], run_types[run]), -1
                if len(bodies):
                    rule = _place(bodies, body)
                    if bodies[rule] == 0:
                        continue
                for link in spread(starts[run], starts[run + 1], WIDEST_RUN):
                    if count < limit and targets[link] != anchor and targets[link] != before:
                        paths[count, END], paths[count, BODY], paths[count, PARENT] = targets[link], body, path
                        paths[count, LINK], paths[count, LENGTH], paths[count, RULE] = link, length, rule
                        paths[count, TYPE] = run_types[run]
                        count += 1
        level = next_level
    return count


@serial
def _mine(
    first: int, stride: int, links: Links, offsets: Array, anchors: Array, runs: Array, room: Array, found: Array
) -> None:
    tally, paths = _empty_rules(1 << 18), np.empty((MOST_PATHS, COLUMNS), np.int64)
    parents, used = np.empty(len(tally.bodies), np.int64), np.empty(len(tally.bodies) // 2, np.int64)
    answers = np.full(len(links.runs), -1)
    for head in range(first, len(links.types), stride):
        if room[head] == room[head + 1]:
            continue
        size = 0
        for sample in spread(offsets[head], offsets[head + 1], ANCHORS_MINED):
            start, stop = links.starts[runs[sample]], links.starts[runs[sample] + 1]
            for link in range(start, stop):
                answers[links.targets[link]] = link
            count = walk(links, tally.bodies[:0], anchors[sample], head, paths)
            size = _tally(links.triples, paths[:count], answers, tally, parents, used, size)
            for link in range(start, stop):
                answers[links.targets[link]] = -1
        _keep_best(tally, parents, used[:size], found[room[head] : room[head + 1]])


@inner
def _tally(triples: Array, paths: Array, answers: Array, tally: Rules, parents: Array, used: Array, size: int) -> int:
    bodies, hits, cases = tally
    paths[0, RULE], place = -1, 0
    for path in range(1, len(paths)):
        if paths[path, BODY] != paths[path - 1, BODY]:
            place = _place(bodies, paths[path, BODY])
        if bodies[place] == 0:
            if size == len(used):
                continue
            bodies[place], parents[place], used[size] = paths[path, BODY], paths[paths[path, PARENT], RULE], place
            size += 1
        paths[path, RULE], answer = place, answers[paths[path, END]]
        # A path that needs the very triple it predicts says nothing, and so does a link that several triples hold.
        step, void = path, answer >= 0 and triples[answer] < 0
        while answer >= 0 and step > 0:
            void |= triples[paths[step, LINK]] == triples[answer]
            step = paths[step, PARENT]
        cases[place] += not void
        hits[place] += answer >= 0 and not void
    return size


@inner
def _keep_best(tally: Rules, parents: Array, used: Array, found: Array) -> None:
    worth = np.zeros(len(used))
    for i, place in enumerate(used):
        if tally.hits[place] > 1 and confidence(tally, place) > 0.005:
            worth[i] = -confidence(tally, place) * np.sqrt(tally.hits[place])
    worthy, row = np.flatnonzero(worth), 0
    for i in worthy[np.argsort(worth[worthy], kind="mergesort")[: len(found) // LONGEST]]:
        place = used[i]
        found[row, 1], found[row, 2] = tally.hits[place], tally.cases[place]
        while place >= 0:
            found[row, 0], place, row = tally.bodies[place], parents[place], row + 1
    for place in used:
        tally.bodies[place], tally.hits[place], tally.cases[place] = 0, 0, 0
