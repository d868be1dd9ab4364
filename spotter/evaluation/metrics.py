"""Standard metrics of text detection and recognition, on axis-aligned rectangles.

`truth` and `detections` are (n, 4) arrays of left, top, right and bottom, in pixels.
"""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import Levenshtein

from spotter.core.geometry import Array, compute_areas, compute_bounds, intersect_rectangles
from spotter.core.unspaced import split_tokens
from spotter.evaluation.labels import GroundTruthWord
from spotter.results import Word

_IOU_THRESHOLD = 0.5  # A match exceeds it.
# Wolf and Jolion's minimum fractions of the ground truth area and of the detected area.
_WOLF_MIN_RECALL, _WOLF_MIN_PRECISION = 0.8, 0.4
_WOLF_SPLIT_SCORE = 0.8  # For a word that several detections cover, and for each of those.
_MIN_AREA = 1e-9  # Square pixels; prevents a division by zero.


@dataclass(frozen=True)
class MatchCounts:
    """The numerators and denominators of precision and recall. They add up over a dataset."""

    matched_detections: float = 0
    detection_count: float = 0
    matched_truth: float = 0
    truth_count: float = 0

    def __add__(self, other: MatchCounts) -> MatchCounts:
        return MatchCounts(*(value + vars(other)[name] for name, value in vars(self).items()))

    @property
    def precision(self) -> float:
        return self.matched_detections / self.detection_count if self.detection_count else 0.0

    @property
    def recall(self) -> float:
        return self.matched_truth / self.truth_count if self.truth_count else 0.0

    @property
    def f(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)


def normalize_word(text: str) -> str:
    """Fold the case and width of `text`, and remove its punctuation, symbols and spaces."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    # Combining marks stay: they are the vowels of Indic scripts and Thai.
    return "".join(each for each in folded if unicodedata.category(each)[0] in "LMN")


def score_image(truth: Sequence[GroundTruthWord], words: Sequence[Word]) -> dict[str, MatchCounts]:
    """Return one image's counts by metric, without detections mostly inside an ignored word."""
    truth_words = [word for word in truth if not word.ignored]
    rectangles = _to_rectangles([word.points for word in truth_words])
    detections = _to_rectangles([word.polygon for word in words])
    ignored = _to_rectangles([word.points for word in truth if word.ignored])
    half_areas = compute_areas(detections)[:, None] / 2
    indices = np.flatnonzero((intersect_rectangles(detections, ignored) <= half_areas).all(1))
    texts = [words[index].text or "" for index in indices.tolist()]
    detections = detections[indices]
    return {
        "iou": _score_iou(rectangles, detections),
        "wolf": _score_wolf(rectangles, detections),
        "icdar2003": _score_icdar2003(rectangles, detections),
        "area": _score_area(rectangles, detections),
        "read": _score_read(rectangles, detections, [word.text for word in truth_words], texts),
    }


def score_crops(pairs: Sequence[tuple[str, str]]) -> dict[str, float]:
    """Return `word_accuracy` and `character_error` for (ground truth, reading) pairs."""
    pairs = [(_normalize_characters(truth), _normalize_characters(text)) for truth, text in pairs]
    edit_count = sum(Levenshtein.distance(truth, text) for truth, text in pairs)
    correct_count = sum(normalize_word(truth) == normalize_word(text) for truth, text in pairs)
    return {
        "word_accuracy": correct_count / len(pairs),
        "character_error": edit_count / max(sum(len(truth) for truth, _ in pairs), 1),
    }


def _normalize_characters(text: str) -> str:
    """Return `text` in NFC, without invisible format characters such as direction marks."""
    visible = "".join(each for each in text if unicodedata.category(each) != "Cf")
    return unicodedata.normalize("NFC", visible)


def _to_rectangles(polygons: Sequence[object]) -> Array:
    bounds = [compute_bounds(np.asarray(points, float)) for points in polygons]
    return np.array(bounds).reshape(-1, 4)


def _score_iou(truth: Array, detections: Array) -> MatchCounts:
    """Match one to one, greedily by intersection over union."""
    intersections = intersect_rectangles(truth, detections)
    unions = compute_areas(truth)[:, None] + compute_areas(detections) - intersections
    ious = intersections / np.maximum(unions, _MIN_AREA)
    rows, columns = np.nonzero(ious > _IOU_THRESHOLD)
    order = np.argsort(-ious[rows, columns], kind="stable")
    matched_rows, matched_columns = set(), set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in matched_rows and column not in matched_columns:
            matched_rows.add(row)
            matched_columns.add(column)
    match_count = len(matched_rows)
    return MatchCounts(match_count, len(detections), match_count, len(truth))


