"""Combining the readings of one segment: words are aligned by position, then vote."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from spotter.core.boxes import HEIGHT, SCORE
from spotter.core.geometry import Array
from spotter.core.recognition import LineRecognition

Texts = tuple[str | None, ...]
_MAX_CANDIDATES = 8  # Per slot; bounds the memory of a line that is never read the same way twice.


@dataclass(eq=False)
class WordVotes:
    """A slot of a line: one word or, where readings disagree about a space, adjacent words."""

    texts: Texts  # The leading candidate.
    boxes: Array  # Of its words, each with its best score.
    start: float  # When it was first read.
    ids: list[int] = field(default_factory=list)
    weights: dict[Texts, float] = field(default_factory=dict)
    absent_weight: float = 0.0  # Of the readings that found nothing here.
    is_hidden: bool = False  # It moved out of view or is occluded.
    is_clipped: bool = True  # The frame's edge has cut it in every reading.

    @property
    def score(self) -> float:
        return float(min(self.boxes[:, SCORE].tolist()))

    @property
    def is_present(self) -> bool:
        return sum(self.weights.values()) > self.absent_weight

    @property
    def is_visible(self) -> bool:
        return self.is_present and not self.is_hidden

    def iter_words(self) -> Iterator[tuple[str | None, int, float]]:
        """Yield the text, ID and score of each word of the leading candidate."""
        return zip(self.texts, self.ids, self.boxes[:, SCORE].tolist(), strict=False)

    @property
    def agreement(self) -> float:
        return self.weights[self.texts] / (sum(self.weights.values()) + self.absent_weight)

    def add_vote(self, texts: Texts, boxes: Array, weight: float, ids: Iterator[int]) -> None:
        self.weights[texts] = self.weights.get(texts, 0) + weight
        if texts == self.texts:
            boxes[:, SCORE] = np.maximum(boxes[:, SCORE], self.boxes[:, SCORE])
        if self.weights[texts] >= self.weights[self.texts]:
            self.texts, self.boxes = texts, boxes
            self.ids += [next(ids) for _ in texts[len(self.ids) :]]
        if len(self.weights) > _MAX_CANDIDATES:
            del self.weights[min(self.weights, key=self.weights.__getitem__)]


def merge_slots(slots: Sequence[WordVotes]) -> WordVotes:
    """Return one slot whose only candidate is the leading candidates of `slots` in sequence."""
    if len(slots) == 1:
        return slots[0]
    texts = tuple(text for slot in slots for text in slot.texts)
    return WordVotes(
        texts,
        np.concatenate([slot.boxes for slot in slots]),
        min(slot.start for slot in slots),
        [word_id for slot in slots for word_id in slot.ids[: len(slot.texts)]],
        {texts: min(slot.weights[slot.texts] for slot in slots)},
        is_clipped=any(slot.is_clipped for slot in slots),
    )


@dataclass(eq=False)
class Alignment:
    """Slots and newly read words that overlap. Either side may be empty."""

    slots: list[WordVotes]
    indices: list[int]  # Into the recognition's words.
    left: float  # The extent of both sides along the line, in pixels from its center.
    right: float
    new_texts: Texts = ()
    is_at_end: bool = False  # No newly read word lies beyond it, on one side or both.
    is_at_frame_edge: bool = False
    is_obscured: bool = False  # Nothing was read here, and the pixels explain why.
    ids: Sequence[int] = ()  # For a new slot: the IDs that its words had in an earlier segment.

    @property
    def old_texts(self) -> Texts:
        return tuple(text for slot in self.slots if slot.is_visible for text in slot.texts)

    def get_texts(self) -> tuple[str, str]:
        """Return the old and the new words, each joined without spaces."""
        return "".join(filter(None, self.old_texts)), "".join(filter(None, self.new_texts))


def measure_extent(boxes: Array, line_box: Array) -> tuple[float, float]:
    """Return the interval that `boxes` cover along `line_box`, in pixels from its center."""
    x0, y0, _, _, angle, _ = line_box.tolist()
    cos, sin, left, right = math.cos(angle), math.sin(angle), math.inf, -math.inf
    for x, y, length, *_ in boxes.tolist():
        center = (x - x0) * cos + (y - y0) * sin
        left, right = min(left, center - length / 2), max(right, center + length / 2)
    return left, right


def align_words(
    slots: Sequence[WordVotes], recognition: LineRecognition, line_box: Array
) -> list[Alignment]:
    """Group `slots` and the recognized words by overlap along `line_box`, in reading order."""
    boxes, tolerance = recognition.boxes, 0.3 * float(line_box[HEIGHT])
    items = [(*measure_extent(slot.boxes, line_box), 0, index) for index, slot in enumerate(slots)]
    items += [(*measure_extent(boxes[i : i + 1], line_box), 1, i) for i in range(len(boxes))]
    groups: list[list[tuple[float, float, int, int]]] = []
    for item in sorted(items, key=lambda item: item[0] + item[1]):
        left, right, side, _ = item
        group = [item]
        while groups and any(
            min(right, b) - max(left, a) > min(tolerance, 0.4 * min(right - left, b - a))
            for a, b, other_side, _ in groups[-1]
            if other_side != side
        ):
            group += groups.pop()
        groups.append(group)
    alignments = []
    for group in groups:
        old, new = (sorted(item[3] for item in group if item[2] == side) for side in (0, 1))
        left, right = min(item[0] for item in group), max(item[1] for item in group)
        texts = tuple(recognition.texts[index] for index in new)
        alignments.append(Alignment([slots[index] for index in old], new, left, right, texts))
    read = [index for index, alignment in enumerate(alignments) if alignment.indices]
    for index, alignment in enumerate(alignments):
        alignment.is_at_end = not (read and read[0] < index < read[-1])
    old_order = [slots.index(a.slots[0]) for a in alignments if a.slots]
    order = [alignments[index].indices[0] for index in read] if len(read) > 1 else old_order
    if order and order[0] > order[-1]:  # A right-to-left script.
        alignments.reverse()
    # Runs in the opposite direction, such as Latin words in Arabic, take the reader's order.
    logical = iter(sorted((a for a in alignments if a.indices), key=lambda a: a.indices[0]))
    return [next(logical) if alignment.indices else alignment for alignment in alignments]
