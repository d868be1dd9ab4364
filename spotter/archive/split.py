"""Split a long video into overlapping parts, and join the parts' lines."""

import math
from collections.abc import Sequence
from difflib import SequenceMatcher

from rapidfuzz import fuzz

from spotter.archive.index import IndexedLine
from spotter.config import TrackerConfig

Interval = tuple[float, float | None]  # Seconds; None is the end of the video.
DEFAULT_SEGMENT_SECONDS = 120.0  # The overlaps then add 3% to the work.
OVERLAP_SECONDS = 2.0  # Read on each side of a split time, so both parts see what crosses it.
_LOST_TIMEOUT_SECONDS = TrackerConfig().lost_timeout
_MAX_PART_COUNT = 1000  # A damaged header may give a duration of years.
_MIN_TEXT_SIMILARITY = 70  # Percent; a part that saw only the end of a line may misread it.
_MIN_STITCH_LENGTH = 3  # Characters; a smaller shift between two texts is a misreading.


def compute_split_times(duration: float | None, segment_seconds: float) -> tuple[float, ...]:
    """Return the times that divide `duration` into parts of about `segment_seconds`."""
    duration = duration or 0
    part_count = min(round(duration / segment_seconds), _MAX_PART_COUNT)
    return tuple(round(duration * index / part_count, 3) for index in range(1, part_count))


def compute_intervals(split_times: Sequence[float]) -> list[Interval]:
    """Return the interval that each part reads, including its overlaps."""
    starts = [0.0, *(max(time - OVERLAP_SECONDS, 0.0) for time in split_times)]
    ends = [*(time + OVERLAP_SECONDS for time in split_times), None]
    return list(zip(starts, ends, strict=True))


def join_parts(
    parts: Sequence[Sequence[IndexedLine]], split_times: Sequence[float]
) -> list[IndexedLine]:
    """Return the lines of the whole video, without the duplicates from the overlaps."""
    final_lines: list[IndexedLine] = []
    earlier = list(parts[0])
    for split_time, later in zip(split_times, parts[1:], strict=True):
        overlap_start = split_time - OVERLAP_SECONDS
        final_lines += [line for line in earlier if line.end <= overlap_start]
        earlier = [line for line in earlier if line.end > overlap_start]
        earlier = _join_adjacent_parts(earlier, later, split_time)
    return sorted(final_lines + earlier, key=lambda line: (line.start, line.y, line.x))


def _join_adjacent_parts(
    earlier: Sequence[IndexedLine], later: Sequence[IndexedLine], split_time: float
) -> list[IndexedLine]:
    """Merge matching lines greedily, and prefer the earlier part for the lines that it saw end.

    The earlier part has tracked those from their start, as a whole run does. The later part starts
    in the middle of them.
    """
    overlap_end = split_time + OVERLAP_SECONDS
    final_time = overlap_end - _LOST_TIMEOUT_SECONDS  # A line lost after it may still return.
    candidates = [
        (-similarity, math.dist((first.x, first.y), (second.x, second.y)), first_id, second_id)
        for second_id, second in enumerate(later)
        if second.start < overlap_end
        for first_id, first in enumerate(earlier)
        if (similarity := _compute_similarity(first, second, split_time))
    ]
    unmatched_earlier, unmatched_later = dict(enumerate(earlier)), dict(enumerate(later))
    lines = []
    for *_, first_id, second_id in sorted(candidates):
        if first_id in unmatched_earlier and second_id in unmatched_later:
            first, second = unmatched_earlier.pop(first_id), unmatched_later.pop(second_id)
            is_final = max(first.end, second.end) < final_time
            lines.append(first if is_final else _merge_lines(first, second))
    lines += [
        line
        for line in unmatched_earlier.values()
        if line.start < split_time or line.end < final_time
    ]
    return lines + [line for line in unmatched_later.values() if line.end >= final_time]


def _compute_similarity(first: IndexedLine, second: IndexedLine, split_time: float) -> float:
    """Return 0 for different lines, else text similarity plus temporal IoU in the overlap."""
    intersection = min(first.end, second.end) - max(first.start, second.start)
    # The ratio is partial because text that is being typed or scrolled in is a substring.
    if intersection <= 0 or fuzz.partial_ratio(first.text, second.text) < _MIN_TEXT_SIMILARITY:
        return 0.0
    end = min(max(first.end, second.end), split_time + OVERLAP_SECONDS)
    start = max(min(first.start, second.start), split_time - OVERLAP_SECONDS)
    return fuzz.ratio(first.text, second.text) / 100 + intersection / max(end - start, intersection)


def _merge_lines(first: IndexedLine, second: IndexedLine) -> IndexedLine:
    best = max(first, second, key=lambda line: line.score * len(line.text))
    text = _stitch_texts(first.text, second.text) or best.text
    return best._replace(
        text=text, start=min(first.start, best.time), end=max(second.end, best.time)
    )


def _stitch_texts(first: str, second: str) -> str | None:
    """Return both texts as one if `second` continues `first`, as on a ticker; otherwise None."""
    match = SequenceMatcher(None, first, second, autojunk=False).find_longest_match()
    head_length = match.a - match.b  # Of the part that only `first` has.
    tail_length = len(second) - len(first) + head_length
    if min(head_length, tail_length, match.size) < _MIN_STITCH_LENGTH:
        return None
    return first[: match.a] + second[match.b :]
