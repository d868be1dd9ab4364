"""The three vicinity rules, which group components into lines, and the splitting into words."""

from statistics import median

import numpy as np

from spotter.core.geometry import Array
from spotter.core.kernel import kernel

# Neighbors are near, aligned and of similar height. Each limit is a fraction of the larger height.
# The paper measures gaps in widths, which splits "ill" and merges words whose characters touch.
MAX_GAP = 1.0
MAX_MISALIGNMENT = 0.4  # Of the tops or of the bottoms: "Ta" has no common top
MIN_HEIGHT_RATIO = 0.5
# A space exceeds _SPACE_GAPS * median gap + _SPACE_HEIGHTS * median height of its line.
_SPACE_GAPS, _SPACE_HEIGHTS = 1.4, 0.13
_MAX_KERNING = 2  # px; components that overlap by this much are nested, and have no gap.


def group_words(rectangles: Array) -> tuple[Array, Array]:
    """Return the indices that sort (n, 4) `rectangles` by word, and each word's start index."""
    order = np.argsort(rectangles[:, 0], kind="stable")
    lines = label_lines(rectangles[order])
    order = order[np.argsort(lines, kind="stable")]
    rows, starts, start = rectangles[order].tolist(), [], 0
    for size in np.unique_counts(lines).counts.tolist():
        starts += [start, *(start + index for index in _find_spaces(rows[start : start + size]))]
        start += size
    return order, np.array(starts, np.intp)


@kernel
def label_lines(rectangles: Array) -> Array:
    """Label `rectangles`, sorted by left edge, with the lowest index in their line (union-find)."""
    parents = np.arange(len(rectangles))
    for i in range(len(rectangles)):
        top, right, bottom = rectangles[i, 1], rectangles[i, 2], rectangles[i, 3]
        for j in range(i + 1, len(rectangles)):
            gap, height = rectangles[j, 0] - right, rectangles[j, 3] - rectangles[j, 1]
            if gap * MIN_HEIGHT_RATIO >= MAX_GAP * (bottom - top):
                break  # Beyond the gap limit of the tallest possible neighbor.
            max_height = max(bottom - top, height)
            misalignment = min(abs(top - rectangles[j, 1]), abs(bottom - rectangles[j, 3]))
            is_near, is_aligned = (
                gap < MAX_GAP * max_height,
                misalignment < MAX_MISALIGNMENT * max_height,
            )
            if is_near and is_aligned and min(bottom - top, height) > MIN_HEIGHT_RATIO * max_height:
                a, b = i, j
                while parents[a] != a or parents[b] != b:
                    a, b = parents[a], parents[b]
                parents[i] = parents[j] = parents[a] = parents[b] = min(a, b)
    for i in range(len(rectangles)):
        parents[i] = parents[parents[i]]
    return parents


def _find_spaces(line: list[list[int]]) -> list[int]:
    """Return the indices of the rectangles of `line` that follow a space."""
    gaps, max_right = [], line[0][2]
    for left, _, right, _ in line[1:]:
        gaps.append(left - max_right)
        max_right = max(max_right, right)
    character_gaps = [max(gap, 0) for gap in gaps if gap > -_MAX_KERNING]
    if not character_gaps:
        return []
    height = median(bottom - top for _, top, _, bottom in line)
    # A wide component consists of touching characters: count one zero gap per height of width.
    character_gaps += [0] * sum(
        max(round((right - left) / height) - 1, 0) for left, _, right, _ in line
    )
    min_space = _SPACE_GAPS * median(character_gaps) + _SPACE_HEIGHTS * height
    return [index for index, gap in enumerate(gaps, 1) if gap > min_space]
