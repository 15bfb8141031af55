"""Batches, the optimiser, the training loop and evaluation."""
