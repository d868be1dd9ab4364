"""When each part of a frame is scanned: at once after an abrupt change, otherwise periodically."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from spotter.config import ChangeConfig
from spotter.core.geometry import Rectangle, join_rectangles
from spotter.core.types import TILE_HEIGHT, TILE_WIDTH, ChangeMap, ScanRequest

_STRIPE_PIXELS = 1_100_000  # Scanned per frame by the periodic scan; this evens out frame latency.
_MIN_COARSE_PIXELS = 600_000  # In larger frames, only small text needs the finest level.
_SCAN_COST = 60_000  # The pixels that take as long to scan as starting a scan does.
_MAX_LOCAL_FRACTION = 0.3  # An abrupt change in more of the rows is camera motion, not new text.


@dataclass(frozen=True, slots=True)
class ScanPlan:
    rectangles: list[Rectangle]
    expects_text: bool = False  # Text may just have appeared, so the scan should miss less.
    is_coarse: bool = False  # The finest pyramid level is left to the next periodic scan.


class ScanScheduler:
    def __init__(self, config: ChangeConfig, scan_pixels: float) -> None:
        """`scan_pixels` is the area of the pyramid's finest level, which sets a scan's cost."""
        self._interval = config.scan_interval
        self._stripe_count = math.ceil(scan_pixels / _STRIPE_PIXELS)
        self._may_be_coarse = scan_pixels > _MIN_COARSE_PIXELS
        self._step: int | None = None
        self._pending: list[ScanRequest] = []

    def add_requests(self, requests: Iterable[ScanRequest]) -> None:
        self._pending += requests

    def select_regions(self, changes: ChangeMap, time: float) -> ScanPlan:
        """Return the tile-aligned rectangles to scan in the frame at `time`."""
        row_count, column_count = changes.dirty.shape
        rows, stripe_count = changes.abrupt_rows.copy(), min(self._stripe_count, row_count)
        # Steps count from time 0, so that a part of a video is scanned as the whole would be.
        step = math.floor(time / self._interval * stripe_count + 1e-6)
        abrupt_fraction = np.count_nonzero(rows) / row_count
        expects_text = 0 < abrupt_fraction < _MAX_LOCAL_FRACTION
        for index in range(max(self._step or 0, step - stripe_count), step):
            stripe = index % stripe_count
            rows[stripe * row_count // stripe_count : (stripe + 1) * row_count // stripe_count] = (
                True
            )
        self._step, rectangles = step, []
        for request in self._pending:
            if request.deadline <= time:
                rectangles.append(request.rectangle)
                if request.includes_rows:
                    _, top, _, bottom = request.rectangle
                    rows[max(top, 0) // TILE_HEIGHT : max(bottom, 0) // TILE_HEIGHT + 1] = True
                    expects_text = True
        self._pending = [request for request in self._pending if request.deadline > time]
        is_periodic = not (abrupt_fraction or rectangles)
        if rows.any() and (due := changes.unscanned & rows[:, None]).any():
            components = cv2.connectedComponentsWithStats(due.view(np.uint8))[2][1:, :4].tolist()
            rectangles += [
                (
                    (x - 1) * TILE_WIDTH,
                    y * TILE_HEIGHT,
                    (x + dx + 1) * TILE_WIDTH,
                    (y + dy) * TILE_HEIGHT,
                )
                for x, y, dx, dy in components
            ]
        is_coarse = self._may_be_coarse and is_periodic and (step - 1) // stripe_count % 2 == 1
        if not rectangles:
            return ScanPlan([])
        limit = 0, 0, column_count * TILE_WIDTH, row_count * TILE_HEIGHT
        grid = TILE_WIDTH, TILE_HEIGHT
        return ScanPlan(
            join_rectangles(rectangles, grid, limit, _SCAN_COST),
            bool(expects_text and not rows.all()),
            is_coarse,
        )
