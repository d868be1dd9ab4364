"""The style and the motion of a word, which tell text on different surfaces apart."""

import math
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from spotter.appearance.patches import create_template
from spotter.appearance.registration import (
    MIN_CORRELATION,
    MIN_GAIN,
    NEAR_RADIUS,
    WIDE_RADIUS,
    register,
)
from spotter.core.geometry import Array
from spotter.core.types import FramePlanes

_MOTION_FRAMES = 3  # Motion is measured against the frame this many before.
MIN_SPEED = 0.25  # Pixels per frame, below which text is static.
_QUANTILES = np.array([0.02, 0.5, 0.98])
_STYLE_TOLERANCE = 0.18  # Of the contrast, for the light and the dark level of one style.


def measure_levels(luma: Array, box: Array) -> list[int]:
    """Return the dark, the median and the light gray level of the text at `box`."""
    x, y, length, height, angle, _ = box.tolist()
    size = int(length) + 1, int(0.8 * height) + 1
    crop = cv2.getRectSubPix(luma, size[::-1] if abs(angle) > 1 else size, (round(x), round(y)))
    counts = cv2.calcHist([crop], [0], None, [256], [0, 256]).cumsum()
    return [int(level) for level in np.searchsorted(counts, _QUANTILES * crop.size)]


class Surface:
    """The style and the motion of the text at `box`, each measured on first use."""

    def __init__(self, box: Array, frame: FramePlanes, history: Sequence[FramePlanes]) -> None:
        """`history` is `frame` as buffered, followed by the earlier frames."""
        self._box, self._luma, self._history = box, frame.luma, history

    @cached_property
    def levels(self) -> list[int]:
        return measure_levels(self._luma, self._box)

    @property
    def contrast(self) -> float:
        return self.levels[-1] - self.levels[0]

    @cached_property
    def speed(self) -> float | None:
        """Pixels per frame, or None if it has just appeared."""
        template, step = create_template(self._history[0], self._box), 0 * self._box
        for age in dict.fromkeys([1, min(_MOTION_FRAMES, len(self._history) - 1)]):
            earlier, guess = self._history[age], self._box + step * age
            radius = WIDE_RADIUS if age == 1 else NEAR_RADIUS + 1
            box, correlation, gain, _, _ = register(
                earlier.luma, earlier.half, guess, *template, radius, True
            )
            if correlation < MIN_CORRELATION + 0.1 or gain < MIN_GAIN:
                # A single jump is a similar word of the previous text.
                return 0 if age > 1 and not step.any() else None
            step[:2] = (box[:2] - self._box[:2]) / age
        return math.hypot(*step[:2].tolist())

    def has_style_of(
        self, other: Surface, tolerance: float = _STYLE_TOLERANCE, *, uses_median: bool = True
    ) -> bool:
        dark, median, light = (abs(a - b) for a, b in zip(self.levels, other.levels, strict=True))
        # The median also varies with the background.
        difference = max(dark, median / 3 if uses_median else 0, light)
        return difference < tolerance * max(self.contrast, other.contrast)

    def is_separate_from(self, other: Surface, *, may_grow: bool = False) -> bool:
        """Return whether both style and motion differ. Neither suffices: a highlighted word has
        its own style, and under a zoom each word has its own motion. If the line `may_grow`, a
        word that just appeared belongs to a static neighbor."""
        if self.has_style_of(other) or len(self._history) < 2:
            return False
        speeds = [speed for speed in (self.speed, other.speed) if speed is not None]
        if len(speeds) == 2:
            return max(speeds) > MIN_SPEED + 2 * min(speeds)
        return bool(speeds) and (
            speeds[0] > MIN_SPEED
            or not (may_grow or self.has_style_of(other, 2 * _STYLE_TOLERANCE))
        )
