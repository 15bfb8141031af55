"""Writing the graph and its proposals to files."""

from kgstar.api.base import WorkspaceBase


class Writing(WorkspaceBase):
    pass
