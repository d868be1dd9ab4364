"""Geometric augmentation and batching of the readers' training lines, on the CPU.

A line is a text mask or a real crop. `spotter.training.augmentation` paints and degrades it.
"""

import math
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from spotter.core.bidi import reorder_text
from spotter.core.geometry import Array, compute_bounds, rectangle_to_quad
from spotter.read.ctc import HEIGHT, STRIDE
from spotter.training.synthesis.backgrounds import Backgrounds
from spotter.training.synthesis.crops import CROP_HEIGHT, WordCrop
from spotter.training.synthesis.scripts import SCRIPTS
from spotter.training.synthesis.text_rendering import BASELINE, TextMask, Typesetter

RESOLUTION_GROUP_COUNT = 8  # Each batch is degraded in this many equal parts.
# Input widths in pixels. Lines are stretched to the nearest, so that batches need no padding.
_BUCKET_WIDTHS = np.array([32, 48, 72, 104, 148, 208, 296, 416, 592, 840, 1200])
_SYNTHETIC_MAX_WIDTH = 592  # Wider buckets hold only real lines.
_NON_TEXT_FRACTION = 0.03
_CAPTION_PROBABILITIES = {"latin": 0.27, "source_code": 0.0, "seven_segment": 0.0}
_DEFAULT_CAPTION_PROBABILITY = 0.62
_SIGN_WORD_COUNTS = (0, 1, 2, 3, 5), (3, 72, 15, 7, 3)  # Values, weights.
_CAPTION_WORD_COUNTS = (0, 1, 2, 3, 4, 6), (2, 20, 22, 24, 20, 12)
_URL = re.compile(r"www\.|://|\.(com|org)")


class Style(IntEnum):
    REAL = 0
    SIGN = 1
    CAPTION = 2


@dataclass(frozen=True)
class Line:
    image: Array  # uint8: gray levels if `style` is REAL, otherwise coverage.
    bounds: Array  # Left, top, right and bottom of the text in `image`.
    label: str  # In visual order.
    style: Style
    min_resolution: float  # Smallest height of `bounds`, in pixels, at which the text is legible.


class LineBatch(NamedTuple):
    """Lines of one width, in ascending order of the resolution to degrade them to."""

    images: Array  # (n, CROP_HEIGHT, columns) uint8.
    styles: Array  # (n,) `Style` values.
    min_resolutions: Array  # (n,) pixels.
    code_points: Array  # (n, max label length), padded with 0.
    label_lengths: list[int]
    resolutions: list[int]  # Height in pixels for each of the RESOLUTION_GROUP_COUNT parts.


