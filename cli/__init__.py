"""The `kgstar` command: one small module per verb, over the public API."""
