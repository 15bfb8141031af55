"""SPARQL-star over the graph and its proposals."""

from kgstar.api.base import WorkspaceBase


class Querying(WorkspaceBase):
    pass
