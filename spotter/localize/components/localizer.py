"""Word boxes from the components in the cascade's detections."""

from pathlib import Path

import numpy as np

from spotter.cascade.features import BLOCK_WIDTH
from spotter.cascade.pyramid import Pyramid
from spotter.cascade.scan import Scan
from spotter.core.boxes import LENGTH, NO_BOXES, SCORE, rectangles_to_boxes
from spotter.core.geometry import Array, compute_areas
from spotter.core.thread_pool import ThreadPool
from spotter.localize.components.edges import find_components
from spotter.localize.components.grouping import group_words
from spotter.localize.components.perceptron import Perceptron
from spotter.localize.components.regions import CandidateRegion, find_regions
from spotter.localize.filtering import suppress_overlaps

_MIN_COMPONENT_PROBABILITY = 0.15  # Low, because the score of the whole word decides.
_MIN_WORD_SCORE = 0.55  # Of a word that the reader may still confirm.
_WINDOW_MARGIN = np.array([-BLOCK_WIDTH, 0, BLOCK_WIDTH, 0])  # px; at least one window step.
_INSET = np.array([1, 1, -1, -1]) * 0.5  # px; an outline runs through its edge pixels' centers.
_RANK_PER_OCTAVE = 0.05  # Added when a box's length doubles, so a word outranks its fragments.


class ComponentsLocalizer:
    needs_every_stage = True
    min_score = 0.67

    def __init__(self, path: Path) -> None:
        self._perceptron = Perceptron.load(path)

    def locate(self, scan: Scan, thread_pool: ThreadPool) -> Array:
        region_boxes = thread_pool.map(
            lambda region: self._locate_words(region, scan.pyramid), find_regions(scan)
        )
        boxes = np.concatenate([NO_BOXES, *region_boxes])
        ranks = boxes[:, SCORE] + _RANK_PER_OCTAVE * np.log2(boxes[:, LENGTH])
        boxes = boxes[np.argsort(-ranks, kind="stable")]
        return np.asarray(boxes[suppress_overlaps(boxes)])

    def _locate_words(self, region: CandidateRegion, pyramid: Pyramid) -> Array:
        rectangles, features = find_components(region.crop_image(pyramid))
        probabilities = self._perceptron.predict_probabilities(features)
        candidates = np.flatnonzero(probabilities > _MIN_COMPONENT_PROBABILITY)
        if not len(candidates):
            return NO_BOXES
        order, starts = group_words(rectangles[candidates])
        rectangles, probabilities = rectangles[candidates[order]], probabilities[candidates[order]]
        top_left = np.minimum.reduceat(rectangles[:, :2], starts)
        words = np.hstack([top_left, np.maximum.reduceat(rectangles[:, 2:], starts)])
        weights = compute_areas(rectangles)
        edge_scores = np.add.reduceat(weights * probabilities, starts) / np.add.reduceat(
            weights, starts
        )
        # A region is wider than its windows, and an isolated window is often a false positive.
        window_scores = 1 - np.exp(-region.count_windows(words + _WINDOW_MARGIN))
        scores = np.sqrt(edge_scores * window_scores)
        outlines = words + _INSET
        is_kept = (scores >= _MIN_WORD_SCORE) & (compute_areas(outlines) > 0)
        return rectangles_to_boxes(
            region.to_image_coordinates(outlines[is_kept], pyramid), scores[is_kept]
        )
