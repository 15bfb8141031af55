"""Why a claim scored as it did: what taking away each kind of evidence would cost it, and the facts behind that."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kgstar.completion.finders import Finder
from kgstar.completion.nearness import Numbers
from kgstar.completion.search import Described
from kgstar.completion.shortlist import EMBEDDED, SUPPORT
from kgstar.evidence import support
from kgstar.evidence.links import Links
from kgstar.evidence.support import BY_LIKENESS, BY_OVERLAP, BY_RULE, BY_TRAIT, CASES, FIRST_LINK, HITS
from kgstar.graph.encoding import Encoding
from kgstar.graph.facts import Ids
from kgstar.graph.names import Names
from kgstar.graph.questions import OBJECT, VALUE

LEAST_EFFECT = 0.1
KIND_NAMES = {BY_RULE: "rule", BY_OVERLAP: "overlap", BY_TRAIT: "peers", BY_LIKENESS: "likeness"}


@dataclass(frozen=True)
class Reason:
    kind: str
    effect: float  # on the judge's log odds
    text: str
    statements: list[int]  # rows of `Statements`


def reasons_for(described: Described, relations: Ids, finder: Finder | None, words: Words) -> list[list[Reason]]:
    """For each claim, given its predicate or key, the reasons that raised its score, strongest first."""
    effects, shares = _effects(described, finder), described.embedding_share
    listed = []
    for row, witnesses in enumerate(described.witnesses):
        text = f"the embedding gives it {shares[row]:.1%} of its belief in new answers"
        reasons = [Reason("embedding", round(float(effects[row, -1]), 2), text, [])]
        for kind in np.flatnonzero(effects[row, :-1] >= LEAST_EFFECT).tolist():
            witness = max(witnesses[:, kind].tolist(), key=lambda seen: seen[HITS] / (seen[CASES] + 3))
            if witness[FIRST_LINK] >= 0:
                reasons.append(words.reason(kind, round(float(effects[row, kind]), 2), witness, relations[row]))
        listed.append(sorted(reasons, key=lambda reason: -reason.effect))
    return listed


def _effects(described: Described, finder: Finder | None) -> Numbers:
    """By kind of evidence, then for the embedding, which is compared with its say on an average candidate.

    Kinds that say the same would each seem idle. So if none is missed, each is compared with no evidence at all.
    """
    effects, kinds = np.zeros((len(described.features), support.KINDS + 1), np.float32), range(support.KINDS)
    if not finder:
        return effects
    count, views = described.witnesses.shape[:2]

    def without(removed: Iterable[int], rows: Ids) -> Numbers:
        features = described.features.reshape(count, views, -1)[rows]
        for kind in removed:
            if kind < support.KINDS:
                own = SUPPORT + np.array(support.GROUPS[kind])
                features[..., own + support.FEATURES] -= features[..., own]
                features[..., own] = 0
            else:
                features[..., :EMBEDDED] = finder.judges[0].mean.numpy().reshape(views, -1)[:, :EMBEDDED]
        return finder.verdicts(features.reshape(len(rows), -1))

    effects += finder.verdicts(described.features)[:, None]
    effects -= np.stack([without([kind], np.arange(count)) for kind in range(support.KINDS + 1)], 1)
    witnessed = (described.witnesses[..., FIRST_LINK] >= 0).any(1)
    if len(rows := np.flatnonzero(~(witnessed & (effects[:, :-1] >= LEAST_EFFECT)).any(1))):
        alone = np.stack([without(set(kinds) - {kind}, rows) for kind in kinds], 1)
        effects[rows, :-1] = alone - without(kinds, rows)[:, None]
    return effects


class Words:
    """Witnesses in labels. A rule's path is spelt as in SPARQL, with `p.key` for the step to a qualifier's value."""

    def __init__(self, encoding: Encoding, links: Links, names: Names) -> None:
        self._facts, self._relations = encoding.facts, names.display(encoding.relations)
        self._entities, self._rows, self._links, self._names = encoding.entities, encoding.rows, links, names
        self._said: dict[int, str] = {}

    def reason(self, kind: int, effect: float, witness: list[int], relation: int) -> Reason:
        hits, cases, steps = witness[HITS], witness[CASES], [step for step in witness[FIRST_LINK:] if step >= 0]
        facts = list(dict.fromkeys(steps if kind == BY_OVERLAP else self._links.facts[steps].tolist()))
        if kind == BY_RULE:
            path = " / ".join(map(self._step, steps))
            lead = f"the path {path} gives {self._relations[relation]} in {hits} of {cases} cases"
        elif kind == BY_TRAIT:
            lead = f"{hits} of {cases} others with the same {self._step(steps[0])} have it"
        elif kind == BY_LIKENESS:
            lead = f"it has the same {self._step(steps[1])} as a known answer"
        else:
            lead = f"it already occurs beside {hits} of the question's {cases} terms"
        text = f"{lead} ({'; '.join(map(self._fact, facts))})"
        return Reason(KIND_NAMES[kind], effect, text, self._rows[facts].tolist())

    def _step(self, link: int) -> str:
        links, names, count = self._links, self._relations, len(self._relations)
        kind = links.run_types[np.searchsorted(links.starts, link, side="right") - 1]
        (start, source), (end, target) = (divmod(slot, count) for slot in divmod(int(links.types[kind]), links.slots))
        if VALUE not in (start, end):
            return names[target] if end == OBJECT else f"^{names[target]}"
        if start == end:
            return f"^{names[source]}.{names[target]}"
        return f"{names[source]}.{names[target]}" if end == VALUE else f"^{names[target]}.{names[source]}"

    def _fact(self, fact: int) -> str:
        if fact not in self._said:
            subject, predicate, object_ = self._facts.triples[fact]
            pairs = self._facts.pairs[self._facts.offsets[fact] : self._facts.offsets[fact + 1]]
            s, o, *values = self._names.display(self._entities[entity] for entity in (subject, object_, *pairs[:4, 1]))
            said = [f"{self._relations[key]} {value}" for key, value in zip(pairs[:, 0], values, strict=False)]
            more = ", ..." if len(pairs) > len(said) else ""
            self._said[fact] = f"{s} {self._relations[predicate]} {o}" + (f" [{', '.join(said)}{more}]" if said else "")
        return self._said[fact]
