"""Joining of lines that the localizer split, where the reader found the missing characters."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from spotter.core.boxes import NO_BOXES, SCORE, merge_boxes
from spotter.core.layout import group_lines
from spotter.core.recognition import MIN_WORD_SCORE, LineRecognition, RecognitionRequest, Recognize


def join_lines(
    requests: Sequence[RecognitionRequest], results: list[LineRecognition], recognize: Recognize
) -> list[LineRecognition]:
    """Return `results`, with new lines whose words now form one line read again together.

    The joined line takes the index of its first part; the other parts become empty.
    """
    indices = [
        index
        for index, (request, result) in enumerate(zip(requests, results, strict=True))
        if request.previous is None and result.score >= MIN_WORD_SCORE
    ]
    if len(indices) < 2:
        return results
    boxes = np.array([merge_boxes(results[i].above(MIN_WORD_SCORE).boxes) for i in indices])
    boxes[:, SCORE] = indices  # Grouping ignores scores, so they can identify the lines.
    results = list(results)
    for group in group_lines(boxes):
        members = group[:, SCORE].astype(int).tolist()
        if len(members) < 2:
            continue
        parts = [requests[index] for index in members]
        if min(min(a.limits[1], b.limits[0]) for a, b in pairwise(parts)) < math.inf:
            continue
        word_boxes = np.concatenate([part.boxes for part in parts])
        limits = parts[0].limits[0], parts[-1].limits[1]
        results[members[0]] = recognize(RecognitionRequest(parts[0].luma, word_boxes, limits))
        for index in members[1:]:
            results[index] = LineRecognition(NO_BOXES, ())
    return results
