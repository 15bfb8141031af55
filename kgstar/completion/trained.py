"""A model with all that it has learnt: its embeddings, its rules, its ranker and its search."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from kgstar.completion.continuing import MOST_CHANGE, Change
from kgstar.completion.embedder import FINAL, Embedder, Parts
from kgstar.completion.finders import (
    DETAILS,
    KINDS,
    QUALIFIERS,
    STATEMENTS,
    Finder,
    fit_finder,
    load_finders,
    save_finders,
)
from kgstar.completion.learner import learner_in, states_of
from kgstar.completion.memory import check_memory
from kgstar.completion.options import Options
from kgstar.completion.ranking import Ranker, fit_rankers
from kgstar.completion.rehearsal import Hiding, Rehearsal, hidings
from kgstar.completion.shelf import Shelf
from kgstar.completion.shortlist import Knowledge, Vocabulary
from kgstar.errors import KgstarError
from kgstar.evidence.paths import Rules, checked
from kgstar.graph.encoding import Encoding
from kgstar.graph.files import load_encoding, save_encoding
from kgstar.models import find_model
from kgstar.progress import task
from kgstar.training.ensemble import Ensemble
from kgstar.training.tensors import Tensors, load_tensors, save_tensors

RANKER = "ranker.safetensors"
# Under a time budget, the share of what is left that each step may take, in the order in which they run.
REHEARSING, FINDING, RANKING, TRAINING = 0.18, {STATEMENTS: 0.16, QUALIFIERS: 0.07, DETAILS: 0.03}, 0.04, 0.8
# The least where a search follows. Its finds grow in step with its time, while training gains most at its start.
RANKING_BEFORE_SEARCH, TRAINING_BEFORE_SEARCH = 0.005, 0.25


def vocabulary_of(encoding: Encoding) -> Vocabulary:
    literal = np.array([term.startswith('"') for term in encoding.entities], np.bool_)
    return Vocabulary(len(encoding.relations), encoding.proposable_entities, literal)


@dataclass(frozen=True)
class Trained:
    """Each part is loaded if the shelf has it for this graph and these options, and is otherwise made and stored."""

    encoding: Encoding
    options: Options
    device: torch.device
    shelf: Shelf = field(default_factory=Shelf)
    searching: bool = False  # whether `finders` will be wanted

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
        """Trained afresh, and without the rest of the model."""
        return _joined(self._fresh_parts)

    @property
    def knowledge(self) -> Knowledge:
        return self.ranker.knowledge

    @cached_property
    def ranker(self) -> Ranker:
        stored = self._stored_model()
        if not stored and self.shelf.storage and not self.shelf.training:
            raise KgstarError("Another command has just replaced the model. Run this one again.")
        tensors, knowledge = stored or self._continued_model() or self._new_model()
        given = self.encoding.facts + self.encoding.settled
        return Ranker(knowledge, given, learner_in(tensors, "entities"), learner_in(tensors, "predicates"))

    @cached_property
    def finders(self) -> dict[str, Finder]:
        if (finders := self._stored_finders()) is not None:
            return finders
        rehearsals, finders = self.rehearsals, {}
        qualified = len(self.encoding.facts.pairs) and rehearsals and rehearsals[0].knowledge.embedding.answers_values
        for kind in (KINDS if qualified else [STATEMENTS]) if rehearsals else []:
            with task(f"Rehearsing the search for {kind}") as report:
                if finder := fit_finder(kind, rehearsals, self.options.seed, report, self.shelf.budget, FINDING[kind]):
                    finders[kind] = finder
        self.shelf.put(self._search, {}, lambda folder: save_finders(finders, folder))
        return finders

    @cached_property
    def rehearsals(self) -> list[Rehearsal]:
        self.check_memory()
        hidden = hidings(self.encoding.facts, self.options.seed)
        return [
            self.rehearsal(hiding, f"rehearsal {n}", REHEARSING / len(hidden)) for n, hiding in enumerate(hidden, 1)
        ]

    def rehearsal(self, hiding: Hiding, purpose: str, share: float = 1, keep: bool = True) -> Rehearsal:
        visible, embedder = hiding.visible(self.encoding.facts), self._embedder
        parts = (embedder if keep else replace(embedder, shelf=Shelf())).parts(visible, purpose, share)
        knowledge = Knowledge(visible, self._vocabulary, _joined(parts), self.options.evidence, whole=False)
        return Rehearsal(self.encoding.facts, hiding, knowledge)

    def forget_rehearsals(self) -> None:
        """They are as large as the model itself."""
        vars(self).pop("rehearsals", None)

    def check_memory(self) -> None:
        members = [self._embedder.settings(name) for name in self.options.members]
        check_memory(self._embedder.shape, members, self.device, self.searching)

    @cached_property
    def _fresh_parts(self) -> Parts:
        self.check_memory()
        return self._embedder.parts(self.encoding.facts, FINAL, self._training_share)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return vocabulary_of(self.encoding)

    @property
    def _embedder(self) -> Embedder:
        return Embedder(self.encoding, self.options, self.device, self.shelf)

    @property
    def _search(self) -> str:
        return self.shelf.part_name(self.options, f"search:{self.options.model}:{self.options.evidence}")

    def _stored_finders(self) -> dict[str, Finder] | None:
        return self.shelf.loaded(self.shelf.usable(self._search, {}), load_finders)

    def _stored(self) -> tuple[Tensors, Parts] | None:
        stage = self.shelf.usable(self.options.stage, self.options.notes())
        tensors = self.shelf.loaded(stage, lambda folder: _with_sound_rules(load_tensors(folder / RANKER)))
        if stage is None or tensors is None:
            return None
        self.check_memory()
        parts = {
            name: [part for number in range(count) if (part := self._embedder.stored(name, number))]
            for name, count in stage.notes["parts"].items()
        }
        whole = {name: len(some) for name, some in parts.items()} == stage.notes["parts"]
        return (tensors, parts) if whole else None

    def _stored_model(self) -> tuple[Tensors, Knowledge] | None:
        if not (stored := self._stored()):
            return None
        knowledge = self._knowledge_from(_joined(stored[1]))
        if self.options.evidence:
            knowledge.rules = _rules_in(stored[0])
        return stored[0], knowledge

    def _continued_model(self) -> tuple[Tensors, Knowledge] | None:
        """After a small change, the embeddings go on from where they were, and what the rehearsals taught is kept."""
        stage, options = self.shelf.stage(self.options.stage), self.options
        if not stage or stage.made_from == self.shelf.graph or self.shelf.fresh or options.recipe.startswith("paper"):
            return None
        shelf = self.shelf.for_graph(stage.made_from)
        old = shelf.loaded(shelf.usable(options.stage, options.notes()), load_encoding)
        if old is None:
            return None
        change, earlier = Change.between(old, self.encoding), replace(self, encoding=old, shelf=shelf)
        changed = stage.notes["changed"] + change.share
        if changed > MOST_CHANGE or not (stored := earlier._stored()) or not learner_in(stored[0], "entities"):
            return None
        if self._stored_finders() is None and (finders := earlier._stored_finders()) is not None:
            moved = {kind: finder.renumbered(change) for kind, finder in finders.items()}
            self.shelf.put(self._search, {"continued": True}, lambda folder: save_finders(moved, folder))
        parts = self._embedder.parts(self.encoding.facts, FINAL, self._training_share, (stored[1], change))
        return self._keep_model(stored[0], parts, changed, continued=True)

    def _new_model(self) -> tuple[Tensors, Knowledge]:
        if self.searching:
            _ = self.finders  # while the rehearsals are at hand
        rehearsals = self.rehearsals
        with task("Learning to rank on hidden statements"):
            learners = fit_rankers(
                rehearsals, self.options.seed, self.shelf.budget, self._share(RANKING_BEFORE_SEARCH, RANKING)
            )
        del rehearsals
        self.forget_rehearsals()
        learnt = states_of(dict(zip(("entities", "predicates"), learners, strict=True)))
        return self._keep_model(learnt, self._fresh_parts, 0.0, continued=False)

    @property
    def _training_share(self) -> float:
        return self._share(TRAINING_BEFORE_SEARCH, TRAINING)

    def _share(self, least: float, most: float) -> float:
        return self.shelf.budget.spare_share(least, most) if self.searching else most

    def _keep_model(self, learnt: Tensors, parts: Parts, changed: float, continued: bool) -> tuple[Tensors, Knowledge]:
        knowledge = self._knowledge_from(_joined(parts))
        rules = knowledge.rules._asdict() if self.options.evidence else {}
        tensors = learnt | {f"rules.{name}": torch.from_numpy(array) for name, array in rules.items()}

        def save(folder: Path) -> None:
            save_tensors(tensors, folder / RANKER)
            save_encoding(self.encoding, folder)  # what the ids mean, for when the graph has changed

        counts = {name: len(some) for name, some in parts.items()}
        notes = self.options.notes() | {"parts": counts, "changed": changed, "continued": continued}
        self.shelf.put(self.options.stage, notes, save)
        return tensors, knowledge

    def _knowledge_from(self, embedding: Ensemble) -> Knowledge:
        sizes = [len(self.encoding.entities), len(self.encoding.relations)]
        if any(member.layout.sizes.tolist() != sizes for member in embedding.members):
            raise KgstarError("The stored model does not belong to this graph. Train it again with another --seed.")
        return Knowledge(self.encoding.facts, self._vocabulary, embedding, self.options.evidence, whole=True)


def _joined(parts: Parts) -> Ensemble:
    return Ensemble([part for some in parts.values() for part in some])


def _rules_in(tensors: Tensors) -> Rules:
    return Rules(*(tensors[f"rules.{name}"].numpy() for name in Rules._fields))


def _with_sound_rules(tensors: Tensors) -> Tensors:
    if "rules.bodies" in tensors:
        checked(_rules_in(tensors))
    return tensors
