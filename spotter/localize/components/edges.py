"""Connected components of a region's edges: letters, runs of letters, and clutter."""

import cv2
import numpy as np

from spotter.core.geometry import Array
from spotter.localize.components.features import compute_component_features

# Lengths are in px of a region's crop, in which the text is 18 to 40 px high.
_HEIGHT_RANGE = 9, 60  # Of a component, from a small lowercase letter to a rotated word.
_CANNY_THRESHOLDS = 0.25, 0.45  # Fractions of the local maximum gradient: contrast invariant.
_NEIGHBORHOOD = np.ones((13, 13), np.uint8)
_MIN_LOCAL_GRADIENT = 100  # Sobel units (a step of 25 gray levels); limits the normalization gain.
_NORMALIZED_GRADIENT = 256  # The local maximum gradient after normalization.
_LINE_KERNELS = np.ones((1, 41), np.uint8), np.ones((49, 1), np.uint8)  # Longer than any stroke.


def find_components(image: Array) -> tuple[Array, Array]:
    """Return the (n, 4) rectangles and (n, 15) features of the components of text height."""
    dx, dy = cv2.spatialGradient(image, borderType=cv2.BORDER_REPLICATE)
    gradient = np.abs(dx) + np.abs(dy)
    edges = _remove_straight_lines(_detect_edges(dx, dy, gradient))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(edges)
    heights = stats[1:, cv2.CC_STAT_HEIGHT]
    selected_labels = (
        np.flatnonzero((_HEIGHT_RANGE[0] <= heights) & (heights <= _HEIGHT_RANGE[1])) + 1
    )
    top_left = stats[selected_labels, :2].astype(np.int64)
    rectangles = np.hstack([top_left, top_left + stats[selected_labels, 2:4]])
    return rectangles, compute_component_features(
        image, gradient, labels, selected_labels, rectangles
    )


def _detect_edges(dx: Array, dy: Array, gradient: Array) -> Array:
    local_maximum = np.maximum(cv2.dilate(gradient, _NEIGHBORHOOD), _MIN_LOCAL_GRADIENT)
    dx, dy = (
        cv2.divide(derivative, local_maximum, scale=_NORMALIZED_GRADIENT) for derivative in (dx, dy)
    )
    return cv2.Canny(
        dx,
        dy,
        _CANNY_THRESHOLDS[0] * _NORMALIZED_GRADIENT,
        _CANNY_THRESHOLDS[1] * _NORMALIZED_GRADIENT,
    )


def _remove_straight_lines(edges: Array) -> Array:
    """Remove underlines and sign borders, which would connect all characters that touch them."""
    horizontal, vertical = (
        cv2.morphologyEx(edges, cv2.MORPH_OPEN, line_kernel) for line_kernel in _LINE_KERNELS
    )
    return cv2.subtract(edges, cv2.max(horizontal, vertical))
