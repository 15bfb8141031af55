"""What a model is: tables of numbers, and a function from questions to regions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

from torch import Tensor

from kgstar.kernels.ragged import pick
from kgstar.models.regions import Region
from kgstar.training.settings import Settings, Shape, default_settings

ENTITIES = "entity"


@dataclass(frozen=True)
class Table:
    """Learnt numbers, with a row for each entity, role, qualifier key or (role, key) pair, or so many shared rows."""

    rows: Literal["entity", "role", "key", "pair"] | int
    width: int
    mean: float = 0.0
    spread: float = 0.0  # they start normally distributed
    gain: bool = False  # whether they multiply or turn points; those learn faster, and do not decay


@dataclass(frozen=True)
class Asked:
    """A batch of questions, with the rows of every table that they need.

    A question has an anchor (the known end of its triple), a role (which position is open, under which relation) and
    pairs of context. A pair's kind is its key together with the question's role. Tables by role have the rows that
    `role` points at; tables by key or pair have those that `kind` points at. An index of None is the identity.
    """

    anchors: Tensor  # questions x dimensions
    backward: Tensor  # whether the anchor is the object
    values: Tensor  # pairs x dimensions
    owner: Tensor  # each pair's question
    offsets: Tensor  # each question's pairs
    tables: dict[str, Tensor]
    role: Tensor | None
    kind: Tensor | None
    kind_role: Tensor

    def __getitem__(self, table: str) -> Tensor:
        return self.tables[table]

    def per_question(self, by_role: Tensor) -> Tensor:
        return pick(by_role, self.role)

    def per_pair(self, by_kind: Tensor) -> Tensor:
        return pick(by_kind, self.kind)

    def per_kind(self, by_role: Tensor) -> Tensor:
        return pick(by_role, self.kind_role)


class Model(ABC):
    """A model holds no state, and knows nothing of batching, sampling, dropout, devices or storage."""

    reciprocal: ClassVar[bool] = True  # whether asking for the subject is a role of its own
    shrinks: ClassVar[bool] = False  # whether qualifiers cut into a box, from which their patterns can be read

    def settings(self, shape: Shape) -> Settings:
        return default_settings(shape)

    @abstractmethod
    def tables(self, dimension: int) -> dict[str, Table]:
        """The tables by name. That of the entities is `ENTITIES`."""

    @abstractmethod
    def region(self, asked: Asked) -> Region: ...

    def points(self, rows: Tensor) -> Tensor:
        """Where entities lie, given their rows of the table."""
        return rows


def gain_tables(dimension: int) -> dict[str, Table]:
    """The gate between a qualifier's value and the region. Its role's and key's parts let rare pairs learn."""
    return {f"{rows}_gain": Table(rows, dimension, gain=True) for rows in ("role", "key", "pair")}


def gain_of(asked: Asked) -> Tensor:
    return asked.per_kind(asked["role_gain"]) + asked["key_gain"] + asked["pair_gain"]
