"""An image pyramid with one level per octave, so that any text is 9 to 20 px high on one level."""

import cv2
import numpy as np
from numpy import uint16

from spotter.core.geometry import Array, Rectangle
from spotter.core.kernel import kernel

MIN_TEXT_HEIGHT = 9.0  # px on a level
_MIN_LEVEL_SIDE = 12  # px; on the coarsest level, one line of text fills the image.
# (maximum area in px, scale): small images have small text, and are cheap to scan upscaled.
_UPSCALE_FACTORS = ((120_000, 2.0), (320_000, 1.5))


def select_finest_scale(height: int, width: int, min_height: float | None) -> float:
    """Return the scale of level 0 for an image size and an optional minimum text height in px."""
    if min_height is not None:
        return MIN_TEXT_HEIGHT / min_height
    return next(
        (factor for max_area, factor in _UPSCALE_FACTORS if height * width <= max_area), 1.0
    )


def downsample_image(image: Array) -> Array:
    """Return the mean of each 2x2 px block, dropping an odd last row or column."""
    if min(image.shape) < 2:
        return np.ascontiguousarray(image[::2, ::2])
    return _average_blocks(np.ascontiguousarray(image))


@kernel
def _average_blocks(image: Array) -> Array:
    """Average 2x2 px blocks. Unlike `cv2.resize`, this wakes no thread pool per frame."""
    half = np.empty((image.shape[0] // 2, image.shape[1] // 2), np.uint8)
    for row in range(len(half)):
        upper, lower, means = image[2 * row], image[2 * row + 1], half[row]
        for x in range(len(means)):
            total = uint16(upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2)
            means[x] = total >> 2
    return half


class Pyramid:
    def __init__(self, luma: Array, scale: float = 1.0, half: Array | None = None) -> None:
        """Build the levels from `scale` down. `half` is `downsample_image(luma)`, if available."""
        self.luma, level, factor = luma, luma, scale

        def halve_level(image: Array) -> Array:
            return half if image is luma and half is not None else downsample_image(image)

        while factor <= 0.5:
            level, factor = halve_level(level), factor * 2
        if factor != 1 and min(level.shape) * factor >= 1:
            level = cv2.resize(level, None, fx=factor, fy=factor)
        self.levels = [level]
        while min(self.levels[-1].shape) >= 2 * _MIN_LEVEL_SIDE:
            self.levels.append(halve_level(self.levels[-1]))
        self.scales = [scale / 2**index for index in range(len(self.levels))]


def crop_with_padding(image: Array, rectangle: Rectangle) -> Array:
    """Copy `rectangle`, which must overlap `image`, replicating the edge pixels outside it."""
    left, top, right, bottom = rectangle
    height, width = image.shape
    inside = image[max(top, 0) : bottom, max(left, 0) : right]
    padding = max(-top, 0), max(bottom - height, 0), max(-left, 0), max(right - width, 0)
    return cv2.copyMakeBorder(inside, *padding, cv2.BORDER_REPLICATE)
