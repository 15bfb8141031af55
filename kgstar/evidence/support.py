"""Gathering, for each question, what the graph says for every entity that it leads to."""

from typing import NamedTuple

import numpy as np

from kgstar.evidence.links import Links, Members, position, run_of, spread, type_of
from kgstar.evidence.paths import (
    ANCHORS_MINED,
    COLUMNS,
    DOUBT,
    END,
    LENGTH,
    LINK,
    LONGEST,
    MOST_PATHS,
    PARENT,
    RULE,
    TYPE,
    Rules,
    confidence,
    walk,
)
from kgstar.graph.questions import Filed
from kgstar.kernels.compiled import Array, inner, on_all_cores, serial

(
    ONE_STEP,  # the best rule of each length from the anchor
    TWO_STEPS,
    MORE_STEPS,
    OWN_RECORD,  # the best rule, judged mostly by its other cases at this anchor
    EVERYWHERE,  # the best rule of one step, with anchors that have no answer counted against it
    ANCHOR_RULES,  # all of them together
    CONTEXT_ONE_STEP,
    CONTEXT_STEPS,
    CONTEXT_RULES,
    CONTEXT_AGREEING,  # how many members of the context lead here
    LINKED,  # how many triples already link the anchor to it in this way
    CONTEXT_LINKED,
    CONTEXT_SHARE,
    NEIGHBOUR,  # linked to the anchor in any way
    OVERLAP,  # the most of the question that one fact holds beside it
    OVERLAP_IN_PLACE,  # the same, with every member in its slot
    OVERLAPS,
    TRAIT,  # of those that share one link with the anchor, the most that have it as answer
    TRAITS,
    SAME_ANSWERS,  # the same, for those that share an answer
    PEERS,  # the vote of the entities most like the anchor
    CONTEXT_TRAIT,
    CONTEXT_PEERS,
    LIKE_ANSWER,  # shares links with a known answer
    LIKE_ANSWERS,
    FEATURES,
) = range(26)

# A witness is two counts and some links; for an overlap, one fact. A candidate has the strongest of each kind.
BY_RULE, BY_OVERLAP, BY_TRAIT, BY_LIKENESS, KINDS = range(5)
HITS, CASES, FIRST_LINK = range(3)
GROUPS = {
    BY_RULE: (*range(ONE_STEP, LINKED), NEIGHBOUR),
    BY_OVERLAP: (LINKED, CONTEXT_LINKED, CONTEXT_SHARE, OVERLAP, OVERLAP_IN_PLACE, OVERLAPS),
    BY_TRAIT: tuple(range(TRAIT, LIKE_ANSWER)),
    BY_LIKENESS: (LIKE_ANSWER, LIKE_ANSWERS),
}
WITNESS = FIRST_LINK + LONGEST
MOST_REACHED, MOST_CONTEXT, RECORDS = 8192, 4, 4096
RULE_CONFIDENCES = [ONE_STEP, TWO_STEPS, MORE_STEPS, OWN_RECORD, EVERYWHERE, CONTEXT_ONE_STEP, CONTEXT_STEPS]
SHARES = [*RULE_CONFIDENCES, TRAIT, SAME_ANSWERS, CONTEXT_TRAIT]


class Board(NamedTuple):
    """One thread's notes on the entities that a question has reached. The last row takes the overflow."""

    row_of: Array  # by entity; 0 for none
    entities: Array  # by row, after the count
    features: Array
    strengths: Array
    witnesses: Array
    counts: Array  # scratch by entity, left at 0
    weights: Array
    seen: Array  # scratch lists
    peers: Array
    paths: Array
    records: Array  # by the hash of a rule: its hits and cases at one anchor, left at 0


def gather(
    links: Links, rules: Rules, asked: Members, roles: Array, barred: Filed, allowed: Array, candidates: Array
) -> tuple[Array, Array]:
    """Features and witnesses of `candidates` (questions x places). Places that hold -1 get the best supported others.

    Those are among the `allowed` entities, and not `barred` for that question.
    """
    features = np.zeros((*candidates.shape, FEATURES), np.float32)
    witnesses = np.full((*candidates.shape, KINDS, WITNESS), -1, np.int32)
    on_all_cores(_gather, len(roles), links, rules, asked, roles, barred, allowed, candidates, features, witnesses)
    return features, witnesses


