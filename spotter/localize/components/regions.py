"""The union of the cascade's detections, as one region per connected component."""

from dataclasses import dataclass

import cv2
import numpy as np

from spotter.cascade.features import BLOCK_HEIGHT, BLOCK_WIDTH, GRID_SIZE
from spotter.cascade.pyramid import Pyramid, crop_with_padding
from spotter.cascade.scan import Scan
from spotter.core.geometry import Array, Rectangle

_CROP_SCALE = 2  # Relative to the region's level, on which the edges of characters merge.
_BLOCK_SIZE = np.array([BLOCK_WIDTH, BLOCK_HEIGHT])
_MARGIN = (
    4,
    2,
)  # Blocks in x and y around a window, for the parts of its word that no window covers.


@dataclass(frozen=True)
class CandidateRegion:
    level: int
    rectangle: Rectangle  # in the level's pixels
    centers: Array  # (n, 2) window centers, in crop pixels

    def crop_image(self, pyramid: Pyramid) -> Array:
        if self.level:
            left, top, right, bottom = (_CROP_SCALE * side for side in self.rectangle)
            return crop_with_padding(pyramid.levels[self.level - 1], (left, top, right, bottom))
        return cv2.resize(
            crop_with_padding(pyramid.levels[0], self.rectangle),
            None,
            fx=_CROP_SCALE,
            fy=_CROP_SCALE,
        )

    def to_image_coordinates(self, rectangles: Array, pyramid: Pyramid) -> Array:
        """Convert (n, 4) `rectangles` from crop pixels to image pixels."""
        level_rectangles = rectangles / _CROP_SCALE + self.rectangle[:2] * 2
        height, width = pyramid.luma.shape
        return np.asarray(
            np.clip(level_rectangles / pyramid.scales[self.level], 0, (width, height) * 2)
        )

    def count_windows(self, rectangles: Array) -> Array:
        """Count the windows centered in each of the (n, 4) `rectangles`, given in crop pixels."""
        top_left, bottom_right = rectangles[:, None, :2], rectangles[:, None, 2:]
        return np.asarray(
            ((top_left <= self.centers) & (self.centers <= bottom_right)).all(2).sum(1)
        )


def find_regions(scan: Scan) -> list[CandidateRegion]:
    """Return the regions of each level separately, so that a region's text has one scale."""
    return [
        region
        for level in range(len(scan.pyramid.levels))
        for region in _find_level_regions(scan, level)
    ]


def _find_level_regions(scan: Scan, level: int) -> list[CandidateRegion]:
    windows = scan.find_survivors(level)
    if not len(windows):
        return []
    centers = (windows[:, :2] + windows[:, 2:]) // 2
    height, width = scan.pyramid.levels[level].shape
    column, row = (centers // _BLOCK_SIZE).T
    blocks = np.zeros((height // BLOCK_HEIGHT + 1, width // BLOCK_WIDTH + 1), np.uint8)
    blocks[row, column] = 1
    kernel_width, kernel_height = (GRID_SIZE + 2 * margin for margin in _MARGIN)
    # With an even side, the anchor puts a window's center on a block's top left corner.
    anchor = kernel_width // 2 - 1, kernel_height // 2 - 1
    union = cv2.dilate(blocks, np.ones((kernel_height, kernel_width), np.uint8), anchor=anchor)
    label_count, labels, stats, _ = cv2.connectedComponentsWithStats(union, connectivity=4)
    top_left = stats[:, :2] * _BLOCK_SIZE
    rectangles = np.hstack(
        [top_left, np.minimum(top_left + stats[:, 2:4] * _BLOCK_SIZE, (width, height))]
    )
    window_labels = labels[row, column]
    return [
        CandidateRegion(
            level,
            tuple(rectangles[n].tolist()),
            (centers[window_labels == n] - top_left[n]) * _CROP_SCALE,
        )
        for n in range(1, label_count)
    ]
