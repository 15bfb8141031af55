"""The entry point of the Python API."""

from kgstar.api.learning import Learning
from kgstar.api.querying import Querying
from kgstar.api.reading import Reading
from kgstar.api.writing import Writing


class Workspace(Reading, Learning, Querying, Writing):
    """One folder that holds a graph, its models and its proposals. Each method is the command of the same name."""
