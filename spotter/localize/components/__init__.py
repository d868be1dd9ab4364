"""Hanif and Prevost's localizer: edge components, classified and grouped into words."""

from spotter.localize.components.localizer import ComponentsLocalizer

__all__ = ["ComponentsLocalizer"]
