"""Masks: their positions over time, their drawing, and the list of what they covered."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from spotter.core.geometry import Array, Rectangle, expand_quad, measure_quad

MaskStyle = Literal["fill", "blur"]
_END_MARGIN, _SIDE_MARGIN = 0.6, 0.18  # Text heights, along and across the line.
_BLUR_CELL_SIZE = 1.0  # Mask heights that are averaged to one sample.
_MIN_SHARED_AREA = 0.6  # Fraction of the smaller of two masks that cover the same text.


@dataclass(frozen=True, slots=True)
class Redaction:
    """Text that was covered in [start, end) seconds. The text itself is omitted."""

    start: float
    end: float
    rectangle: Rectangle  # Left, top, right and bottom in pixels, around all of its positions.
    rule: str  # A preset name, "match" or "all".


class Mask:
    """The area that covers `line_quad` in one frame. `owner` identifies it between frames."""

    def __init__(self, line_quad: Array, owner: object, rule: str) -> None:
        self.line_quad, self.owner, self.rule = line_quad, owner, rule
        self.quad = expand_quad(line_quad, _END_MARGIN, _SIDE_MARGIN, _END_MARGIN, _SIDE_MARGIN)
        xs, ys = self.quad.T.tolist()
        left, top = math.floor(min(xs)), math.floor(min(ys))
        self.rectangle = left, top, math.ceil(max(xs)), math.ceil(max(ys))


class Trajectory:
    """A line's `quads` at `times` in frames of `shape`, interpolated, and constant until `end`."""

    def __init__(
        self, times: list[float], quads: list[Array], end: float, shape: tuple[int, ...], rule: str
    ) -> None:
        self.start, self.end = times[0], end
        self._times, self._quads, self._shape, self._rule = times, quads, shape, rule
        self._mask: Mask | None = None
        self._mask_key: object = None

    def get_mask(self, time: float, shape: tuple[int, ...]) -> Mask:
        """Return the mask at `time`, scaled to a frame of `shape` (height, width)."""
        index = max(bisect_right(self._times, time) - 1, 0)
        quad, *next_quads = self._quads[index : index + 2]
        is_moving = bool(next_quads) and next_quads[0] is not quad
        key = index, shape, time if is_moving else None
        if self._mask is None or key != self._mask_key:
            if is_moving:
                start, end = self._times[index : index + 2]
                quad = quad + (next_quads[0] - quad) * ((time - start) / (end - start))
            scale = shape[1] / self._shape[1], shape[0] / self._shape[0]
            self._mask, self._mask_key = Mask(quad * scale, self, self._rule), key
        return self._mask


def draw_masks(image: Array, masks: Sequence[Mask], style: MaskStyle) -> Array:
    """Cover `masks` in the BGR `image`, in place, and return it."""
    for mask in masks:
        corners = np.rint(mask.quad).astype(np.int32)
        if style == "fill":
            cv2.fillConvexPoly(image, corners, (0, 0, 0))
            continue
        left, top, right, bottom = clip_rectangle(mask.rectangle, image.shape)
        if left < right and top < bottom:
            patch, cell_size = image[top:bottom, left:right], measure_quad(mask.quad)[1]
            size = patch.shape[1::-1]
            coarse_size = [math.ceil(side / (_BLUR_CELL_SIZE * cell_size)) for side in size]
            coarse = cv2.resize(patch, coarse_size, interpolation=cv2.INTER_AREA)
            inside = np.zeros(patch.shape[:2], np.uint8)
            cv2.fillConvexPoly(inside, corners - (left, top), 1)
            np.copyto(patch, cv2.resize(coarse, size), where=inside[..., None] > 0)
    return image


def clip_rectangle(rectangle: Rectangle, shape: tuple[int, ...]) -> Rectangle:
    left, top, right, bottom = rectangle
    return max(left, 0), max(top, 0), min(right, shape[1]), min(bottom, shape[0])


def measure_shared_area(first: Rectangle, second: Rectangle) -> tuple[float, float]:
    """Return the area of the intersection as a fraction of `first` and of `second`."""
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    if width <= 0 or height <= 0:
        return 0.0, 0.0
    first_area, second_area = ((r[2] - r[0]) * (r[3] - r[1]) for r in (first, second))
    return width * height / first_area, width * height / second_area


class RedactionLog:
    """Merges the masks of each text into one `Redaction`."""

    def __init__(self) -> None:
        self._entries: list[Redaction] = []
        self._indices: dict[object, int] = {}  # Of the previous frame's masks, by owner.

    def add_frame(
        self, masks: Sequence[Mask], start: float, end: float, shape: tuple[int, ...]
    ) -> None:
        indices = {
            mask.owner: self._indices[mask.owner] for mask in masks if mask.owner in self._indices
        }
        for mask in masks:
            left, top, right, bottom = rectangle = clip_rectangle(mask.rectangle, shape)
            if left >= right or top >= bottom:
                continue
            if mask.owner not in indices:
                shared = (
                    indices[other.owner]
                    for other in masks
                    if other.owner in indices
                    and max(measure_shared_area(rectangle, other.rectangle)) > _MIN_SHARED_AREA
                )
                indices[mask.owner] = next(shared, len(self._entries))
            if (index := indices[mask.owner]) == len(self._entries):
                self._entries.append(Redaction(start, end, rectangle, mask.rule))
            entry = self._entries[index]
            x0, y0, x1, y1 = entry.rectangle
            rectangle = min(left, x0), min(top, y0), max(right, x1), max(bottom, y1)
            self._entries[index] = Redaction(entry.start, end, rectangle, entry.rule)
        self._indices = indices

    def get_redactions(self) -> list[Redaction]:
        return sorted(self._entries, key=lambda entry: (entry.start, entry.rectangle[1::-1]))
