"""Extraction of labeled word crops from photos and crop datasets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

import cv2
import numpy as np

from spotter.core.geometry import (
    Array,
    compute_bounds,
    expand_quad,
    fit_quad,
    measure_quad,
    rectangle_to_quad,
    rectify_quad,
)
from spotter.evaluation.labels import GroundTruthWord, LabeledImage
from spotter.training.synthesis.scripts import normalize_label

CROP_HEIGHT = 48  # Pixels; crops are augmented at this height, then resized for the reader.
_MIN_FILL_FRACTION = 0.48  # Of its rectangle; a polygon that fills less is too curved to read.
_UPRIGHT_HEIGHT_RATIOS = 1.15, 2.2  # A tilted word in this range also yields an upright crop.


@dataclass(frozen=True)
class WordCrop:
    image: Array  # Gray uint8: the text and any surrounding context.
    quad: Array  # The text's rectangle in `image`.
    text: str  # In logical order.
    has_margin: bool  # Whether `quad` is the whole image, including its margin.


def extract_word_crops(labeled_image: LabeledImage) -> Iterator[WordCrop]:
    """Yield the image itself if it is a crop, or else its words and adjacent word pairs."""
    image = labeled_image.gray()
    if labeled_image.text is not None:
        size = max(round(image.shape[1] * CROP_HEIGHT / image.shape[0]), 8), CROP_HEIGHT
        resized = rectify_quad(image, rectangle_to_quad(0, 0, *image.shape[::-1]), *size)
        yield WordCrop(
            resized, rectangle_to_quad(0, 0, *size), normalize_label(labeled_image.text), True
        )
    for word in (*labeled_image.words, *_merge_adjacent_words(labeled_image.words)):
        quad = fit_quad(word.points)
        length, height = measure_quad(quad)
        is_vertical = len(word.text) > 2 and length < height * 0.9
        fill_fraction = cv2.contourArea(word.points) / max(length * height, 1)
        if word.ignored or height < 5 or is_vertical or fill_fraction < _MIN_FILL_FRACTION:
            continue
        yield _crop_with_context(image, quad, word.text)
        upright = rectangle_to_quad(*compute_bounds(word.points))
        if (
            _UPRIGHT_HEIGHT_RATIOS[0]
            < measure_quad(upright)[1] / height
            < _UPRIGHT_HEIGHT_RATIOS[1]
        ):
            yield _crop_with_context(image, upright, word.text)


def _crop_with_context(image: Array, quad: Array, text: str) -> WordCrop:
    length, height = measure_quad(quad)
    width = max(round(length / height * CROP_HEIGHT), 4)
    expanded = expand_quad(quad, 0.5, 0.5, 0.5, 0.5)
    context = rectify_quad(image, expanded, width + CROP_HEIGHT, 2 * CROP_HEIGHT)
    text_quad = rectangle_to_quad(0, 0, width, CROP_HEIGHT) + CROP_HEIGHT / 2
    return WordCrop(context, text_quad, normalize_label(text), False)


def _merge_adjacent_words(words: Sequence[GroundTruthWord]) -> Iterator[GroundTruthWord]:
    """Yield pairs of adjacent words on one line, as examples of real word spaces."""
    quads = [(word, fit_quad(word.points)) for word in words if not word.ignored]
    for (first, left), (second, right) in permutations(quads, 2):
        height = measure_quad(left)[1]
        corner_offsets = right[[0, 3]] - left[[1, 2]]
        if (np.abs(corner_offsets - (0.25 * height, 0)) < (0.3 * height, 0.25 * height)).all():
            hull = cv2.convexHull(np.concatenate([left, right]))[:, 0]
            if measure_quad(fit_quad(hull))[1] < 1.3 * height:
                yield GroundTruthWord(hull, f"{first.text} {second.text}")
