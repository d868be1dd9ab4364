"""Synthetic and labeled images with word quads, and random views of them."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from spotter.core.geometry import Array, compute_bounds, fit_quad, measure_quad, rectangle_to_quad
from spotter.evaluation.labels import LabeledImage
from spotter.read.scripts import EAST_ASIAN_SCRIPTS
from spotter.training.synthesis.backgrounds import Backgrounds
from spotter.training.synthesis.degradation import degrade_image
from spotter.training.synthesis.fonts import EM
from spotter.training.synthesis.painting import blend_mask, paint_text
from spotter.training.synthesis.text_rendering import Typesetter

_REAL_VIEW_FRACTION = 0.64
_SHORT_LINE_PROBABILITY = 0.3  # That a single line has one to three characters.
_COLUMN_PROBABILITY = 0.05  # That a paragraph is a vertical column of CJK characters.
_OVERSIZED_PROBABILITY = 0.14  # That a view's word belongs to a coarser pyramid level.
_MAX_ANGLE = math.radians(38)  # Labeled words with a larger angle are do-not-care,
_MIN_FILL_FRACTION = 0.62  # as are curved words that fill less of their rectangle.
_SCENE_SHAPE = 352, 512  # Rows, columns.


@dataclass(frozen=True)
class Scene:
    image: Array  # Gray uint8.
    quads: Array  # (words, 4, 2).
    ignored: Array  # (words,) bool.

    @cached_property
    def heights(self) -> Array:
        return np.array([measure_quad(quad)[1] for quad in self.quads], np.float32)

    @cached_property
    def _octaves(self) -> list[Array]:
        return [self.image]

    def get_octave(self, index: int) -> Array:
        """Return the image downsampled by 2 ** `index`."""
        while len(self._octaves) <= index:
            padded = cv2.copyMakeBorder(self._octaves[-1], 0, 2, 0, 2, cv2.BORDER_REPLICATE)
            self._octaves.append(cv2.resize(padded, None, None, 0.5, 0.5, cv2.INTER_AREA))
        return self._octaves[index]


def load_scene(labeled_image: LabeledImage) -> Scene:
    """Decode a photo; steep, vertical and strongly curved words become do-not-care."""
    quads = [fit_quad(word.points) for word in labeled_image.words]
    ignored = []
    for word, quad in zip(labeled_image.words, quads, strict=True):
        length, height = measure_quad(quad)
        dx, dy = quad[1] - quad[0]
        ignored.append(
            word.ignored
            or abs(math.atan2(dy, dx)) > _MAX_ANGLE
            or (len(word.text) > 2 and length < height * 0.7)
            or cv2.contourArea(word.points) < _MIN_FILL_FRACTION * length * height
        )
    stacked = np.array(quads, np.float32).reshape(-1, 4, 2)
    return Scene(labeled_image.gray(), stacked, np.array(ignored, bool))


def draw_scene(rng: random.Random, typesetter: Typesetter, backgrounds: Backgrounds) -> Scene:
    """Draw signs, captions and paragraphs at font sizes of 9 to 32 pixels."""
    kind = rng.random()
    is_busy = kind > 0.25
    image = (backgrounds.sample_busy if is_busy else backgrounds.sample_plain)(rng, *_SCENE_SHAPE)
    occupied = np.zeros(_SCENE_SHAPE, bool)
    quads: list[Array] = []
    for _ in range(rng.randint(8, 26)):
        mask, boxes = _render_paragraph(rng, typesetter, is_dense=kind < 0.15)
        font_size = 2 ** rng.uniform(3.2, 5)
        angle = rng.choices([0, rng.gauss(0, 4), rng.uniform(-33, 33)], [6, 2.5, 1.5])[0]
        matrix, size = _compute_transform(mask, font_size / EM, rng.uniform(0.75, 1.25), angle)
        x = rng.randint(-size[0] // 8, max(_SCENE_SHAPE[1] - size[0] * 7 // 8, 0))
        y = rng.randint(0, max(_SCENE_SHAPE[0] - size[1], 0))
        matrix[0, 2] += min(x, 0)
        region = np.s_[y : y + size[1], max(x, 0) : max(x + size[0], 1)]
        if occupied[region].any():
            continue
        occupied[region] = True
        patch = image[region]
        has_plate = is_busy and rng.random() < 0.4
        if has_plate:
            plate = cv2.warpAffine(_create_plate(rng, mask, boxes), matrix, patch.shape[::-1])
            blend_mask(patch, plate, backgrounds.sample_plain(rng, *patch.shape))
        antialiased = cv2.GaussianBlur(mask, (0, 0), 0.33 * EM / font_size)
        warped = cv2.warpAffine(antialiased, matrix, patch.shape[::-1])
        paint_text(rng, patch, warped, font_size * 0.85, is_busy and not has_plate)
        corners = np.array([rectangle_to_quad(*box) for box in boxes]) - 0.5
        quads += list(cv2.transform(corners, matrix) + 0.5 + (max(x, 0), y))
    stacked = np.array(quads, np.float32).reshape(-1, 4, 2)
    return Scene(degrade_image(rng, image, 14, 0.6), stacked, np.zeros(len(quads), bool))


def _render_paragraph(
    rng: random.Random, typesetter: Typesetter, is_dense: bool
) -> tuple[Array, Array]:
    """Return the mask and the (words, 4) boxes of a few stacked lines."""
    line_count = rng.randint(2, 8) if is_dense else rng.choices([1, 2, 3], [6, 3, 1])[0]
    gap, alignment = rng.randint(2, EM * 2 // 3), rng.choice([0, 0.5])
    cjk_scripts = sorted(EAST_ASIAN_SCRIPTS & typesetter.script_weights.keys())
    if cjk_scripts and rng.random() < _COLUMN_PROBABILITY:
        script = rng.choice(cjk_scripts)
        samples = [typesetter.sample_line(rng, 0, True, script) for _ in range(rng.randint(5, 12))]
        lines = [line for line in samples if len(line.label) == 1] or samples[:1]
        gap, alignment = rng.randint(3, EM // 3), 0.5
    else:
        lines, is_caption = [], rng.random() < 0.5
        for _ in range(line_count):
            word_count = rng.randint(3, 7) if is_dense else rng.choice([1, 1, 1, 2, 2, 3, 5])
            is_short = line_count == 1 and rng.random() < _SHORT_LINE_PROBABILITY
            lines.append(typesetter.sample_line(rng, 0 if is_short else word_count, is_caption))
    width = max(line.mask.shape[1] for line in lines)
    rows, boxes, y = [np.zeros((EM // 2, width), np.uint8)], [], EM // 2
    for line in lines:
        top, bottom = int(line.bounds[1]), int(line.bounds[3])
        padding = width - line.mask.shape[1]
        x = int(padding * alignment)
        rows.append(np.pad(line.mask[top:bottom], ((0, gap), (x, padding - x))))
        boxes.append(line.boxes + np.array([x, y - top] * 2, np.float32))
        y += len(rows[-1])
    return np.concatenate([*rows, rows[0]]), np.concatenate(boxes)


def _create_plate(rng: random.Random, mask: Array, boxes: Array) -> Array:
    """Return the coverage of a sign or caption box around `boxes`, in the shape of `mask`."""
    left, top, right, bottom = compute_bounds(boxes.reshape(-1, 2)).astype(int)
    margin = rng.randint(4, EM // 2)
    plate = np.zeros_like(mask)
    opacity = rng.choice([255, 255, rng.randint(170, 255)])
    plate[max(top - margin, 0) : bottom + margin, max(left - margin, 0) : right + margin] = opacity
    return plate


def _compute_transform(
    mask: Array, scale: float, stretch: float, angle: float
) -> tuple[Array, tuple[int, int]]:
    """Return the affine matrix that scales and rotates `mask`, and the output's size."""
    matrix: Array = cv2.getRotationMatrix2D((0, 0), angle, scale)
    matrix[:, 0] *= stretch
    corners = cv2.transform(rectangle_to_quad(0, 0, *mask.shape[::-1])[None], matrix)[0]
    bounds = compute_bounds(corners)
    matrix[:, 2] -= bounds[:2]
    return matrix, (int(bounds[2] - bounds[0]) + 1, int(bounds[3] - bounds[1]) + 1)


