"""Telling a job at its start that it cannot fit in memory."""

from collections.abc import Sequence
from pathlib import Path

import psutil
import torch

from kgstar.completion.finders import MOST_QUESTIONS
from kgstar.errors import KgstarError
from kgstar.training.settings import Settings, Shape

# In bytes, fitted to the peaks that `benchmarks.scale` measures.
LIBRARIES, PER_QUESTION = 0.6e9, 220
PER_SEARCHED, PER_REHEARSED = 105, 2200  # more for each question of a search, and of the sample that it is learnt on
_CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> int:
    limits = (path.read_text().strip() for path in _CONTAINER_LIMITS if path.is_file())
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdecimal())])


def check_memory(shape: Shape, members: Sequence[Settings], device: torch.device, searching: bool) -> None:
    """A search holds the entities' numbers about three times: as trained, as laid out for it, and as directions."""
    graph, limit = LIBRARIES + PER_QUESTION * shape.questions, memory_limit()
    if searching:
        graph += PER_SEARCHED * shape.questions + PER_REHEARSED * min(shape.questions, MOST_QUESTIONS)
    per_dimension = 4 * shape.entities * (3 if device.type == "cpu" else 1)
    needed = graph + per_dimension * sum(member.dimension * member.parts for member in members)
    if needed <= limit:
        return
    fitting = int((0.9 * limit - graph) / per_dimension / len(members)) // 8 * 8
    advice = (
        f"Use --parts 1 --dimension {min(fitting, 192)}"
        if fitting >= 16
        else f"Ingest at most {int(shape.facts * 0.9 * limit / needed):,} statements (see --limit and --property)"
    )
    raise KgstarError(
        f"This job needs about {needed / 1e9:.1f} GB of memory, and there are {limit / 1e9:.1f} GB."
        f" {advice}, or a larger machine."
    )
