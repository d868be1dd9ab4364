"""The sampling grid that maps a decoder's pixels onto a line image."""

from dataclasses import dataclass

import numpy as np

from spotter.core.geometry import Array
from spotter.core.kernel import kernel
from spotter.read.bank.model import ROW_COUNT

_END_PADDING = 12  # columns beyond each end, for the white sides of the outermost templates


@dataclass(frozen=True)
class Grid:
    """Lengths are in pixels of the line image."""

    size: float  # height of one decoder pixel
    stretch: float  # its width over its height
    slope: float
    anchor: float  # the decoder row about which the size changes: halfway up the letters
    y: float  # where that row crosses x = 0
    bend: tuple[Array, Array] | None = None  # x, and the baseline's offset there

    @property
    def pitch(self) -> float:
        return self.size * self.stretch

    def get_column_x(self, columns: Array, left: float = 0) -> Array:
        """Return the x of the left edge of each of `columns`, for a bitmap sampled from `left`."""
        return np.asarray(left + (columns - _END_PADDING) * self.pitch)

    def sample_bitmap(self, foreground: Array, left: int = 0, right: int | None = None) -> Array:
        """Return the packed bitmap of columns `left` to `right` of `foreground`."""
        part = np.ascontiguousarray(foreground[:, left:right])
        xs = self.get_column_x(
            np.arange(int(part.shape[1] / self.pitch) + 2 * _END_PADDING) + 0.5, left
        )
        ys = self.y + self.slope * xs
        if self.bend is not None:
            ys += np.interp(xs, *self.bend)
        dy = (np.arange(ROW_COUNT) + 0.5 - self.anchor) * self.size
        return sample_columns(part, xs - left, ys, -self.slope * dy, dy)


@kernel
def sample_columns(foreground: Array, xs: Array, ys: Array, dx: Array, dy: Array) -> Array:
    """Return one word per column, whose bit `r` is set where `foreground` is positive.

    Word `c` is interpolated at (xs[c] + dx[r], ys[c] + dy[r]). Points outside the image give 0.
    """
    row_count, column_count = foreground.shape
    words = np.zeros(len(xs), np.uint64)
    for column in range(len(xs)):
        for row in range(len(dy)):
            x, y = xs[column] + dx[row], ys[column] + dy[row]
            if 0 <= x < column_count and 0 <= y < row_count:
                x, y = max(x - 0.5, 0.0), max(y - 0.5, 0.0)
                left, top = int(x), int(y)
                right, bottom = min(left + 1, column_count - 1), min(top + 1, row_count - 1)
                upper = foreground[top, left] + (x - left) * (
                    foreground[top, right] - foreground[top, left]
                )
                lower = foreground[bottom, left] + (x - left) * (
                    foreground[bottom, right] - foreground[bottom, left]
                )
                words[column] |= np.uint64(upper + (y - top) * (lower - upper) > 0) << np.uint64(
                    row
                )
    return words
