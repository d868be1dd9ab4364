"""The crop of one line, and inference passes over variants of it."""

import cmath
import math
from typing import NamedTuple

import cv2
import numpy as np

from spotter.core.geometry import Array
from spotter.core.recognition import Limits, Posteriors
from spotter.read.ctc import STRIDE
from spotter.read.decoding import CtcOutput, create_output
from spotter.read.models import CtcModel
from spotter.read.tokens import END_TOLERANCE, measure_overflow

_MIN_END_MARGIN = 0.3  # Heights of context past the outermost glyph.
_MAX_GLYPH_GAP = 1.1  # Heights without contrast after which a line has ended.
_MIN_GLYPH_CONTRAST = 0.3  # Of a column with a glyph, relative to the line's upper quartile.
_PROFILE_HEIGHT = 12  # Pixels at which column contrast is measured.
_EXTENSION_MARGIN = 3.0  # Heights searched past confident letters that overflow the line.
_MAX_EXTENSION_COUNT = 3
_SPAN_CONTEXT = 0.5  # Heights on each side of a part of a line.
_MIN_ASPECT, _MAX_ASPECT = 1.0, 400.0  # Of a model's input.
_MAX_CHARACTERS_PER_STEP = 0.42  # A denser line is stretched by `_DENSE_STRETCH`.
_DENSE_STRETCH = 1.4
_MAX_OVERSAMPLING = 4

Span = tuple[float, float]  # Positions along a line, as fractions of its length.
WHOLE_LINE = -math.inf, math.inf


class CropVariant(NamedTuple):
    top: float  # Margins in heights.
    bottom: float
    stretch: float = 1
    is_inverted: bool = False
    # An overlay whose ends differ by fewer heights than this is cropped horizontally: the
    # localizer's angle for a short line is noisy.
    max_level_drift: float = 0


class InferencePass(NamedTuple):
    model: CtcModel
    variant: CropVariant
    weight: float = 1  # Relative to the other passes over the same line.
    all_classes: bool = True


def measure_contrast(luma: Array, quad: Array) -> float:
    """Return the range of gray levels in the bounding rectangle of `quad`."""
    x, y, width, height = cv2.boundingRect(quad)
    region = luma[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)]
    minimum, maximum = cv2.minMaxLoc(region)[:2] if region.size else (0, 0)
    return maximum - minimum


class LineCrop:
    """The line in `quad`, with up to `max_margin` heights of context at each end."""

    def __init__(
        self, luma: Array, quad: Array, max_margin: float, limits: Limits, is_overlay: bool = False
    ) -> None:
        a, b, c, d = (complex(x, y) for x, y in quad.tolist())
        self._luma, self._center = luma, (a + b + c + d) / 4
        self._along, self._down = (b - a + c - d) / 2, (d - a + c - b) / 2
        self.height = abs(self._down) / abs(self._along)  # As a fraction of the length.
        self._max_margins = [max(limit, 0) / abs(self._down) for limit in limits]
        self._stretch, self._is_overlay = 1.0, is_overlay
        self._margins = self._measure_margins([max_margin] * 2)

    def fit(self, inference: InferencePass) -> CtcOutput:
        """Run a pass, stretching the crop if it is dense and extending it while text continues."""
        output = self.infer(inference)
        step_count = len(output.posteriors.labels)
        is_dense = len(output.path) > _MAX_CHARACTERS_PER_STEP * step_count
        if is_dense and self._stretch == 1:
            self._stretch = _DENSE_STRETCH
            output = self.infer(inference)
        overflows = [0.0, 0.0]  # Heights by which the text passes the left and right ends.
        for _ in range(_MAX_EXTENSION_COUNT):
            previous = overflows
            overflows = [measure_overflow(output.path, self.height, side) for side in (-1, 1)]
            requested = [
                new + _EXTENSION_MARGIN if new > old + END_TOLERANCE / 2 else margin
                for new, old, margin in zip(overflows, previous, self._margins, strict=True)
            ]
            if requested == self._margins:
                break
            margins = self._measure_margins(requested)
            if all(a < b + END_TOLERANCE for a, b in zip(margins, self._margins, strict=True)):
                break
            self._margins = list(map(max, margins, self._margins, strict=True))
            output = self.infer(inference)
        return output

    def infer(self, inference: InferencePass, span: Span = WHOLE_LINE) -> CtcOutput:
        """Run one pass over `span` of the line and some context."""
        model, variant, weight, all_classes = inference
        start = max(-self._margins[0] * self.height, span[0] - _SPAN_CONTEXT * self.height)
        end = min(1 + self._margins[1] * self.height, span[1] + _SPAN_CONTEXT * self.height)
        aspect = (end - start) / self.height / (1 + variant.top + variant.bottom)
        aspect = min(max(aspect * variant.stretch * self._stretch, _MIN_ASPECT), _MAX_ASPECT)
        width = math.ceil(aspect * model.height / STRIDE) * STRIDE
        line = self._render((start, end), variant, width, model.height)
        labels, probabilities = model.predict(~line if variant.is_inverted else line, all_classes)
        step = (end - start) / len(labels)
        positions = np.arange(len(labels)) * step + (start + step / 2)
        return create_output(Posteriors(labels, probabilities, positions), weight)

    def _measure_margins(self, requested: list[float]) -> list[float]:
        """Return the heights, up to `requested`, over which contrast continues past each end."""
        margins = list(map(min, requested, self._max_margins, strict=True))
        if max(margins) <= _MIN_END_MARGIN:
            return margins
        left, right = (round(margin * _PROFILE_HEIGHT) for margin in margins)
        length = math.ceil(min(1 / self.height, _MAX_ASPECT) * _PROFILE_HEIGHT)
        span, variant = (-left / length, 1 + right / length), CropVariant(0.1, 0.1)
        image = self._render(span, variant, left + length + right, _PROFILE_HEIGHT)
        contrasts = (image.max(0) - image.min(0)).tolist()
        threshold = _MIN_GLYPH_CONTRAST * sorted(contrasts[left : left + length])[3 * length // 4]
        for side, columns in enumerate((contrasts[:left][::-1], contrasts[left + length :])):
            extent = 0
            for index, contrast in enumerate(columns, 1):
                if contrast > threshold and index - extent <= _MAX_GLYPH_GAP * _PROFILE_HEIGHT:
                    extent = index
            margins[side] = min(extent / _PROFILE_HEIGHT + _MIN_END_MARGIN, margins[side])
        return margins

    def _render(self, span: Span, variant: CropVariant, width: int, height: int) -> Array:
        """Return `span` of the line as an upright image, without aliasing."""
        along, down = self._along, self._down
        is_level = abs(along.imag) < min(variant.max_level_drift * abs(down), along.real / 4)
        if is_level and self._is_overlay:
            rotation = cmath.rect(1, -cmath.phase(along))
            along, down = along * rotation, down * rotation
        origin = self._center + (span[0] - 0.5) * along - (variant.top + 0.5) * down
        along, down = along * (span[1] - span[0]), down * (1 + variant.top + variant.bottom)
        factor = int(min(max(abs(down) / height + 0.7, 1), _MAX_OVERSAMPLING))
        dx, dy = along / (width * factor), down / (height * factor)
        origin += (dx + dy - 1 - 1j) / 2  # From edge coordinates to pixel centers.
        matrix = np.array([[dx.real, dy.real, origin.real], [dx.imag, dy.imag, origin.imag]])
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (width * factor, height * factor)
        image = cv2.warpAffine(self._luma, matrix, size, None, flags, cv2.BORDER_REPLICATE)
        if factor == 1:
            return image
        return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
