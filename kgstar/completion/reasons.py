"""Why a claim scored as it did: what taking away each kind of evidence would cost it, and the facts behind that."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kgstar.completion.learner import Learner
from kgstar.completion.search import Described, judged
from kgstar.completion.shortlist import EMBEDDED, SUPPORT, Numbers
from kgstar.evidence import support
from kgstar.evidence.support import BY_LIKENESS, BY_OVERLAP, BY_RULE, BY_TRAIT, CASES, FIRST_FACT, HITS
from kgstar.graph.encoding import Encoding
from kgstar.graph.facts import Ids
from kgstar.graph.names import Names

LEAST_EFFECT = 0.1
KIND_NAMES = {BY_RULE: "rule", BY_OVERLAP: "overlap", BY_TRAIT: "peers", BY_LIKENESS: "likeness"}


@dataclass(frozen=True)
class Reason:
    kind: str
    effect: float  # on the judge's log odds
    text: str
    statements: list[int]  # rows of `Statements`


def reasons_for(
    described: Described, relations: Ids, judges: Sequence[Learner], encoding: Encoding, names: Names
) -> list[list[Reason]]:
    """For each claim, given its predicate or key, the reasons that raised its score, strongest first."""
    effects, shares, words = _effects(described, judges), described.embedding_share, _Words(encoding, names)
    listed = []
    for row, witnesses in enumerate(described.witnesses):
        text = f"the embedding gives it {shares[row]:.1%} of its belief in new answers"
        reasons = [Reason("embedding", round(float(effects[row, -1]), 2), text, [])]
        for kind in np.flatnonzero(effects[row, :-1] >= LEAST_EFFECT).tolist():
            witness = max(witnesses[:, kind].tolist(), key=lambda seen: seen[HITS] / (seen[CASES] + 3))
            if facts := [fact for fact in dict.fromkeys(witness[FIRST_FACT:]) if fact >= 0]:
                text = words.reason(kind, witness[HITS], witness[CASES], facts, relations[row])
                effect = round(float(effects[row, kind]), 2)
                reasons.append(Reason(KIND_NAMES[kind], effect, text, encoding.rows[facts].tolist()))
        listed.append(sorted(reasons, key=lambda reason: -reason.effect))
    return listed


def _effects(described: Described, judges: Sequence[Learner]) -> Numbers:
    """By kind of evidence, then for the embedding, which is compared with its say on an average candidate."""
    effects = np.zeros((len(described.features), support.KINDS + 1), np.float32)
    if not judges:
        return effects
    count, views = described.witnesses.shape[:2]
    whole = judged(judges, described.features)
    for kind in range(support.KINDS + 1):
        without = described.features.reshape(count, views, -1).copy()
        if kind < support.KINDS:
            own = SUPPORT + np.array(support.GROUPS[kind])
            without[..., own + support.FEATURES] -= without[..., own]
            without[..., own] = 0
        else:
            without[..., :EMBEDDED] = judges[0].mean.numpy().reshape(views, -1)[:, :EMBEDDED]
        effects[:, kind] = whole - judged(judges, without.reshape(count, -1))
    return effects


class _Words:
    def __init__(self, encoding: Encoding, names: Names) -> None:
        self._facts, self._relations = encoding.facts, names.display(encoding.relations)
        self._entities, self._names = encoding.entities, names
        self._said: dict[int, str] = {}

    def reason(self, kind: int, hits: int, cases: int, facts: list[int], relation: int) -> str:
        path = " + ".join(self._relations[predicate] for predicate in self._facts.triples[facts, 1])
        lead = {
            BY_RULE: f"the rule {path} => {self._relations[relation]} holds in {hits} of {cases} cases",
            BY_OVERLAP: f"it already occurs beside {hits} of the question's {cases} terms",
            BY_TRAIT: f"{hits} of {cases} others with a statement in common have it",
            BY_LIKENESS: f"it is one of {cases} that share a statement with a known answer",
        }[kind]
        return f"{lead} ({'; '.join(map(self._fact, facts))})"

    def _fact(self, fact: int) -> str:
        if fact not in self._said:
            subject, predicate, object_ = self._facts.triples[fact]
            pairs = self._facts.pairs[self._facts.offsets[fact] : self._facts.offsets[fact + 1]]
            s, o, *values = self._names.display(self._entities[entity] for entity in (subject, object_, *pairs[:4, 1]))
            said = [f"{self._relations[key]} {value}" for key, value in zip(pairs[:, 0], values, strict=False)]
            more = ", ..." if len(pairs) > len(said) else ""
            self._said[fact] = f"{s} {self._relations[predicate]} {o}" + (f" [{', '.join(said)}{more}]" if said else "")
        return self._said[fact]
