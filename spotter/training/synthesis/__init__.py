"""Synthetic text for training, tests and the sample clips."""
