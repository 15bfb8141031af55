"""What the graph itself says for a candidate: rules, shared statements and similar entities."""
