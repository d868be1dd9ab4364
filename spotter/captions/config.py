"""Parameters of caption selection and cue building."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CaptionConfig:
    """Parameters of caption selection. Distances are in text heights."""

    min_probability: float = 0.5
    """A block is a caption from this probability. Lower values select more text."""
    time_tolerance: float = 0.18
    """Seconds within which rows that start or end belong to the same cue boundary."""
    max_row_gap: float = 1.5
    """The largest vertical gap between two rows of one caption."""
    max_column_gap: float = 3.0
    """The largest horizontal gap between two lines of one caption."""
    max_row_offset: float = 0.5
    """The largest horizontal distance between the shared anchor of two rows of one block."""
    max_height_ratio: float = 2.0
    """The largest ratio of text heights within a block, and between a block and its series."""
    max_luma_distance: float = 40
    """The largest difference in gray levels between the rows of one block."""
    max_contrast_ratio: float = 1.35
    """The largest ratio of contrasts between the rows of one block."""
    max_anchor_distance: tuple[float, float] = (1.2, 0.8)
    """The largest horizontal and vertical distance between a block and the anchor of its series."""
    max_static_drift: float = 0.5
    """Text that drifts further is grouped separately from static text."""
    context_duration: float = 8.0
    """Seconds after the start of a block in which other blocks are compared with it."""
    max_series_count: int = 128
    """The number of series kept in memory. The least recently useful one is evicted."""


DEFAULT_CONFIG = CaptionConfig()
