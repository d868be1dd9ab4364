"""The recent frames, in which the appearance of a line is dated."""

from collections import deque
from dataclasses import replace
from itertools import islice

import numpy as np

from spotter.appearance.registration import track_backward
from spotter.core.geometry import Array
from spotter.core.types import FramePlanes

_MAX_PIXELS = 40_000_000  # Bounds the buffered frames, whatever their size and rate.
_MAX_FULL_SIZE_PIXELS = 500_000  # Larger frames are buffered at half size only.
_NO_LUMA = np.empty((0, 0), np.uint8)


class FrameHistory(deque[FramePlanes]):
    """The current frame, then the earlier ones."""

    def add_frame(self, frame: FramePlanes, max_age: float) -> None:
        is_large = frame.luma.size > _MAX_FULL_SIZE_PIXELS
        self.appendleft(replace(frame, luma=_NO_LUMA) if is_large else frame)
        max_count = _MAX_PIXELS / frame.half.size
        while len(self) > 2 and (frame.time - self[-1].time > max_age or len(self) > max_count):
            self.pop()

    def backdate(self, box: Array, min_time: float) -> list[tuple[float, Array]]:
        """Return the times and boxes of the text at `box`, from its appearance until now."""
        earlier = (frame for frame in islice(self, 1, None) if frame.time >= min_time)
        return [(self[0].time, box), *track_backward(box, self[0], earlier)][::-1]
