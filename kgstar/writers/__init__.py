"""One file per output form."""

from kgstar.writers.formats import FORMATS, Format, check_output

__all__ = ["FORMATS", "Format", "check_output"]
