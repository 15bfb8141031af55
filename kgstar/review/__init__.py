"""A curator's decisions, and what follows from them."""
