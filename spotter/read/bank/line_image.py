"""Extraction of a line from an image, and separation of its foreground from its background."""

from dataclasses import dataclass

import cv2
import numpy as np

from spotter.core.geometry import Array, expand_quad, measure_quad, rectify_quad

_END_MARGIN = 1.0  # quad heights; holds the rest of a character that the quad cuts
_SIDE_MARGIN = 0.3  # quad heights; holds what a loose fit and a small tilt leave out
_MIN_HEIGHT = (
    36  # px of quad height; smaller text is enlarged, as cubic curves keep its shapes best
)
_MAX_HEIGHT = 72  # px of quad height; beyond this there is more detail than the templates have
_MAX_CROP_HEIGHT = 192  # px; a crop's text may fill only a part of it
_MAX_LENGTH = 16_000  # px, about 700 characters; bounds the time spent on a very thin quad
_MIN_CONTRAST = 6  # gray levels between foreground and background


@dataclass(frozen=True)
class LineImage:
    """An upright image around a line."""

    luma: Array
    box: tuple[float, float, float, float]  # the quad's rectangle: left, top, right, bottom
    is_in_image: Array | None = None  # False outside the source; None if all is inside

    def crop_to_box(self, image: Array) -> Array:
        left, top, right, bottom = (round(edge) for edge in self.box)
        return image[top:bottom, left:right]

    def is_dark_on_light(self) -> bool:
        """Return whether the foreground, which is the smaller area, is darker than the rest."""
        inside = self.crop_to_box(self.luma)
        darker, lighter = (
            cv2.morphologyEx(inside, operation, self._create_window()).mean()
            for operation in (cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT)
        )
        return bool(darker <= lighter)

    def compute_foreground(self, is_dark: bool, blur: float = 0) -> Array | None:
        """Return float32 gray levels above the foreground threshold, or None if there are none."""
        luma = self.luma if is_dark else 255 - self.luma
        if self.is_in_image is not None:
            luma = np.where(
                self.is_in_image, luma, np.uint8(np.percentile(self.crop_to_box(luma), 80))
            )
        if blur:
            luma = cv2.GaussianBlur(luma, (0, 0), blur)
        depth = cv2.morphologyEx(luma, cv2.MORPH_BLACKHAT, self._create_window())
        core = self.crop_to_box(depth)
        is_foreground = core > cv2.threshold(core, 0, 255, cv2.THRESH_OTSU)[0]
        if is_foreground.all() or not is_foreground.any():
            return None
        background, foreground = core[~is_foreground].mean(), core[is_foreground].mean()
        if foreground - background < _MIN_CONTRAST:
            return None
        return np.asarray(depth - np.float32((background + foreground) / 2))

    def _create_window(self) -> Array:
        """Return a window wider than any stroke, so that it always contains background."""
        side = round(self.box[3] - self.box[1]) | 1
        return np.ones((side, side), np.uint8)


def extract_quad(luma: Array, quad: Array) -> LineImage | None:
    """Return the line in `quad` with margins, or None if `quad` is smaller than a pixel."""
    length, height = measure_quad(quad)
    if not (length >= 1 and height >= 1):
        return None
    scale = min(1, _MAX_HEIGHT / height, _MAX_LENGTH / length)
    dx, dy = (max(round(size * scale), 1) for size in (length, height))
    end, side = round(_END_MARGIN * dy), round(_SIDE_MARGIN * dy)
    outer = expand_quad(quad, end / dy, side / dy, end / dy, side / dy)
    size = dx + 2 * end, dy + 2 * side
    is_in_image = None
    if outer.min() < 0 or np.any(outer.max(0) > luma.shape[::-1]):
        mask = np.pad(np.full(luma.shape, 255, np.uint8), 1)
        is_in_image = rectify_quad(mask, outer + 1, *size) > 64
    line_image = LineImage(
        rectify_quad(luma, outer, *size), (end, side, end + dx, side + dy), is_in_image
    )
    return _resize_line(line_image, max(1, min(_MIN_HEIGHT / dy, _MAX_LENGTH / dx)))


def extract_crop(luma: Array) -> LineImage | None:
    if not luma.size:
        return None
    row_count, column_count = luma.shape
    height = min(max(row_count, _MIN_HEIGHT), _MAX_CROP_HEIGHT)
    return _resize_line(
        LineImage(luma, (0, 0, column_count, row_count)),
        min(height / row_count, _MAX_LENGTH / column_count),
    )


def _resize_line(line_image: LineImage, scale: float) -> LineImage:
    if scale == 1:
        return line_image
    row_count, column_count = line_image.luma.shape
    size = max(round(column_count * scale), 1), max(round(row_count * scale), 1)
    method = cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA
    left, top, right, bottom = np.multiply(
        line_image.box, (size[0] / column_count, size[1] / row_count) * 2
    )
    return LineImage(
        cv2.resize(line_image.luma, size, interpolation=method),
        (left, top, right, bottom),
        None
        if line_image.is_in_image is None
        else cv2.resize(line_image.is_in_image.view(np.uint8), size) > 0,
    )
