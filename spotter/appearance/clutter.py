"""Texture that the reader rejected, remembered so that a moving scene is not read repeatedly."""

import math

import numpy as np

from spotter.appearance.patches import Template, create_template
from spotter.appearance.registration import GOOD_CORRELATION, WIDE_RADIUS, register
from spotter.core.boxes import HEIGHT, LENGTH, NO_BOXES, intersect_boxes, is_centered_in
from spotter.core.geometry import Array, Rectangle
from spotter.core.types import FramePlanes

_MAX_MASK_HEIGHT = 40  # Pixels. Small text may appear on taller clutter and hardly change it.


class ClutterCache:
    def __init__(self, timeout: float) -> None:
        self._timeout, self._found = timeout, NO_BOXES
        # The expiry time, the time and box of the last match, pixels per second, and the template.
        self._entries: list[tuple[float, float, Array, Array, Template]] = []

    def add_box(self, frame: FramePlanes, box: Array) -> None:
        expiry, template = frame.time + self._timeout, create_template(frame, box)
        self._entries.append((expiry, frame.time, box, 0 * box, template))

    def find_boxes(self, frame: FramePlanes, scanned: list[Rectangle]) -> Array:
        """Return the (n, 6) boxes in `scanned` of clutter that moved and is otherwise unchanged.
        What does not move may be a caption that deserves a second reading."""
        entries, self._entries, found = [e for e in self._entries if e[0] > frame.time], [], []
        for entry in entries:
            expiry, time, box, velocity, template = entry
            guess = box + velocity * (frame.time - time)
            if not is_centered_in(guess[None], scanned)[0]:
                self._entries.append(entry)
                continue
            match, correlation, gain, _, _ = register(
                frame.luma, frame.half, guess, *template, WIDE_RADIUS, False
            )
            has_moved = velocity.any() or math.dist(match[:2].tolist(), box[:2].tolist()) > 1
            if has_moved and correlation > GOOD_CORRELATION and 0.7 < gain < 1.3:
                velocity[:2] = (match[:2] - box[:2]) / max(frame.time - time, 1e-3)
                self._entries.append((expiry, frame.time, match, velocity, template))
                found.append(match)
        self._found = np.array(found, np.float32).reshape(-1, 6)
        return np.asarray(self._found[self._found[:, HEIGHT] < _MAX_MASK_HEIGHT])

    def remove_matches(self, boxes: Array) -> Array:
        """Return the detected `boxes` that are not the clutter that `find_boxes` last found."""
        overlap = intersect_boxes(boxes, self._found) * (
            boxes[:, HEIGHT, None] > 0.6 * self._found[:, HEIGHT]
        )
        return np.asarray(boxes[overlap.sum(1) < 0.6 * boxes[:, LENGTH] * boxes[:, HEIGHT]])
