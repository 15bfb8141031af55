"""Training a model with its rehearsals, and keeping each part in the workspace so that none is made twice."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from kgstar.completion.finders import KINDS, STATEMENTS, Finder, fit_finder, load_finders, save_finders
from kgstar.completion.learner import learner_in, states_of
from kgstar.completion.options import Options
from kgstar.completion.ranking import Ranker, fit_rankers
from kgstar.completion.rehearsal import Hiding, Rehearsal, hidings
from kgstar.completion.shortlist import Knowledge, Vocabulary
from kgstar.errors import KgstarError
from kgstar.evidence.paths import Rules
from kgstar.graph.encoding import Encoding
from kgstar.graph.facts import Facts
from kgstar.models import find_model
from kgstar.progress import task
from kgstar.storage import Stage, Storage
from kgstar.training.embedding import Embedding
from kgstar.training.ensemble import Ensemble
from kgstar.training.settings import Shape
from kgstar.training.tensors import load_tensors, save_tensors
from kgstar.training.trainer import train_parts

FINAL = "embedding"
Made = TypeVar("Made")


def vocabulary_of(encoding: Encoding) -> Vocabulary:
    literal = np.array([term.startswith('"') for term in encoding.entities], np.bool_)
    return Vocabulary(len(encoding.relations), encoding.proposable_entities, literal)


@dataclass(frozen=True)
class Trained:
    """Each part is loaded if the workspace has it for this graph and these options, and is otherwise made and stored.

    Without a `storage`, nothing is kept.
    """

    encoding: Encoding
    options: Options
    device: torch.device
    storage: Storage | None = None
    graph: str = ""  # its fingerprint

    def __post_init__(self) -> None:
        for name in self.options.members:
            find_model(name, self.options.recipe)
        if not len(self.encoding.facts):
            reasons = ", ".join(f"{count} {reason}" for reason, count in self.encoding.unlearnt.items())
            raise KgstarError(
                f"The graph has no statement to learn from{f' (left out: {reasons})' if reasons else ''}."
            )

    @cached_property
    def embedding(self) -> Ensemble:
        return self.embedded(self.encoding.facts, FINAL)

    @cached_property
    def knowledge(self) -> Knowledge:
        return self.ranker.knowledge

    @cached_property
    def rehearsals(self) -> list[Rehearsal]:
        facts = self.encoding.facts
        return [
            self.rehearsal(hiding, f"rehearsal {n}") for n, hiding in enumerate(hidings(facts, self.options.seed), 1)
        ]

    def rehearsal(self, hiding: Hiding, purpose: str, keep: bool = True) -> Rehearsal:
        visible = hiding.visible(self.encoding.facts)
        embedding = (self if keep else replace(self, storage=None)).embedded(visible, purpose)
        knowledge = Knowledge(visible, vocabulary_of(self.encoding), embedding, self.options.evidence)
        return Rehearsal(self.encoding.facts, hiding, knowledge)

    @cached_property
    def ranker(self) -> Ranker:
        encoding, options = self.encoding, self.options
        knowledge = Knowledge(encoding.facts, vocabulary_of(encoding), self.embedding, options.evidence)

        def make() -> dict[str, torch.Tensor]:
            rehearsals = self.rehearsals
            with task("Learning to rank on hidden statements"):
                tensors = states_of(
                    dict(zip(("entities", "predicates"), fit_rankers(rehearsals, options.seed), strict=True))
                )
                rules = knowledge.rules._asdict() if options.evidence else {}
            return tensors | {f"rules.{name}": torch.from_numpy(array) for name, array in rules.items()}

        file = "ranker.safetensors"
        tensors = self._kept(
            options.stage,
            options.notes(),
            make,
            lambda made, to: save_tensors(made, to / file),
            lambda at: load_tensors(at / file),
        )
        if options.evidence:
            knowledge.rules = Rules(*(tensors[f"rules.{name}"].numpy() for name in Rules._fields))
        given = encoding.facts + encoding.settled
        return Ranker(knowledge, given, learner_in(tensors, "entities"), learner_in(tensors, "predicates"))

    @cached_property
    def finders(self) -> dict[str, Finder]:
        def make() -> dict[str, Finder]:
            qualified = len(self.encoding.facts.pairs) and self.embedding.answers_values
            rehearsals, finders = self.rehearsals, {}
            for kind in (KINDS if qualified else [STATEMENTS]) if rehearsals else []:
                with task(f"Rehearsing the search for {kind}") as report:
                    finders[kind] = fit_finder(kind, rehearsals, self.options.seed, report)
            return {kind: finder for kind, finder in finders.items() if finder}

        return self._kept(f"search:{self.options.model}", self.options.notes(), make, save_finders, load_finders)

    def embedded(self, facts: Facts, purpose: str) -> Ensemble:
        return Ensemble([part for name in self.options.members for part in self._parts(name, facts, purpose)])

    def _parts(self, name: str, facts: Facts, purpose: str) -> list[Embedding]:
        options, model, whole = self.options, find_model(name, self.options.recipe), self.encoding.facts
        sizes = len(self.encoding.entities), len(self.encoding.relations)
        chosen = {key: value for key in ("epochs", "dimension", "parts") if (value := getattr(options, key))}
        settings = replace(model.settings(Shape(len(whole), len(whole.pairs), *sizes)), **chosen)
        if purpose != FINAL:  # one part is on the scale of them all; of a lone part, half the epochs must do
            settings = replace(settings, parts=1, epochs=-(-settings.epochs * min(settings.parts, 2) // 2))

        def make() -> list[Embedding]:
            with task(f"Training {name}" + ("" if purpose == FINAL else f" for {purpose}")) as report:
                return train_parts(model, facts, *sizes, settings, self.device, options.seed, report)

        def save(parts: list[Embedding], folder: Path) -> None:
            for number, part in enumerate(parts):
                part.save(folder / f"part{number}")

        def load(folder: Path) -> list[Embedding]:
            return [Embedding.load(folder / f"part{number}", model, self.device) for number in range(settings.parts)]

        return self._kept(f"{purpose}:{name}", replace(options, model=name, evidence=False).notes(), make, save, load)

    def _kept(
        self,
        name: str,
        notes: dict[str, Any],
        make: Callable[[], Made],
        save: Callable[[Made, Path], None],
        load: Callable[[Path], Made],
    ) -> Made:
        if self.storage is None:
            return make()
        stage = self.storage.stages().get(name)
        if stage and stage == Stage(stage.folder, self.graph, notes):
            return self.storage.load(stage, load)
        made = make()
        with self.storage.transaction() as changes:
            save(made, changes.add(name, self.graph, notes))
        return made
