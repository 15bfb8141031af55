"""One file per output form."""

from kgstar.writers.formats import FORMATS, check_output

__all__ = ["FORMATS", "check_output"]