@serial
def _gather(
    first_question: int,
    stride: int,
    links: Links,
    rules: Rules,
    asked: Members,
    roles: Array,
    barred: Filed,
    allowed: Array,
    candidates: Array,
    features: Array,
    witnesses: Array,
) -> None:
    board = _board(len(allowed))
    for q in range(first_question, len(roles), stride):
        first, last = asked.offsets[q], asked.offsets[q + 1]
        slots, known = asked.slots[first:last], asked.entities[first:last]
        for entity in candidates[q]:
            if entity >= 0:
                _row(board.row_of, board.entities, entity)
        listed = board.entities[0]
        _investigate(links, rules, slots, known, roles[q], board)
        _add_best(
            board,
            listed,
            known,
            barred.entities[barred.starts[q] : barred.starts[q] + barred.counts[q]],
            allowed,
            candidates[q],
        )
        _report(board, candidates[q], features[q], witnesses[q])


@inner
def _board(entities: int) -> Board:
    rows = min(entities, MOST_REACHED) + 2
    return Board(
        np.zeros(entities, np.int32),
        np.zeros(rows, np.int32),
        np.zeros((rows, FEATURES), np.float32),
        np.zeros((rows, KINDS), np.float32),
        np.empty((rows, KINDS, WITNESS), np.int32),
        np.zeros(entities, np.int32),
        np.zeros(entities, np.float32),
        np.empty((MOST_REACHED, 3), np.int64),
        np.empty(MOST_REACHED, np.int32),
        np.empty((MOST_PATHS // 2, COLUMNS), np.int64),
        np.zeros((RECORDS, 2), np.int32),
    )


@inner
def _row(row_of: Array, entities: Array, entity: int) -> int:
    if row_of[entity] == 0:
        if entities[0] == len(entities) - 2:
            return len(entities) - 1
        entities[0] += 1
        row_of[entity], entities[entities[0]] = entities[0], entity
    return int(row_of[entity])


@inner
def _witness(witness: Array, hits: int, cases: int, first: int, second: int, third: int) -> None:
    witness[HITS], witness[CASES], witness[FIRST_LINK], witness[FIRST_LINK + 1] = hits, cases, first, second
    witness[FIRST_LINK + 2], witness[FIRST_LINK + 3] = third, -1


@inner
def _investigate(links: Links, rules: Rules, slots: Array, known: Array, role: int, board: Board) -> None:
    for member in range(min(len(known), 1 + MOST_CONTEXT)):
        head = type_of(links, slots[member], role)
        if head >= 0:
            _follow_links(links, known[member], head, member == 0, board)
            _follow_rules(links, rules, known[member], head, member == 0, board)
            if member < 3:
                _ask_peers(links, known[member], head, member == 0, board)
            if member == 0:
                _liken_to_answers(links, known[member], head, board)
    if len(known) > 1:
        _find_overlaps(links, slots, known, role, board)


@inner
def _follow_links(links: Links, member: int, head: int, is_anchor: bool, board: Board) -> None:
    row_of, entities, features, targets = board.row_of, board.entities, board.features, links.targets
    start, stop = run_of(links.runs, links.run_types, links.starts, member, head)
    hub = stop - start > 64 + 8 * entities[0]  # then the entities reached are looked up among its links
    for turn in range(entities[0] if hub else stop - start):
        link = position(targets, start, stop, entities[1 + turn]) if hub else start + turn
        if link >= 0 and (stop - start < 64 or row_of[targets[link]]):
            row, uses = _row(row_of, entities, targets[link]), max(1, -links.triples[link])
            features[row, LINKED if is_anchor else CONTEXT_LINKED] += uses if is_anchor else 1
            features[row, CONTEXT_SHARE] += 0 if is_anchor else uses / (stop - start + uses)
    if is_anchor:
        for link in spread(links.starts[links.runs[member]], links.starts[links.runs[member + 1]], 512):
            features[row_of[targets[link]], NEIGHBOUR] += 1


@inner
def _follow_rules(links: Links, rules: Rules, member: int, head: int, is_anchor: bool, board: Board) -> None:
    row_of, entities, features, strengths, paths = (
        board.row_of,
        board.entities,
        board.features,
        board.strengths,
        board.paths,
    )
    count, counts, hits = walk(links, rules.bodies, member, head, paths), board.counts, rules.hits
    sure = 0.0
    for path in range(1, count):
        rule, length, end = paths[path, RULE], paths[path, LENGTH], paths[path, END]
        if hits[rule] == 0:
            continue
        if path == 1 or rule != paths[path - 1, RULE]:
            sure = confidence(rules, rule)
        row = _row(row_of, entities, end)
        best = ONE_STEP + min(length, 3) - 1 if is_anchor else CONTEXT_ONE_STEP + min(length, 2) - 1
        features[row, best] = max(features[row, best], sure)
        features[row, ANCHOR_RULES if is_anchor else CONTEXT_RULES] += sure
        features[row, CONTEXT_AGREEING] += not is_anchor and counts[end] == 0
        counts[end] = 1
        if sure > strengths[row, BY_RULE]:
            strengths[row, BY_RULE], witness, step = sure, board.witnesses[row, BY_RULE], path
            _witness(witness, hits[rule], rules.cases[rule], -1, -1, -1)
            while step > 0:
                witness[FIRST_LINK + paths[step, LENGTH] - 1], step = (
                    paths[step, LINK],
                    paths[step, PARENT],
                )
    for path in range(1, count):
        counts[paths[path, END]] = 0
    if is_anchor:
        _judge_rules_here(links, rules, member, head, paths[:count], board)


@inner
def _judge_rules_here(links: Links, rules: Rules, anchor: int, head: int, paths: Array, board: Board) -> None:
    """What a rule predicts and the graph lacks is likely missing only if the rule all but always holds."""
    row_of, features, records, targets, hits = board.row_of, board.features, board.records, links.targets, rules.hits
    start, stop = run_of(links.runs, links.run_types, links.starts, anchor, head)
    unsampled = -(-links.sources[head] // ANCHORS_MINED)
    for path in range(1, len(paths)):
        records[paths[path, RULE] % RECORDS, 0] += position(targets, start, stop, paths[path, END]) >= 0
        records[paths[path, RULE] % RECORDS, 1] += 1
    for path in range(1, len(paths)):
        rule, row = paths[path, RULE], row_of[paths[path, END]]
        if hits[rule] and row:
            right, cases = records[rule % RECORDS, 0] - (features[row, LINKED] > 0), records[rule % RECORDS, 1] - 1
            record = (right + 3 * confidence(rules, rule)) / (cases + 3)
            features[row, OWN_RECORD] = max(features[row, OWN_RECORD], min(record, 1))
            if paths[path, LENGTH] == 1:
                share = hits[rule] * unsampled / (links.totals[paths[path, TYPE]] + DOUBT)
                features[row, EVERYWHERE] = max(features[row, EVERYWHERE], min(share, confidence(rules, rule)))
    for path in range(1, len(paths)):
        records[paths[path, RULE] % RECORDS] = 0


@inner
def _ask_peers(links: Links, member: int, head: int, is_anchor: bool, board: Board) -> None:
    """For each link of the member, see what the others that have that link answer."""
    runs, run_types, starts, targets = links.runs, links.run_types, links.starts, links.targets
    row_of, entities, features, strengths = board.row_of, board.entities, board.features, board.strengths
    counts, weights, seen, peers, peer_count = board.counts, board.weights, board.seen, board.peers, 0
    for run in spread(runs[member], runs[member + 1], 24 if is_anchor else 6):
        kind = run_types[run]
        for link in spread(starts[run], starts[run + 1], (12 if kind == head else 5) if is_anchor else 2):
            start, stop = run_of(runs, run_types, starts, targets[link], links.reverse[kind])
            asked = size = 0
            for shared in spread(start, stop, 32):
                peer = targets[shared]
                first, last = run_of(runs, run_types, starts, peer, head)
                if peer == member or first == last:
                    continue
                if weights[peer] == 0:
                    peers[peer_count], peer_count = peer, peer_count + 1
                weights[peer] += 1 / np.sqrt(stop - start)
                asked += 1
                for answer in spread(first, last, 24):
                    if counts[targets[answer]] == 0:
                        seen[size, 0], seen[size, 1], size = answer, shared, size + 1
                    counts[targets[answer]] += 1
            for i in range(size):
                entity = targets[seen[i, 0]]
                hits, counts[entity] = counts[entity], 0
                if hits == 1 and asked > 6 and row_of[entity] == 0:
                    continue
                row, share = _row(row_of, entities, entity), hits / (asked + 2)
                best = CONTEXT_TRAIT if not is_anchor else SAME_ANSWERS if kind == head else TRAIT
                features[row, best] = max(features[row, best], share)
                features[row, TRAITS] += share * share * is_anchor
                if share > strengths[row, BY_TRAIT]:
                    strengths[row, BY_TRAIT] = share
                    _witness(board.witnesses[row, BY_TRAIT], hits, asked, link, seen[i, 1], seen[i, 0])
    for peer in peers[:peer_count]:
        first, last = run_of(runs, run_types, starts, peer, head)
        vote, weights[peer] = weights[peer] ** 2 / np.sqrt(starts[runs[peer + 1]] - starts[runs[peer]]), 0
        for answer in spread(first, last, 24):
            features[row_of[targets[answer]], PEERS if is_anchor else CONTEXT_PEERS] += vote


@inner
def _liken_to_answers(links: Links, anchor: int, head: int, board: Board) -> None:
    runs, run_types, starts, targets = links.runs, links.run_types, links.starts, links.targets
    row_of, entities, features, strengths = board.row_of, board.entities, board.features, board.strengths
    first, last = run_of(runs, run_types, starts, anchor, head)
    for answer in spread(first, last, 12):
        known = targets[answer]
        for run in spread(runs[known], runs[known + 1], 16):
            for link in spread(starts[run], starts[run + 1], 4):
                start, stop = run_of(runs, run_types, starts, targets[link], links.reverse[run_types[run]])
                if targets[link] == anchor or stop - start > 64:
                    continue
                for shared in range(start, stop):
                    if targets[shared] == known or (stop - start > 8 and row_of[targets[shared]] == 0):
                        continue
                    row, share = _row(row_of, entities, targets[shared]), 1 / (stop - start)
                    features[row, LIKE_ANSWERS] += share
                    if share > strengths[row, BY_LIKENESS]:
                        strengths[row, BY_LIKENESS] = features[row, LIKE_ANSWER] = share
                        witness = board.witnesses[row, BY_LIKENESS]
                        _witness(witness, 1, stop - start, answer, link, shared)


@inner
def _find_overlaps(links: Links, slots: Array, known: Array, role: int, board: Board) -> None:
    row_of, entities, features, strengths = board.row_of, board.entities, board.features, board.strengths
    offsets, fact_slots, members = links.members
    for member in known[:8]:
        for mention in spread(links.mentions.offsets[member], links.mentions.offsets[member + 1], 256):
            fact = links.mentions.entities[mention]
            start, stop = offsets[fact], min(offsets[fact + 1], offsets[fact] + 16)
            shared = in_place = 0
            for k in range(len(known)):
                anywhere = exactly = False
                for m in range(start, stop):
                    anywhere |= members[m] == known[k]
                    exactly |= members[m] == known[k] and fact_slots[m] == slots[k]
                shared, in_place = shared + anywhere, in_place + exactly
            if shared < 2:
                continue
            for m in range(start, stop):
                row, share = _row(row_of, entities, members[m]), shared / len(known)
                features[row, OVERLAPS] += share * share / shared
                if fact_slots[m] == role:
                    features[row, OVERLAP_IN_PLACE] = max(features[row, OVERLAP_IN_PLACE], in_place / len(known))
                if share > strengths[row, BY_OVERLAP]:
                    strengths[row, BY_OVERLAP] = features[row, OVERLAP] = share
                    _witness(board.witnesses[row, BY_OVERLAP], shared, len(known), fact, -1, -1)


@inner
def _add_best(board: Board, listed: int, known: Array, barred: Array, allowed: Array, candidates: Array) -> None:
    entities, features, strengths = board.entities, board.features, board.strengths
    promise = np.zeros(entities[0] + 1, np.float32)
    for row in range(listed + 1, len(promise)):
        rules = 2 * strengths[row, BY_RULE] + 0.3 * (features[row, ANCHOR_RULES] + features[row, CONTEXT_RULES])
        others = 0.4 * strengths[row, BY_TRAIT] + 0.5 * strengths[row, BY_OVERLAP] + 0.2 * features[row, CONTEXT_SHARE]
        promise[row] = (rules + others + 0.1 * (features[row, LIKE_ANSWERS] + features[row, PEERS])) * allowed[
            entities[row]
        ]
    for entity in known:
        promise[board.row_of[entity]] = 0
    for entity in barred if len(barred) < 8 * len(promise) else barred[:0]:
        promise[board.row_of[entity]] = 0
    for row in range(1, len(promise) if len(barred) >= 8 * len(promise) else 0):  # a hub has too many to go through
        if position(barred, 0, len(barred), entities[row]) >= 0:
            promise[row] = 0
    for place in range(len(candidates)):
        if candidates[place] < 0:
            best = promise.argmax()
            if promise[best] > 0:
                candidates[place], promise[best] = entities[best], 0


@inner
def _report(board: Board, candidates: Array, features: Array, witnesses: Array) -> None:
    """Copy out the candidates' notes, and wipe the board."""
    for place, entity in enumerate(candidates):
        if entity >= 0:
            row = board.row_of[entity]
            for feature in range(FEATURES):
                features[place, feature] = board.features[row, feature]
            for kind in range(KINDS):
                for part in range(WITNESS if board.strengths[row, kind] > 0 else 0):
                    witnesses[place, kind, part] = board.witnesses[row, kind, part]
    reached = board.entities[0]
    for entity in board.entities[1 : reached + 1]:
        board.row_of[entity] = 0
    board.features[: reached + 1], board.strengths[: reached + 1], board.entities[0] = 0, 0, 0
