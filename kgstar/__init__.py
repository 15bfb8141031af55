"""Complete RDF-star knowledge graphs. Start with `Workspace`."""

from kgstar.api.workspace import Workspace
from kgstar.errors import KgstarError
from kgstar.torchrun import workers

__all__ = ["KgstarError", "Workspace", "workers"]
