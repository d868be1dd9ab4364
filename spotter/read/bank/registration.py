"""Estimation of the size, baseline and skew at which a bank's templates fit a line image.

Heights alone cannot give the size: strokes grow or shrink by several pixels, and the top of a line
may be that of capitals or of small letters. So the profile proposes grids, and Viterbi scores on
a short span of the line select one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np

from spotter.core.geometry import Array
from spotter.read.bank import projection
from spotter.read.bank.grid import Grid
from spotter.read.bank.model import Bank, unpack_templates
from spotter.read.bank.search import find_densest_span, search_decoders
from spotter.read.bank.viterbi import Decoding, count_masked_pixels, decode_line, rescore_path

_INITIAL_QUANTILES = (0.1, 0.35, 0.6, 0.85)  # by weight, of the decoders tried first
_COARSE_LENGTH = 10  # letter heights, about twelve characters
_FINE_LENGTH = 24  # letter heights, for the last and finest comparisons
_CANDIDATE_COUNT = 2  # proposals that are refined
_MIN_SIZE_DIFFERENCE = 0.1  # log size between candidates; nearer ones converge
# Moves in log size, log stretch and rows. Each shifts a letter's edge by about half a pixel.
_RIGID_MOVES = np.array([[0.04, 0, 0], [0, 0, 0.7]])
_STRETCH_MOVES = np.array([[0, 0.04, 0], [0.04, -0.04, 0], *_RIGID_MOVES])
_FINE_STEP = 0.4  # fraction of those moves in the last optimization
_MAX_ROUND_COUNT = 6  # of moves in one optimization
_MIN_STRETCH_GAIN = 1.03  # in area score, to accept pixels that are not square
_MIN_PIXEL_SIZE = 0.2  # image pixels per decoder pixel; anything smaller is a rule or noise
_DRIFTS = np.arange(-3, 4)  # rows by which a character may lie off the baseline
_BEND_LENGTH = 5  # characters, the deviation of the window over which the baseline is smoothed
_BEND_ROUND_COUNT = 3
_MIN_DRIFT = 0.4  # rows; a smaller drift does not justify decoding again


@dataclass(frozen=True)
class Registration:
    grid: Grid
    columns: Array
    path: Decoding

    @property
    def area_score(self) -> float:
        """The score scaled by the area of a decoder pixel, which is comparable between sizes."""
        return self.path.score * self.grid.size * self.grid.pitch


class GridEstimator:
    """Holds no state of any line, so threads may share it."""

    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self._edges = [
            projection.find_edges(unpack_templates(shape).sum(1), 2) for shape in bank.shapes
        ]
        nonempty = [
            int(decoder) for decoder in bank.decoders_by_weight if self._edges[decoder].tops
        ]
        self._initial_decoders = (
            [nonempty[int(quantile * len(nonempty))] for quantile in _INITIAL_QUANTILES]
            if nonempty
            else []
        )

    def fit(self, foreground: Array, start: int | None = None) -> Registration | None:
        """Register and decode the line. With `start`, only that decoder scores the proposals."""
        black = foreground > 0
        slope, rows = projection.estimate_slope(black)
        line_edges = projection.find_edges(rows, 3)
        if not (line_edges.tops and line_edges.bottoms):
            return None
        height, per_column = line_edges.bottoms[0] - min(line_edges.tops), black.sum(0)
        coarse_search, fine_search = (
            _GridSearch(
                self._bank, foreground, find_densest_span(per_column, round(length * height))
            )
            for length in (_COARSE_LENGTH, _FINE_LENGTH)
        )
        proposals = [
            coarse_search.decode_grid(grid, decoder)
            for decoder in dict.fromkeys(self._initial_decoders if start is None else [start])
            for grid in self._propose_grids(line_edges, decoder, slope, foreground.shape[1] / 2)
        ]
        if not proposals:
            return None
        optimized = (
            coarse_search.optimize(fit, _RIGID_MOVES) for fit in _select_candidates(proposals)
        )
        best = max(optimized, key=lambda fit: fit.area_score)
        stretched = coarse_search.optimize(best, _STRETCH_MOVES)
        directions = _RIGID_MOVES
        if stretched.area_score > best.area_score * _MIN_STRETCH_GAIN:
            best, directions = stretched, _STRETCH_MOVES
        best = fine_search.optimize(
            fine_search.decode_grid(best.grid, best.path.decoder), directions * _FINE_STEP
        )
        return self._decode_with_bend(foreground, best.grid, best.path.decoder)

    def refit(self, foreground: Array, fit: Registration) -> Registration:
        """Decode another `foreground` of the same line, on a grid near that of `fit`."""
        coarse_search = _GridSearch(self._bank, foreground, slice(0, None))
        best = coarse_search.optimize(
            coarse_search.decode_grid(fit.grid, fit.path.decoder), _RIGID_MOVES * _FINE_STEP
        )
        return self._decode_with_bend(foreground, best.grid, best.path.decoder)

    def _propose_grids(
        self, line_edges: projection.Edges, decoder: int, slope: float, center_x: float
    ) -> Iterator[Grid]:
        """Yield a grid for each pairing of the line's edges with those of the decoder's letters."""
        template_edges = self._edges[decoder]
        for bottom, top, template_bottom, template_top in product(
            line_edges.bottoms[:2], line_edges.tops, template_edges.bottoms[:1], template_edges.tops
        ):
            if (size := (bottom - top) / (template_bottom - template_top)) >= _MIN_PIXEL_SIZE:
                yield Grid(
                    size,
                    1,
                    slope,
                    (template_bottom + template_top) / 2,
                    (bottom + top) / 2 - slope * center_x,
                )

    def _decode_with_bend(self, foreground: Array, grid: Grid, decoder: int) -> Registration:
        """Decode the whole line, and bend the baseline to fit its characters."""
        best = None
        for _ in range(_BEND_ROUND_COUNT):
            columns = grid.sample_bitmap(foreground)
            fit = Registration(grid, columns, search_decoders(self._bank, columns, decoder))
            if best is not None and fit.area_score <= best.area_score:
                break
            best, decoder = fit, fit.path.decoder
            if (
                not len(fit.path.lefts)
                or np.abs(drift := self._measure_drift(fit)).max() < _MIN_DRIFT
            ):
                break
            xs = grid.get_column_x(fit.path.lefts + self._bank.widths[fit.path.characters] / 2)
            bent = 0 if grid.bend is None else np.interp(xs, *grid.bend)
            order = np.argsort(xs)
            grid = replace(grid, bend=(xs[order], (bent + drift * grid.size)[order]))
        assert best is not None
        return best

    def _measure_drift(self, fit: Registration) -> Array:
        """Return the row offset from the baseline that best fits each character's neighborhood."""
        bank, path = self._bank, fit.path
        masks = bank.masks[path.decoder][None]
        placements = bank.starts[path.characters], bank.widths[path.characters], path.lefts
        shifted = (
            fit.columns >> np.uint64(rows) if rows > 0 else fit.columns << np.uint64(-rows)
            for rows in _DRIFTS
        )
        counts = np.concatenate(
            [count_masked_pixels(columns, masks, *placements) for columns in shifted]
        )
        scores = cv2.GaussianBlur(
            counts @ bank.gains[path.decoder], (0, 1), _BEND_LENGTH, borderType=cv2.BORDER_CONSTANT
        )
        # The vertex of the parabola through the best row and its neighbors.
        peak, indices = np.clip(scores.argmax(0), 1, len(_DRIFTS) - 2), np.arange(len(path.lefts))
        above, center, below = (scores[peak + step, indices] for step in (-1, 0, 1))
        vertex = (below - above) / np.maximum(2 * (2 * center - above - below), 1e-6)
        return np.asarray(_DRIFTS[peak] + np.clip(vertex, -1, 1))


