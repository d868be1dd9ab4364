"""Estimation of the fill color of a line's glyphs."""

import cv2
import numpy as np

from spotter.core.geometry import Array
from spotter.output.line_images import LineSample
from spotter.results import TextStyle

Color = tuple[int, ...]  # Red, green and blue, 0 to 255.
_MAX_TEXT_HEIGHT = 32  # Pixels; larger text is subsampled.
_THRESHOLD_FRACTIONS = 0.5, 0.7, 0.85  # Of the gray range, from the background towards the fill.
_DARK_FILL_WEIGHT = 0.75  # Below 1, because dark shapes are more often shadows than light ones.
_STYLE_WEIGHT = 3  # The factor in favor of the polarity that the tracker measured.
_STROKE_CORE_FRACTION = 0.3  # Of the glyph pixels; the others are blended with their surroundings.


def estimate_fill_color(sample: LineSample, style: TextStyle | None = None) -> Color:
    """Return the median color of the glyphs' stroke cores.

    The glyphs are light or dark, whichever gives more solid shapes clear of the line's border. The
    background touches the border, and an outline is hollow.
    """
    left, top = np.maximum(sample.quad.min(axis=0), 0).astype(int).tolist()
    right, bottom = np.maximum(sample.quad.max(axis=0) + 1, 0).astype(int).tolist()
    step = max(int(sample.text_height / _MAX_TEXT_HEIGHT), 1)
    image = sample.image[top:bottom:step, left:right:step]
    image = np.ascontiguousarray(image if image.size else sample.image)
    gray = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    light_score, mask = _find_glyphs(gray)
    dark_score, dark_mask = _find_glyphs(inverted := cv2.bitwise_not(gray))
    weight = _DARK_FILL_WEIGHT
    if style:
        weight *= _STYLE_WEIGHT if style.contrast < 0 else 1 / _STYLE_WEIGHT
    if max(dark_score, 0) * weight > max(light_score, 0):
        gray, mask = inverted, dark_mask
    indices = np.flatnonzero(mask) if mask.any() else np.arange(gray.size)
    count = max(int(len(indices) * _STROKE_CORE_FRACTION), 1)
    core_indices = indices[np.argsort(gray.ravel()[indices], kind="stable")[-count:]]
    return tuple(np.sort(image.reshape(-1, 3)[core_indices], axis=0)[count // 2, ::-1].tolist())


def _find_glyphs(gray: Array) -> tuple[int, Array]:
    """Return the area less the holes of the light enclosed shapes, and their 0 or 1 mask."""
    minimum, maximum, _, _ = cv2.minMaxLoc(gray)
    scores, masks = [], []
    for fraction in _THRESHOLD_FRACTIONS:
        threshold = minimum + fraction * (maximum - minimum)
        mask = _clear_border(cv2.threshold(gray, threshold, 1, cv2.THRESH_BINARY)[1], 8)
        scores.append(cv2.countNonZero(mask) - cv2.countNonZero(_clear_border(1 - mask, 4)))
        masks.append(mask)
    return sum(scores), masks[scores.index(max(scores))]


def _clear_border(mask: Array, connectivity: int) -> Array:
    """Return `mask` without the components that touch its border."""
    padded = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=1)
    cv2.floodFill(padded, None, (0, 0), 0, flags=connectivity)
    return padded[1:-1, 1:-1]


def format_color(color: Color) -> str:
    return f"#{bytes(color).hex()}"
