"""Statements as columns, the term dictionary, and their encoding to ids."""