def sample_view(rng: random.Random, scene: Scene, height: int, width: int) -> Scene:
    """Return a random crop, usually around a word scaled to the detectors' height range."""
    word_indexes = np.flatnonzero(~scene.ignored & (scene.heights > 4))
    if len(word_indexes) and rng.random() < 0.8:
        index = rng.choice(word_indexes.tolist())
        is_oversized = rng.random() < _OVERSIZED_PROBABILITY
        text_height = 2 ** (rng.uniform(4.7, 6) if is_oversized else rng.uniform(3.0, 4.7))
        scale = min(text_height / scene.heights[index], 2.5)
        offset = np.array([rng.uniform(-0.4, 0.4) * width, rng.uniform(-0.42, 0.42) * height])
        centre = scene.quads[index].mean(0) + offset / scale
    else:
        scale = 2 ** rng.uniform(-2.6, 0.5)
        centre = np.array(scene.image.shape[::-1]) * (rng.uniform(0.1, 0.9), rng.uniform(0.1, 0.9))
    angle = rng.choices([0, rng.gauss(0, 3), rng.uniform(-18, 18)], [6, 3, 1])[0]
    matrix: Array = cv2.getRotationMatrix2D((0, 0), angle, float(scale))
    matrix[0] *= 2 ** rng.triangular(-0.3, 0.3)
    matrix[:, 2] = (width / 2, height / 2) - matrix[:, :2] @ centre
    quads = (scene.quads @ matrix[:, :2].T + matrix[:, 2]).astype(np.float32)
    octave = max(int(-math.log2(scale) + 0.35), 0)
    matrix[:, :2] *= 2**octave
    matrix[:, 2] += matrix[:, :2].sum(1) / 2 - 0.5  # From edge to pixel-centre coordinates.
    border = rng.choice([cv2.BORDER_REPLICATE, cv2.BORDER_CONSTANT])
    border_value = (rng.choice([0, rng.randrange(256)]),)
    source = scene.get_octave(octave)
    image = cv2.warpAffine(
        source, matrix, (width, height), None, cv2.INTER_LINEAR, border, border_value
    )
    return Scene(_augment_intensity(rng, image), quads, scene.ignored)


