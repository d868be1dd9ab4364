"""Global motion between consecutive frames."""

import cv2
import numpy as np

from spotter.core.geometry import Array

_MAX_CORRELATION_PIXELS = 40_000  # Frames are reduced to this size for phase correlation.
_THUMBNAIL_SIZE = 64, 40
_MIN_SCENE_CORRELATION = 0.8  # Of the thumbnails of two frames that show one scene.
_MIN_SCENE_DEVIATION = 7  # Gray levels; a flatter thumbnail correlates with anything.


def estimate_shift(previous: Array, current: Array) -> tuple[float, float]:
    """Return the dominant translation (dx, dy) from `previous` to `current`, in their pixels.

    Overlays are static, so the phase correlation's peak at zero is ignored.
    """
    height, width = current.shape
    scale = min((_MAX_CORRELATION_PIXELS / current.size) ** 0.5, 1)
    size = tuple(cv2.getOptimalDFTSize(max(round(side * scale), 8)) for side in (width, height))
    first, second = (
        np.fft.rfft2(cv2.resize(image, size).astype(np.float32)) for image in (previous, current)
    )
    spectrum = second * first.conj()
    correlation = np.fft.irfft2(spectrum / (np.abs(spectrum) + 1e-3), size[::-1])
    correlation[0, 0] = 0
    row, column = divmod(int(correlation.argmax()), size[0])
    dx, dy = (
        (index + side // 2) % side - side // 2
        for index, side in zip((column, row), size, strict=True)
    )
    return dx * width / size[0], dy * height / size[1]


def is_same_scene(previous: Array, current: Array) -> bool:
    """Return whether two dissimilar frames show one scene, shifted, relit or partly occluded."""
    width, height = _THUMBNAIL_SIZE
    first, second = (
        cv2.resize(
            cv2.resize(image, (4 * width, 4 * height)),
            _THUMBNAIL_SIZE,
            interpolation=cv2.INTER_AREA,
        )
        for image in (previous, current)
    )
    center = first[height // 5 : -height // 5, width // 5 : -width // 5]
    correlation = cv2.matchTemplate(second, center, cv2.TM_CCOEFF_NORMED).max()
    return bool(center.std() > _MIN_SCENE_DEVIATION and correlation > _MIN_SCENE_CORRELATION)
