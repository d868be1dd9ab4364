"""The horizontal projection profile of a line: its slope, and the edges of its letters."""

from dataclasses import dataclass

import numpy as np

from spotter.core.geometry import Array

_MAX_SLOPE = 0.1  # rise over run, about 6 degrees
_SLICE_COUNT = 24  # vertical slices that are shifted against each other to find the slope
_MIN_SLOPED_ASPECT = 3  # in a shorter image, letter shapes are mistaken for a slope
_MAX_EMPTY_ROW_FRACTION = 0.02  # of the fullest row's count; such a row separates two lines
_MIN_EDGE_FRACTION = 0.25  # of the sharpest edge's strength


@dataclass(frozen=True)
class Edges:
    """Rows at which the foreground count changes sharply, the sharpest first."""

    tops: list[float]  # such as the tops of capitals, and of small letters
    bottoms: list[float]  # such as the baseline


def estimate_slope(black: Array) -> tuple[float, Array]:
    """Return the slope that gives the sharpest profile, and that profile at the center column."""
    rows, column_count = black.shape
    starts = np.unique(np.linspace(0, column_count, _SLICE_COUNT, endpoint=False).astype(int))
    slices = np.add.reduceat(black.view(np.uint8), starts, axis=1, dtype=np.int32).T
    centers = (starts + np.append(starts[1:], column_count) - column_count) / 2
    max_shift = (
        int(min(_MAX_SLOPE * column_count, rows) / 2)
        if column_count >= _MIN_SLOPED_ASPECT * rows
        else 0
    )
    slopes = np.array(sorted(range(-max_shift, max_shift + 1), key=abs)) * 2 / column_count
    shifts = np.rint(slopes[:, None] * centers).astype(int) + max_shift
    padded = np.pad(slices, ((0, 0), (max_shift, max_shift)))
    views = np.lib.stride_tricks.sliding_window_view(padded, rows, axis=1)
    profiles = views[np.arange(len(slices)), shifts].sum(1).astype(float)
    best = int(np.argmax(((profiles[:, 2:] - profiles[:, :-2]) ** 2).sum(1)))
    return float(slopes[best]), profiles[best]


def find_edges(profile: Array, count: int) -> Edges:
    """Return up to `count` edges on each side of the line nearest the center of `profile`."""
    rows = np.arange(len(profile))
    profile = profile - profile.min() * (profile.min() < 0.1 * profile.max())  # speckle
    peak = int(np.argmax(profile * np.sin(np.pi * (rows + 0.5) / len(rows)) ** 2))
    empty = np.flatnonzero(profile <= _MAX_EMPTY_ROW_FRACTION * profile[peak])
    first, last = empty[empty < peak].max(initial=0), empty[empty > peak].min(initial=rows[-1])
    band = np.where((rows >= first) & (rows <= last), profile, 0)
    if not band.any():
        return Edges([], [])
    center = np.average(rows + 0.5, weights=band)
    gradients = np.diff(band, prepend=0, append=0)
    above = np.arange(len(gradients)) < center
    return Edges(_find_peaks(gradients * above, count), _find_peaks(-gradients * ~above, count))


def _find_peaks(gradients: Array, count: int) -> list[float]:
    """Return the subpixel rows of up to `count` peaks of `gradients`, the strongest first."""
    gradients = np.maximum(gradients, 0)
    peaks: list[float] = []
    min_strength = 0.0
    for _ in range(count):
        strengths = np.convolve(gradients, [0.7, 1, 0.7])[1:-1]
        row = int(strengths.argmax())
        if strengths[row] <= min_strength:
            break
        min_strength = min_strength or _MIN_EDGE_FRACTION * strengths[row]
        neighbors = np.arange(max(row - 1, 0), min(row + 2, len(gradients)))
        peaks.append(float(np.average(neighbors, weights=gradients[neighbors])))
        gradients[max(row - 2, 0) : row + 3] = 0
    return peaks