def _augment_intensity(rng: random.Random, image: Array) -> Array:
    gain = 2 ** rng.triangular(-1.6, 0.4, 0) * rng.choice([1, 1, -1])
    curve = np.linspace(0, 1, 256) ** (2 ** rng.triangular(-0.7, 0.7)) - 0.5
    offset = rng.uniform(-0.5, 0.5) * abs(1 - abs(gain)) + 0.5
    image = cv2.LUT(image, (np.clip(curve * gain + offset, 0, 1) * 255 + 0.5).astype(np.uint8))
    return degrade_image(rng, image.astype(np.float32), 12, 0.5) if rng.random() < 0.15 else image


def iter_views(
    rng: random.Random,
    datasets: Sequence[Sequence[Scene]],
    typesetter: Typesetter,
    backgrounds: Backgrounds,
    shape: tuple[int, int],
) -> Iterator[Scene]:
    """Yield (rows, columns) views of synthetic scenes and of `datasets`, indefinitely.

    A dataset's sampling weight grows sublinearly with its size.
    """
    weights = [len(dataset) ** 0.25 for dataset in datasets]
    synthetic_scenes: list[Scene] = []
    while True:
        if datasets and rng.random() < _REAL_VIEW_FRACTION:
            scene = rng.choice(rng.choices(datasets, weights)[0])
        else:
            if not synthetic_scenes or rng.random() < 0.04:  # A scene costs as much as many views.
                new_scene = draw_scene(rng, typesetter, backgrounds)
                synthetic_scenes = [*synthetic_scenes[-400:], new_scene]
            scene = rng.choice(synthetic_scenes)
        yield sample_view(rng, scene, *shape)
