"""Redaction of text in videos and images."""
