"""The per-frame values that the stages exchange."""

from collections.abc import Callable
from dataclasses import dataclass

from spotter.core.geometry import Array, Rectangle

TILE_WIDTH, TILE_HEIGHT = 32, 16  # Pixels.


@dataclass(frozen=True, slots=True)
class FramePlanes:
    luma: Array  # (height, width) uint8. Empty in a buffered frame that keeps only `half`.
    half: Array  # `luma` at half size.
    time: float


@dataclass(frozen=True, slots=True)
class ChangeMap:
    """The differences between a frame and its predecessor."""

    dirty: Array  # (rows, columns) bool: the tiles that may differ from the previous frame.
    unscanned: Array  # (rows, columns) bool: the tiles that differ from when they were scanned.
    abrupt_rows: Array  # (rows,) bool: the tile rows in which text may just have appeared.
    is_scene_cut: bool
    get_camera_motion: Callable[[], tuple[float, float]]  # (dx, dy) in pixels; cached.


@dataclass(frozen=True, slots=True)
class ScanRequest:
    """A rectangle to scan by `deadline`, whether or not it changed."""

    rectangle: Rectangle
    deadline: float  # Seconds of stream time.
    includes_rows: bool = False  # Also scan whatever changed on the same tile rows.