def _score_wolf(truth: Array, detections: Array) -> MatchCounts:
    """Apply Wolf and Jolion's protocol: one-to-one matches, then splits, then merges."""
    intersections = intersect_rectangles(truth, detections)
    recall = intersections / np.maximum(compute_areas(truth)[:, None], _MIN_AREA)
    precision = intersections / np.maximum(compute_areas(detections), _MIN_AREA)
    is_covered, is_inside = recall >= _WOLF_MIN_RECALL, precision >= _WOLF_MIN_PRECISION
    is_match = is_covered & is_inside
    is_unique = is_match & (is_match.sum(0) == 1) & (is_match.sum(1) == 1)[:, None]
    truth_scores, detection_scores = is_unique.any(1).astype(float), is_unique.any(0).astype(float)
    for row in np.flatnonzero(truth_scores == 0):
        is_part = is_inside[row] & (detection_scores == 0)
        if is_part.sum() > 1 and recall[row, is_part].sum() >= _WOLF_MIN_RECALL:
            truth_scores[row] = detection_scores[is_part] = _WOLF_SPLIT_SCORE
    for column in np.flatnonzero(detection_scores == 0):
        is_merged = is_covered[:, column] & (truth_scores == 0)
        if precision[is_merged, column].sum() >= _WOLF_MIN_PRECISION:
            detection_scores[column] = truth_scores[is_merged] = 1
    return MatchCounts(
        float(detection_scores.sum()), len(detections), float(truth_scores.sum()), len(truth)
    )


def _score_icdar2003(truth: Array, detections: Array) -> MatchCounts:
    """Score each rectangle by its best ratio of intersection to common bounding box."""
    top_left = np.minimum(truth[:, None, :2], detections[:, :2])
    bottom_right = np.maximum(truth[:, None, 2:], detections[:, 2:])
    bounding_areas = compute_areas(np.concatenate([top_left, bottom_right], -1))
    ratios = intersect_rectangles(truth, detections) / np.maximum(bounding_areas, _MIN_AREA)
    detection_sum, truth_sum = (ratios.max(axis, initial=0).sum() for axis in (0, 1))
    return _normalize_per_image(MatchCounts(detection_sum, len(detections), truth_sum, len(truth)))


def _score_area(truth: Array, detections: Array) -> MatchCounts:
    """Compare the unions of the rectangles exactly, on the grid of their edges."""
    rectangles = np.concatenate([truth, detections])
    xs, ys = np.unique(rectangles[:, ::2]), np.unique(rectangles[:, 1::2])
    masks = np.zeros((2, max(len(ys) - 1, 0), max(len(xs) - 1, 0)), bool)
    for mask, group in zip(masks, (truth, detections), strict=True):
        for rectangle in group:
            rows, columns = ys.searchsorted(rectangle[1::2]), xs.searchsorted(rectangle[::2])
            mask[slice(*rows), slice(*columns)] = True
    cell_areas = np.outer(np.diff(ys), np.diff(xs))
    truth_area, detected_area = (cell_areas[mask].sum() for mask in masks)
    intersection = cell_areas[masks.all(0)].sum()
    return _normalize_per_image(MatchCounts(intersection, detected_area, intersection, truth_area))


def _normalize_per_image(counts: MatchCounts) -> MatchCounts:
    """Give the image a weight of 1, or 0 where precision or recall is undefined.

    An image without text has no recall, and has a precision only if something was detected. An
    image with text and no detection has precision 0.
    """
    has_precision = bool(counts.detection_count or counts.truth_count)
    return MatchCounts(
        float(counts.precision), has_precision, float(counts.recall), bool(counts.truth_count)
    )


def _count_tokens(text: str) -> Counter[str]:
    """Count the normalized words of `text`, or its characters in unspaced scripts."""
    return Counter(token for word in text.split() for token in split_tokens(normalize_word(word)))


def _score_read(
    truth: Array, detections: Array, truth_texts: list[str], detected_texts: list[str]
) -> MatchCounts:
    """Count the ground truth tokens that an overlapping detection contains."""
    expected = [_count_tokens(text) for text in truth_texts]
    detected = [_count_tokens(text) for text in detected_texts]
    truth_count = sum(tokens.total() for tokens in expected)
    detection_count = sum(tokens.total() for tokens in detected)
    intersections = intersect_rectangles(truth, detections)
    overlaps = intersections >= np.maximum(compute_areas(truth)[:, None] / 2, _MIN_AREA)
    # If a whole line has one label, the box of one of its words cannot cover half of it.
    is_line = np.array([tokens.total() > 1 for tokens in expected], bool)
    half_areas = np.maximum(compute_areas(detections) / 2, _MIN_AREA)
    overlaps[is_line] |= intersections[is_line] >= half_areas
    match_count = 0
    for row, column in np.argwhere(overlaps):
        common = expected[row] & detected[column]
        expected[row] -= common
        detected[column] -= common
        match_count += common.total()
    return MatchCounts(match_count, detection_count, match_count, truth_count)
