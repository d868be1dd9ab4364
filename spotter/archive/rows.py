"""Find the pairs of lines that are consecutive rows of one block of text."""

import heapq
import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spotter.archive.index import IndexedLine

_MAX_HEIGHT_RATIO = 2.0
_MIN_ROW_PITCH, _MAX_ROW_PITCH = 0.5, 2.5  # Between row centers, in heights of the taller row.


def find_row_pairs(lines: Sequence[IndexedLine]) -> list[tuple[int, int]]:
    """Return sorted (upper, lower) indices into `lines`, which must be sorted by start.

    The lower line is in the nearest row under the upper one, and is on screen at the same time.
    """
    centers = [line.y + line.height / 2 for line in lines]
    active: list[tuple[float, int]] = []  # (center, index), sorted.
    end_times: list[tuple[float, int]] = []  # A heap of (end, index).
    candidates = defaultdict[int, list[int]](list)
    for index, line in enumerate(lines):
        while end_times and end_times[0][0] <= line.start:
            _, ended = heapq.heappop(end_times)
            del active[bisect_left(active, (centers[ended], ended))]
        radius = _MAX_ROW_PITCH * _MAX_HEIGHT_RATIO * line.height
        first, last = (bisect_left(active, (centers[index] + dy,)) for dy in (-radius, radius))
        for center, other in active[first:last]:
            upper, lower = (other, index) if center < centers[index] else (index, other)
            if _are_stacked(lines[upper], lines[lower], centers[lower] - centers[upper]):
                candidates[upper].append(lower)
        insort(active, (centers[index], index))
        # The lines of a still image have no duration, but are on screen together.
        heapq.heappush(end_times, (max(line.end, math.nextafter(line.start, math.inf)), index))
    pairs = []
    for upper, lowers in candidates.items():
        limit = min(centers[lower] for lower in lowers) + _MIN_ROW_PITCH * lines[upper].height
        pairs += [(upper, lower) for lower in lowers if centers[lower] < limit]
    return sorted(pairs)


def _are_stacked(upper: IndexedLine, lower: IndexedLine, pitch: float) -> bool:
    min_height, max_height = sorted((upper.height, lower.height))
    return (
        _MIN_ROW_PITCH * max_height < pitch <= _MAX_ROW_PITCH * max_height
        and max_height <= _MAX_HEIGHT_RATIO * min_height
        and max(upper.x, lower.x) < min(upper.x + upper.width, lower.x + lower.width)
    )
