"""Localizers: word boxes in the regions that pass the cascade."""
