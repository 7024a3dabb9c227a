"""Synthetic smears and testis sections with known truth, for training, tests and the demo."""
