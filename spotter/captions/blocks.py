"""Blocks: adjacent rows that appear and disappear together."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from statistics import fmean

from spotter.captions.config import CaptionConfig
from spotter.captions.rows import Box, Row, Tone, are_adjacent, merge_boxes
from spotter.results import TimedLine


class Block:
    """Rows that are classified together. The cached properties require the final `rows`."""

    def __init__(self, row: Row, config: CaptionConfig) -> None:
        self.rows = [row]
        self.start, self.end = row.line.start, row.line.end
        self.is_static = row.drift <= config.max_static_drift
        self.context_end = min(self.end, self.start + config.context_duration)

    @property
    def duration(self) -> float:
        return max(self.end - self.start, 1e-3)

    @cached_property
    def text(self) -> str:
        rows = sorted(self.rows, key=lambda row: row.box.center_y)
        return " ".join(filter(None, (row.line.text for row in rows)))

    @cached_property
    def box(self) -> Box:
        return merge_boxes(row.box for row in self.rows)

    @cached_property
    def drift(self) -> float:
        return fmean(row.drift for row in self.rows)

    @cached_property
    def text_height(self) -> float:
        return max(row.box.height for row in self.rows)

    @cached_property
    def tone(self) -> Tone | None:
        tones = [tone for row in self.rows if (tone := row.tone)]
        return Tone(*map(fmean, zip(*tones, strict=True))) if tones else None

    def count_shared_boundaries(self, other: Block, config: CaptionConfig) -> int:
        """Return how many of the start and the end coincide with those of `other`."""
        tolerance = config.time_tolerance
        return (abs(self.start - other.start) <= tolerance) + (
            abs(self.end - other.end) <= tolerance
        )

    def can_merge(self, other: Block, config: CaptionConfig) -> bool:
        return (
            self.count_shared_boundaries(other, config) == 2
            and other.start < self.end
            and self.is_static == other.is_static
            and any(_can_stack(a, b, config) for a in reversed(self.rows) for b in other.rows)
        )


def have_equal_tone(first: Row | Block, second: Row | Block, config: CaptionConfig) -> bool:
    """Return whether gray level and contrast are similar, or unknown."""
    first_tone, second_tone = first.tone, second.tone
    return not (first_tone and second_tone) or (
        abs(first_tone.light_luma - second_tone.light_luma) < config.max_luma_distance
        and abs(first_tone.log_contrast - second_tone.log_contrast)
        < math.log(config.max_contrast_ratio)
    )


def _can_stack(first: Row, second: Row, config: CaptionConfig) -> bool:
    """Return whether the rows share a horizontal anchor, or are two parts of one row."""
    min_height, max_height = sorted((first.box.height, second.box.height))
    if not (
        first.line.text
        and second.line.text
        and have_equal_tone(first, second, config)
        and max_height < config.max_height_ratio * min_height
        and are_adjacent(first.box, second.box, config)
    ):
        return False
    offsets = [abs(a - b) for a, b in zip(first.box.anchors, second.box.anchors, strict=True)]
    is_aligned = min(offsets[:3]) < config.max_row_offset * max_height
    is_on_baseline = max(offsets[3], offsets[5]) < min_height / 3
    return is_aligned or is_on_baseline


def iter_blocks(lines: Iterable[TimedLine], config: CaptionConfig) -> Iterator[Block]:
    """Group `lines`, sorted by start, into blocks in the same order. Each line is in one block."""
    open_blocks: deque[Block] = deque()
    for index, line in enumerate(lines):
        while open_blocks and open_blocks[0].start < line.start - config.time_tolerance:
            yield open_blocks.popleft()
        new_block = Block(Row.from_line(line, index), config)
        matches = [block for block in open_blocks if block.can_merge(new_block, config)]
        for block in matches[1:]:
            open_blocks.remove(block)
        if matches:
            matches[0].rows += [row for block in (*matches[1:], new_block) for row in block.rows]
        else:
            open_blocks.append(new_block)
    yield from open_blocks


def iter_concurrent_blocks(blocks: Iterable[Block]) -> Iterator[tuple[Block, list[Block]]]:
    """Yield each of `blocks`, sorted by start, with the others on screen before its context end."""
    pending: deque[tuple[Block, list[Block]]] = deque()
    on_screen: list[tuple[Block, list[Block]]] = []
    for block in blocks:
        while pending and pending[0][0].context_end <= block.start:
            yield pending.popleft()
        on_screen = [entry for entry in on_screen if entry[0].end > block.start]
        for other, concurrent_blocks in on_screen:
            if other.context_end > block.start:
                concurrent_blocks.append(block)
        pending.append((block, [other for other, _ in on_screen]))
        on_screen.append(pending[-1])
    yield from pending
