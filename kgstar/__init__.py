"""Complete RDF-star knowledge graphs. Start with `Workspace`."""

from kgstar.api.workspace import Workspace
from kgstar.errors import KgstarError

__all__ = ["KgstarError", "Workspace"]
