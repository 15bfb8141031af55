"""Asking a trained model: ranking, the search for what is missing, and confidences."""
