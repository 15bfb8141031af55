"""The public API: each file adds one group of verbs to `Workspace`."""
