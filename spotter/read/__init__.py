"""Readers: the text inside a box."""
