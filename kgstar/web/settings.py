"""The options of `serve` that requests depend on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    reviewer: str | None
    assume: float | None
    timeout: float
    model: str | None
    device: str | None
