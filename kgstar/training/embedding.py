"""A trained model: its numbers, their files, and the regions that they give."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch
from torch import Tensor

from kgstar.kernels.ragged import pick
from kgstar.models.base import ENTITIES, Model
from kgstar.models.regions import Region
from kgstar.training.layout import Batch, Layout
from kgstar.training.settings import Settings
from kgstar.training.tensors import load_tensors, save_tensors


@dataclass(frozen=True)
class Embedding:
    model: Model
    settings: Settings
    layout: Layout
    tables: dict[str, Tensor]

    @property
    def device(self) -> torch.device:
        return self.tables[ENTITIES].device

    def save(self, stem: Path) -> None:
        layout = {f"layout.{name}": tensor for name, tensor in self.layout.tensors().items()}
        save_tensors(self.tables | layout, stem.with_suffix(".safetensors"))
        stem.with_suffix(".json").write_bytes(msgspec.json.encode(self.settings))

    @classmethod
    def load(cls, stem: Path, model: Model, device: torch.device) -> Embedding:
        settings = msgspec.json.decode(stem.with_suffix(".json").read_bytes(), type=Settings)
        stored = load_tensors(stem.with_suffix(".safetensors"))
        parts = (stored[f"layout.{name}"].to(device) for name in ("pair_codes", "anchor_odds", "value_odds"))
        layout, tables = Layout(stored["layout.sizes"], *parts), {}
        for name, table in model.tables(settings.dimension).items():
            tables[name] = stored[name].to(device)
            if tables[name].shape != layout.shape_of(table):  # kernels trust these shapes
                raise ValueError(f"the table {name} has the wrong shape")
        return cls(model, settings, layout, tables)

    def points(self, entities: Tensor | None = None) -> Tensor:
        return self.model.points(pick(self.tables[ENTITIES], entities))

    def region(self, batch: Batch, anchors: Tensor | None = None) -> tuple[Region, Tensor]:
        """The questions' regions, and the odds of their own terms. Any points can stand in for the anchors."""
        anchors, values = self.points(batch.anchor) if anchors is None else anchors, self.points(batch.value)
        asked, own_odds = self.layout.look_up(
            self.model, self.settings.dimension, batch, anchors, values, lambda name, ids: pick(self.tables[name], ids)
        )
        return self.model.region(asked), own_odds
