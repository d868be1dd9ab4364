"""Grouping of timed lines into the slides and scrolled pages of a lecture or screencast."""
