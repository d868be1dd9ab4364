"""Measurements of how a line of text looks and moves. They know nothing of tracks."""
