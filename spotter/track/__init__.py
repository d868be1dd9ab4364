"""Tracks for the position of each line of text, and segments for its content."""
