"""Combining frames over time, so that what moves behind a static line disappears."""

import numpy as np

from spotter.core.boxes import HEIGHT, get_padded_bounds
from spotter.core.geometry import Array
from spotter.core.types import FramePlanes

_MARGIN = np.array([0, 0, 2, 0, 0, 0], np.float32)  # Text heights added to the box.
_MAX_FRAME_COUNT = 64  # Then it restarts, so that an undetected change does not persist.
_MIN_MOTION_RANGE = 40  # Gray levels; a pixel that varies less shows noise, not motion.


class FrameIntegrator:
    """A static pixel takes its mean. Any other takes the value least like the strokes."""

    def __init__(self, box: Array, frame: FramePlanes, is_light: bool) -> None:
        left, top, right, bottom = get_padded_bounds(box + box[HEIGHT] * _MARGIN)
        self._window = np.s_[max(top, 0) : max(bottom, 1), max(left, 0) : max(right, 1)]
        self._select = np.minimum if is_light else np.maximum
        self._restart(frame)

    def _restart(self, frame: FramePlanes) -> None:
        self._extreme = frame.luma[self._window].copy()
        self._sum = np.zeros(self._extreme.shape, np.float32)
        self.frame_count = self.read_count = 0  # The frames added now, and when last composed.

    def add_frame(self, frame: FramePlanes) -> None:
        if self.frame_count == _MAX_FRAME_COUNT:
            self._restart(frame)
        pixels = frame.luma[self._window]
        self._select(self._extreme, pixels, out=self._extreme)
        self._sum += pixels
        self.frame_count += 1

    def compose(self, luma: Array) -> Array:
        """Return a copy of `luma` with the combined frames in place of the line."""
        composite, self.read_count = luma.copy(), self.frame_count
        mean = self._sum / self.frame_count
        is_moving = abs(mean - self._extreme) > _MIN_MOTION_RANGE / 2
        composite[self._window] = np.where(is_moving, self._extreme, mean)
        return composite
