"""Training, asking and completing."""

from kgstar.api.base import WorkspaceBase


class Learning(WorkspaceBase):
    pass
