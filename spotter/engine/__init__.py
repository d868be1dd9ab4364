"""The engine: the only package that connects the stages."""
