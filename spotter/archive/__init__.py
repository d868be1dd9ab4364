"""Batch indexing of a directory of videos and images, and full-text search of the index."""
