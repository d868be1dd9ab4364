"""The network localizer: word boxes in the regions that pass the cascade."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from spotter.cascade.pyramid import Pyramid, crop_with_padding
from spotter.cascade.scan import Scan
from spotter.core.boxes import HEIGHT, NO_BOXES, SCORE
from spotter.core.geometry import Array, Rectangle
from spotter.core.onnx_model import load_onnx_model, space_to_depth
from spotter.core.thread_pool import ThreadPool
from spotter.localize.filtering import filter_boxes, is_covered, suppress_overlaps
from spotter.localize.maps import CELL_SIZE, INPUT_MEAN, INPUT_SCALE, decode_boxes
from spotter.localize.regions import GRID_STEP, align_regions, find_regions, get_level_bounds

_MAX_BAND_AREA = 150_000  # px; a larger region runs as several bands, which threads can share.
_BAND_OVERLAP = 16  # px of context above and below a band.
_MAX_EXTENSION_COUNT = 2  # Further passes over the words that a region's edge has clipped.
# Level 0 skips the words that a coarser level has found with this score and height (px on level 0).
# Above that height, the box from level 1 would outrank the one from level 0.
_MIN_RESOLVED_SCORE, _MIN_RESOLVED_HEIGHT = 0.9, 24

type LevelRegion = tuple[int, Rectangle]  # A pyramid level, and a rectangle in its pixels.


class NetworkLocalizer:
    needs_every_stage = False
    min_score = 0.8

    def __init__(self, path: Path) -> None:
        self._network = load_onnx_model(path).require("localizer")

    def locate(self, scan: Scan, thread_pool: ThreadPool) -> Array:
        """Return the (n, 6) word boxes near the surviving windows of `scan`, in image pixels."""
        pyramid = scan.pyramid
        coarse_levels = sorted({band.level for band in scan.bands} - {0})
        regions = [(level, r) for level in coarse_levels for r in find_regions(scan, level)]
        candidates, ranks, complete_boxes = [], [], [NO_BOXES]
        for pass_index in range(2 + _MAX_EXTENSION_COUNT):
            clipped_words = []
            for (level, region), boxes in zip(
                regions, self._detect_boxes(pyramid, regions, thread_pool), strict=True
            ):
                if not len(boxes):
                    continue
                bounds = get_level_bounds(pyramid.levels[level].shape)
                boxes, box_ranks, is_complete, extensions = filter_boxes(
                    boxes, region, bounds, pyramid.scales[level], level == 0
                )
                candidates.append(boxes)
                ranks.append(box_ranks)
                complete_boxes.append(boxes[is_complete])
                if len(extensions):
                    clipped_words.append((level, boxes[~is_complete], extensions))
            regions = _find_extensions(clipped_words, [scan.known, *complete_boxes], pyramid)
            if pass_index == 0:
                regions += _find_finest_regions(scan, np.concatenate(complete_boxes))
            if not regions:
                break
        if not candidates:
            return NO_BOXES
        boxes = np.concatenate(candidates)[np.argsort(-np.concatenate(ranks), kind="stable")]
        return np.asarray(boxes[suppress_overlaps(boxes)])

    def _detect_boxes(
        self, pyramid: Pyramid, regions: Sequence[LevelRegion], thread_pool: ThreadPool
    ) -> list[Array]:
        """Run the network, and return the boxes of each region in that region's pixels."""

        def compute_maps(band: tuple[int, int, int, int]) -> Array:
            _, index, band_top, band_bottom = band
            level, (left, top, right, bottom) = regions[index]
            top, bottom = (
                max(band_top - _BAND_OVERLAP, top),
                min(band_bottom + _BAND_OVERLAP, bottom),
            )
            crop = crop_with_padding(pyramid.levels[level], (left, top, right, bottom))
            maps: Array = self._network(space_to_depth(crop, INPUT_MEAN, INPUT_SCALE)[None])[0]
            return maps[:, (band_top - top) // CELL_SIZE : (band_bottom - top) // CELL_SIZE]

        bands = []  # (negative area, region index, top, bottom)
        for index, (_, (left, top, right, bottom)) in enumerate(regions):
            max_height = max(_MAX_BAND_AREA // (right - left), 8 * _BAND_OVERLAP)
            band_count = math.ceil((bottom - top) / max_height)
            height = math.ceil((bottom - top) / (band_count * GRID_STEP)) * GRID_STEP
            area = (right - left) * height
            bands += [
                (-area, index, y, min(y + height, bottom)) for y in range(top, bottom, height)
            ]
        bands.sort()  # Starting with the largest balances the threads.
        region_maps: list[list[Array]] = [[] for _ in regions]
        for band, maps in zip(bands, thread_pool.map(compute_maps, bands), strict=True):
            region_maps[band[1]].append(maps)
        return [decode_boxes(np.concatenate(maps, 1)) for maps in region_maps]


def _find_finest_regions(scan: Scan, coarse_boxes: Array) -> list[LevelRegion]:
    """Return the regions of level 0, except on the words that `coarse_boxes` has resolved."""
    is_tall = coarse_boxes[:, HEIGHT] * scan.pyramid.scales[0] > _MIN_RESOLVED_HEIGHT
    resolved_boxes = coarse_boxes[is_tall & (coarse_boxes[:, SCORE] > _MIN_RESOLVED_SCORE)]
    remaining_scan = replace(scan, known=np.concatenate([scan.known, resolved_boxes]))
    return [(0, region) for region in find_regions(remaining_scan, 0)]


def _find_extensions(
    clipped_words: Sequence[tuple[int, Array, Array]], complete_boxes: list[Array], pyramid: Pyramid
) -> list[LevelRegion]:
    """Return the regions that extend the clipped words which none of `complete_boxes` covers.

    `clipped_words` contains (level, boxes, one extension rectangle per box) for each region.
    """
    regions = []
    for level, entries in groupby(clipped_words, lambda entry: entry[0]):
        _, boxes, extensions = zip(*entries, strict=True)
        is_resolved = is_covered(np.concatenate(boxes), np.concatenate(complete_boxes))
        rectangles = np.concatenate(extensions)[~is_resolved]
        level_shape = pyramid.levels[level].shape
        regions += [(level, region) for region in align_regions(rectangles, level_shape)]
    return regions
