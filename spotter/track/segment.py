"""A segment: an interval in which a track's glyphs do not change. It gives one TimedLine."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from spotter.appearance.motion import Trajectory
from spotter.config import TrackerConfig
from spotter.core.boxes import HEIGHT, NO_BOXES, SCORE, boxes_to_polygons, merge_boxes
from spotter.core.geometry import Array
from spotter.core.recognition import MIN_WORD_SCORE, LineRecognition
from spotter.results import TextStyle, TimedLine, join_words
from spotter.track.segmentation import is_affix, is_part
from spotter.track.voting import Alignment, WordVotes, measure_extent, merge_slots

_END_WEIGHT = 0.3  # Of a vote for a word at the end of a drifting line, which may be cut off.
_CLIPPED_WEIGHT = 0.05  # Of a vote for a word that the frame's edge or an occluder cuts.
_ABSENT_WEIGHT = 0.5  # Of a vote that a slot is empty.
_MAX_MISREAD_SCORE = 0.3


class Segment:
    def __init__(self, trajectory: Trajectory, start: float, reference: LineRecognition) -> None:
        self.trajectory, self.start, self.end = trajectory, start, math.inf
        self.onset = start  # Unlike `start`, not moved back when it absorbs earlier segments.
        self.reference = reference  # The best crop, against which a change is confirmed.
        self.slots: list[WordVotes] = []
        self.is_confirmed = self.is_reveal = self.is_integrated = False
        self.reading_count, self.best_quality, self.best_time = 0, -1.0, start
        self.best_box, self.style = trajectory.box, TextStyle(0, 0, 0)
        self.text, self.score = "", 0.0  # The score estimates the probability that `text` is exact.
        self.agreement = 1.0  # The smallest fraction of a slot's votes that its leader has.
        self.words: list[tuple[str | None, int, float]] = []  # Visible: text, ID and score.
        self._probabilities: dict[str, float] = {}

    def get_word_boxes(self) -> Array:
        return np.concatenate([NO_BOXES, *(slot.boxes for slot in self.slots if slot.is_visible)])

    def remove_words(self, texts: set[str | None]) -> None:
        self.slots = [slot for slot in self.slots if not texts.issuperset(slot.texts)]

    def add_votes(
        self, recognition: LineRecognition, alignments: Sequence[Alignment], weight: float,
        time: float, ids: Iterator[int], may_be_clipped: bool = False,
    ) -> None:  # fmt: skip
        """Count the `alignments` of one reading, whose crop has the quality `weight`."""
        slots = []
        for alignment in alignments:
            boxes = recognition.boxes[alignment.indices]
            score = min(boxes[:, SCORE].tolist(), default=0)
            if not alignment.indices:
                for slot in alignment.slots:
                    slot.is_hidden |= may_be_clipped and alignment.is_obscured
                    slot.absent_weight += 0 if slot.is_hidden else _ABSENT_WEIGHT * weight
                slots += [slot for slot in alignment.slots if slot.agreement > 0.2]
            elif alignment.slots or score >= MIN_WORD_SCORE:
                new_slot = WordVotes(alignment.new_texts, boxes, time, list(alignment.ids))
                slot = merge_slots(alignment.slots or [new_slot])
                (a, b), (c, d) = (measure_extent(x, boxes[0]) for x in (slot.boxes, boxes))
                growth = (d - c - b + a) / self.trajectory.box[HEIGHT] if may_be_clipped else 0
                if growth > 0.35 and score >= MIN_WORD_SCORE:  # The earlier crops were cut off.
                    slot.weights = {key: w * _CLIPPED_WEIGHT for key, w in slot.weights.items()}
                is_clipped = alignment.is_at_frame_edge or growth < -0.35
                is_clipped |= (
                    may_be_clipped
                    and is_part(*alignment.get_texts()[::-1])
                    and growth < 0.35
                    and not alignment.is_at_end
                )
                factor = _END_WEIGHT if may_be_clipped and alignment.is_at_end else 1
                factor *= score**2 * (_CLIPPED_WEIGHT if is_clipped else 1)
                slot.add_vote(alignment.new_texts, boxes, weight * factor + 1e-9, ids)
                slot.is_hidden, slot.is_clipped = False, slot.is_clipped and is_clipped
                slots.append(slot)
        self.slots, self.reading_count = slots, self.reading_count + 1
        visible = [slot for slot in slots if slot.is_visible]
        self.words = [word for slot in visible for word in slot.iter_words()]
        self.text = join_words(text for text, _, _ in self.words)
        if self.text == recognition.above(MIN_WORD_SCORE).text:
            best = max(recognition.probability, self._probabilities.get(self.text, 0))
            self._probabilities = {self.text: best}
        self.agreement = min((slot.agreement for slot in visible), default=0)
        self.score = self._score_slots(visible, self.text)

    def _score_slots(self, slots: Sequence[WordVotes], text: str) -> float:
        score = self._probabilities.get(text) or min((slot.score for slot in slots), default=0)
        return score * min((slot.agreement for slot in slots), default=0)

    def to_timed_line(
        self, track_id: int, end: float, config: TrackerConfig, slots: Sequence[WordVotes] = ()
    ) -> TimedLine | None:
        """Return the segment, or `slots` of it, as a result. None if no word is reliable."""
        is_fixed = self.trajectory.is_fixed
        slots = [s for s in slots or self.slots if s.is_present and (is_fixed or not s.is_clipped)]
        slots = [s for s in slots if not s.is_hidden or s.score >= config.high_score]
        if not slots or not self.is_confirmed:
            return None
        texts, ids, _ = zip(*(word for slot in slots for word in slot.iter_words()), strict=True)
        text, text_box = join_words(texts), merge_boxes(np.concatenate([s.boxes for s in slots]))
        keyframes = self.trajectory.get_keyframes(text_box, self.start, end)
        polygon = boxes_to_polygons(self.best_box[None])[0]
        polygon = keyframes[0].polygon if len(keyframes) == 1 else polygon
        time, score = min(max(self.best_time, self.start), end), self._score_slots(slots, text)
        fields = score, ids, polygon, time, is_fixed, keyframes, self.style, track_id
        return TimedLine(text or None, self.start, end, *fields)


def count_absorbed(segments: Sequence[Segment], config: TrackerConfig) -> int:
    """Apply the merge rules to a track's consecutive `segments`. Return how many of the first
    are one line with the segment that follows them."""
    (first, second, *_), timeout = segments, config.lost_timeout
    # Occlusion: A, then parts or misreadings of A, then A again.
    for index, (previous, segment) in enumerate(pairwise(segments), 1):
        if segment.start > previous.end or segment.start - first.end > timeout:
            break
        if segment.text == first.text != "":
            return index
        is_glitch = segment.end - segment.start < config.min_read_interval
        max_score = (
            config.high_score
            if is_part(first.text, segment.text)
            else _MAX_MISREAD_SCORE * (1 + is_glitch)
        )
        if segment.score > max_score and not is_part(segment.text, first.text):
            break
    if second.onset - first.onset > timeout:
        return 0
    # Clutter: a brief, low-score reading of the next line with glyphs added or missing.
    is_cluttered = is_part(second.text, first.text) or is_part(first.text, second.text)
    is_brief = first.end - first.start < 1.5 * config.min_read_interval
    if (
        first.score < (config.high_score if is_brief else MIN_WORD_SCORE)
        and is_cluttered
        and second.start <= first.end
    ):
        second.is_reveal |= first.is_reveal
        return 1
    # Reveal: three or more brief segments that only add glyphs.
    steps = segments[:2] if first.is_reveal or second.is_reveal else segments[:3]
    if (len(steps) == 3 or first.is_reveal or second.is_reveal) and all(
        b.onset - a.onset <= timeout and is_affix(a.text, b.text, is_prefix=True)
        for a, b in pairwise(steps)
    ):
        second.is_reveal = True
        return 1
    return 0