@dataclass(frozen=True)
class _GridSearch:
    """Hill climbing over grids, on one span of a line."""

    bank: Bank
    foreground: Array
    part: slice

    def decode_grid(self, grid: Grid, decoder: int) -> Registration:
        columns = grid.sample_bitmap(self.foreground, self.part.start, self.part.stop)
        return Registration(grid, columns, decode_line(self.bank, columns, decoder))

    def optimize(self, fit: Registration, moves: Array) -> Registration:
        """Return the local optimum of grid and decoder that `moves` reach from `fit`."""
        for _ in range(_MAX_ROUND_COUNT):
            before = fit = self._select_decoder(fit)
            for move in moves:
                for sign in (1, -1):
                    moved = self.decode_grid(_move_grid(fit.grid, sign * move), fit.path.decoder)
                    if moved.area_score > fit.area_score:
                        fit = moved
                        break
            if fit is before:
                break
        return fit

    def _select_decoder(self, fit: Registration) -> Registration:
        decoder = int(rescore_path(self.bank, fit.columns, fit.path).argmax())
        if decoder == fit.path.decoder:
            return fit
        return replace(fit, path=decode_line(self.bank, fit.columns, decoder))


def _move_grid(grid: Grid, move: Array) -> Grid:
    log_size, log_stretch, row_shift = move
    return replace(
        grid,
        size=grid.size * np.exp(log_size),
        stretch=grid.stretch * np.exp(log_stretch),
        y=grid.y + row_shift * grid.size,
    )


def _select_candidates(proposals: list[Registration]) -> list[Registration]:
    candidates: list[Registration] = []
    for fit in sorted(proposals, key=lambda fit: -fit.area_score):
        if all(
            abs(np.log(fit.grid.size / other.grid.size)) > _MIN_SIZE_DIFFERENCE
            for other in candidates
        ):
            candidates.append(fit)
    return candidates[:_CANDIDATE_COUNT]
