"""The entry point of the Python API."""

from kgstar.api.completing import Completing
from kgstar.api.querying import Querying


class Workspace(Completing, Querying):
    """One folder that holds a graph, its models and its proposals. Each method is the command of the same name."""
