"""`python -m kgstar`, which is what torchrun starts."""

import pkgutil

pkgutil.resolve_name("kgstar.cli.main:main")(prog_name="kgstar")