@dataclass(frozen=True)
class LineSource:
    typesetter: Typesetter
    backgrounds: Backgrounds
    crops: Sequence[WordCrop] = ()
    real_fraction: float = 0.0  # Probability that a line is one of `crops`.

    def iter_batches(self, rng: random.Random, column_count: int) -> Iterator[LineBatch]:
        """Yield batches of about `column_count` reader output columns, indefinitely."""
        buckets: dict[int, list[Line]] = defaultdict(list)
        for line in self._iter_lines(rng):
            if warped := _warp_line(rng, line):
                width = warped.image.shape[1] * HEIGHT // CROP_HEIGHT
                buckets[width].append(warped)
                group_size = max(column_count * STRIDE // width // RESOLUTION_GROUP_COUNT, 1)
                if len(buckets[width]) == group_size * RESOLUTION_GROUP_COUNT:
                    yield _collate_lines(rng, buckets.pop(width))

    def _iter_lines(self, rng: random.Random) -> Iterator[Line]:
        previous = None
        scripts = list(self.typesetter.script_weights)
        weights = list(self.typesetter.script_weights.values())
        while True:
            kind = rng.random()
            if self.crops and kind < self.real_fraction:
                yield _sample_real_line(rng, rng.choice(self.crops))
            elif kind > 1 - _NON_TEXT_FRACTION:
                yield _sample_non_text_line(rng, self.backgrounds)
            else:
                script = rng.choices(scripts, weights)[0] if scripts else "latin"
                probability = _CAPTION_PROBABILITIES.get(script, _DEFAULT_CAPTION_PROBABILITY)
                is_caption = rng.random() < probability
                word_counts = _CAPTION_WORD_COUNTS if is_caption else _SIGN_WORD_COUNTS
                word_count = 4 if script == "source_code" else rng.choices(*word_counts)[0]
                text = self.typesetter.sample_line(rng, word_count, is_caption, script)
                yield _create_synthetic_line(rng, text, is_caption, previous)
                previous = text


def _sample_real_line(rng: random.Random, crop: WordCrop) -> Line:
    label = reorder_text(crop.text)
    line = Line(crop.image, compute_bounds(crop.quad), label, Style.REAL, 15)
    return _bend_line(rng, line, 0.5) if rng.random() < 0.08 else line


def _sample_non_text_line(rng: random.Random, backgrounds: Backgrounds) -> Line:
    """Return a textured patch with an empty label, which lowers confidence on false boxes."""
    width = round(CROP_HEIGHT * 2 ** rng.uniform(0, 3))
    patches = [backgrounds.sample_busy(rng, CROP_HEIGHT, width) for _ in range(3)]
    patch = max(patches, key=lambda patch: np.abs(np.diff(patch[::8])).sum())
    bounds = np.array([0, 0, width, CROP_HEIGHT], np.float32)
    return Line(np.clip(patch, 0, 255).astype(np.uint8), bounds, "", Style.REAL, 15)


def _create_synthetic_line(
    rng: random.Random, text: TextMask, is_caption: bool, neighbour: TextMask | None
) -> Line:
    """Randomly add an underline, a border, adjacent rows or a curved baseline to `text`."""
    mask, bounds, kind = text.mask.copy(), text.bounds, rng.random()
    left, top, right, bottom = bounds.astype(int).tolist()
    if kind < (0.4 if _URL.search(text.label) else 0.01 if is_caption else 0.04):
        row = BASELINE + rng.randint(2, 7)
        mask[row : row + rng.randint(2, 4), left:right] = 255
        bounds[3] = max(bottom, rng.choice([0, row + 3]))
    elif kind > 0.95 and not is_caption:
        gap = rng.randint(4, 14)
        corners = (left - gap - 4, top - gap), (right + gap + 4, bottom + gap)
        cv2.rectangle(mask, *corners, (255,), rng.randint(1, 4))
    if neighbour is not None and rng.random() < 0.3:
        _, neighbour_top, _, neighbour_bottom = neighbour.bounds.tolist()
        for is_below in rng.choice([(False,), (True,), (False, True)]):
            gap = rng.randint(2, 12)
            dy = bottom + gap - neighbour_top if is_below else top - gap - neighbour_bottom
            matrix = np.array([[1, 0, rng.randint(-60, max(right - 90, 0))], [0, 1, dy]], "f4")
            row_mask = cv2.warpAffine(neighbour.mask, matrix, mask.shape[::-1], flags=0)
            np.maximum(mask, row_mask, out=mask)
    min_resolution = SCRIPTS[text.script].min_resolution
    if max(text.label) > "\u1e9f":  # Stacked Vietnamese accents.
        min_resolution = max(min_resolution, 15)
    if is_caption:
        return Line(mask, bounds, text.label, Style.CAPTION, min_resolution + 3)
    line = Line(mask, bounds, text.label, Style.SIGN, min_resolution)
    return _bend_line(rng, line, 1.1) if rng.random() < 0.16 else line


def _bend_line(rng: random.Random, line: Line, max_sagitta: float) -> Line:
    """Map a short line onto a circular arc whose sagitta is up to `max_sagitta` text heights."""
    left, top, right, bottom = line.bounds.tolist()
    width, height = right - left, bottom - top
    if not 1.8 * height < width < 10 * height:
        return line
    half_angle = min(4 * rng.uniform(0.1, max_sagitta) * height / width, 1.1, width / height / 4)
    radius, sign = width / 2 / half_angle, rng.choice([1, 1, -1])
    outer, inner = radius + height / 2, (radius - height / 2) * math.cos(half_angle)
    half_width, margin = outer * math.sin(half_angle), 0.3 * height
    x = np.arange(-half_width - margin, half_width + margin, dtype=np.float32)
    y = np.arange(inner - margin, outer + margin, dtype=np.float32)[::-sign, None]
    source_x = np.arctan2(x, y) * np.float32(radius) + np.float32((left + right) / 2)
    source_y = (np.float32(radius) - np.sqrt(x * x + y * y)) * sign + np.float32(top + height / 2)
    image = cv2.remap(line.image, source_x, source_y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    bounds = np.array([margin, margin, len(x) - margin, len(y) - margin], np.float32)
    min_resolution = line.min_resolution * (outer - inner) / height
    return replace(line, image=image, bounds=bounds, min_resolution=min_resolution)


def _sample_margins(rng: random.Random, style: Style) -> list[float]:
    """Return the left, top, right and bottom margins, in text heights."""
    if style == Style.REAL:
        sides = [rng.triangular(-0.06, 0.35, 0.05) for _ in range(2)]
        rows = [rng.triangular(-0.12, 0.25, 0.02) for _ in range(2)]
    else:
        wide_probability = 0.65 if style == Style.CAPTION else 0.2
        sides = [
            rng.uniform(0.3, 1.4) if rng.random() < wide_probability else rng.uniform(-0.03, 0.35)
            for _ in range(2)
        ]
        max_margin = 0.5 if rng.random() < 0.25 else 0.28
        rows = [rng.triangular(-0.07, max_margin, 0.12) for _ in range(2)]
    return [sides[0], rows[0], sides[1], rows[1]]


def _sample_quad(rng: random.Random, line: Line) -> tuple[Array, float]:
    """Return a random crop quad around the text, and its height relative to the text's."""
    width, height = (line.bounds[2:] - line.bounds[:2]).tolist()
    is_caption = line.style == Style.CAPTION
    angle = 0.0
    if not is_caption and rng.random() < 0.2:
        max_rise = 0.5 if line.style == Style.REAL else 1.0  # Text heights over the line's length.
        angle = rng.uniform(-1, 1) * min(max_rise * height / width, 0.45)
    cos, sin = math.cos(angle), math.sin(angle)
    half_width = (width * cos + height * abs(sin) * 0.7) / 2
    half_height = (height * cos + width * abs(sin) * 0.9) / 2
    left, top, right, bottom = (margin * height for margin in _sample_margins(rng, line.style))
    quad = rectangle_to_quad(
        -half_width - left, -half_height - top, half_width + right, half_height + bottom
    )
    if rng.random() < (0.1 if is_caption else 0.22):  # Shear, as in synthetic italics.
        shear = rng.triangular(-0.2 if is_caption else -0.45, 0.45, 0.2) * height / 2
        quad[:, 0] += np.array([-1, -1, 1, 1]) * shear + np.array([-1, 1, 1, -1]) * abs(shear)
    if not is_caption and rng.random() < 0.12:  # Perspective: one end of the line is smaller.
        top_index, bottom_index = rng.choice([(0, 3), (1, 2)])
        quad[top_index, 1] -= rng.uniform(0, 0.45) * height
        quad[bottom_index, 1] += rng.uniform(0, 0.45) * height
    if rng.random() < 0.5:
        jitter = np.array([rng.gauss(0, 0.025 if is_caption else 0.05) for _ in range(8)])
        quad += jitter.reshape(4, 2) * min(height, width * 1.5)
    centre = (line.bounds[:2] + line.bounds[2:]) / 2
    return (quad @ np.array([[cos, sin], [-sin, cos]]) + centre).astype(
        "f4"
    ), 2 * half_height / height


def _warp_line(rng: random.Random, line: Line) -> Line | None:
    """Crop `line` at random and resize it to a bucket width. Return None if it is too long."""
    quad, height_ratio = _sample_quad(rng, line)
    length = math.dist(quad[0], quad[1]) + math.dist(quad[3], quad[2])
    height = math.dist(quad[0], quad[3]) + math.dist(quad[1], quad[2])
    stretch = 0.25 if line.style == Style.CAPTION else 0.5
    width = HEIGHT * length / height * 2 ** rng.triangular(-stretch, stretch + 0.1, 0)
    repeat_count = sum(first == second for first, second in pairwise(line.label))
    min_width = STRIDE * (len(line.label) * 1.15 + repeat_count)  # CTC needs a column per label.
    max_width = _BUCKET_WIDTHS[-1] if line.style == Style.REAL else _SYNTHETIC_MAX_WIDTH
    if max(width * 0.85, min_width) > max_width:
        return None
    nearest = np.abs(np.log(_BUCKET_WIDTHS / max(width, 1))).argmin()
    bucket = max(nearest, np.searchsorted(_BUCKET_WIDTHS, min_width))
    size = int(_BUCKET_WIDTHS[bucket]) * CROP_HEIGHT // HEIGHT, CROP_HEIGHT
    matrix = cv2.getPerspectiveTransform(quad - 0.5, rectangle_to_quad(0, 0, *size) - 0.5)
    border = cv2.BORDER_REPLICATE if line.style == Style.REAL else cv2.BORDER_CONSTANT
    image = cv2.warpPerspective(line.image, matrix, size, borderMode=border)
    return replace(line, image=image, min_resolution=line.min_resolution * height_ratio)


def _collate_lines(rng: random.Random, lines: list[Line]) -> LineBatch:
    resolutions = np.array([line.min_resolution * 2 ** rng.uniform(0.1, 2.3) for line in lines])
    lines = [lines[index] for index in np.argsort(resolutions)]
    group_resolutions = np.sort(resolutions).reshape(RESOLUTION_GROUP_COUNT, -1).mean(1)
    label_lengths = [len(line.label) for line in lines]
    code_points = np.zeros((len(lines), max(*label_lengths, 1)), np.int64)
    for row, line in zip(code_points, lines, strict=True):
        row[: len(line.label)] = [*map(ord, line.label)]
    return LineBatch(
        np.stack([line.image for line in lines]),
        np.array([line.style for line in lines]),
        np.array([line.min_resolution for line in lines], np.float32),
        code_points,
        label_lengths,
        np.minimum(group_resolutions, CROP_HEIGHT).round().astype(int).tolist(),
    )
