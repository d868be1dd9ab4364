"""The part of a frame in which text is reported: the regions, without the exclusions."""

from collections.abc import Sequence

from spotter.config import EngineConfig
from spotter.core.boxes import is_centered_in
from spotter.core.geometry import Array, Rectangle


class Viewport:
    def __init__(self, config: EngineConfig, shape: tuple[int, ...]) -> None:
        """`shape` is the frame's (height, width). Raises UsageError for a region outside it."""
        height, width = shape
        regions = [region.to_rectangle(width, height) for region in config.regions]
        self.rectangles = regions or [(0, 0, width, height)]
        self.is_restricted = bool(config.regions or config.exclusions)
        self._exclusions = [region.to_rectangle(width, height) for region in config.exclusions]

    def contains(self, boxes: Array) -> Array:
        """Return which of the (n, 6) `boxes` have their center in the viewport."""
        is_inside = is_centered_in(boxes, self.rectangles)
        return (
            is_inside & ~is_centered_in(boxes, self._exclusions) if self._exclusions else is_inside
        )

    def clip_rectangles(self, rectangles: Sequence[Rectangle]) -> list[Rectangle]:
        """Return the parts of `rectangles` that lie in the regions."""
        parts = (
            (max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3]))
            for a in rectangles
            for b in self.rectangles
        )
        return [part for part in parts if part[0] < part[2] and part[1] < part[3]]
