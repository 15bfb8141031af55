"""Adding statements, and describing what the workspace holds."""

from kgstar.api.base import WorkspaceBase


class Reading(WorkspaceBase):
    pass
