"""The store and its queries."""
