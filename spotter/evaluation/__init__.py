"""Labeled datasets, and the metrics that score an engine on them."""
