"""Synthesis and one trainer per model. Imports the stages; they never import it."""
