"""The text on screen in one frame, as results: its words and its active lines."""

from collections.abc import Sequence

import numpy as np

from spotter.config import TrackerConfig
from spotter.core.boxes import SCORE, boxes_to_polygons, merge_boxes
from spotter.core.geometry import Array
from spotter.core.layout import sort_reading_order
from spotter.core.recognition import MIN_WORD_SCORE, LineRecognition
from spotter.engine.viewport import Viewport
from spotter.results import Keyframe, TimedLine, Word
from spotter.track.track import Track, TrackState


def collect_image_text(
    recognitions: Sequence[LineRecognition], start: float, end: float
) -> tuple[list[Word], list[TimedLine]]:
    """Return a still image's words in reading order, and its lines from `start` to `end`."""
    accepted = [line for r in recognitions if (line := r.above(MIN_WORD_SCORE)).texts]
    line_boxes = np.array([merge_boxes(line.boxes) for line in accepted])
    words: list[Word] = []
    lines = []
    for line_index, index in enumerate(sort_reading_order(line_boxes)):
        line, polygon = accepted[index], boxes_to_polygons(line_boxes[index, None])[0]
        ids = tuple(range(len(words) + 1, len(words) + len(line.texts) + 1))
        scores = line.boxes[:, SCORE].tolist()
        fields = zip(boxes_to_polygons(line.boxes), scores, line.texts, ids, strict=True)
        words += [Word(*values, line_index) for values in fields]
        text, score = line.text or None, line.probability or min(scores)
        keyframes = (Keyframe(start, polygon),)
        lines.append(
            TimedLine(
                text, start, end, score, ids, polygon, start, True, keyframes, None, line_index + 1
            )
        )
    return words, lines


class FrameText:
    """Rebuilds only what the tracker changed since the previous frame."""

    def __init__(self, config: TrackerConfig) -> None:
        self.words: tuple[Word, ...] = ()
        self.active: tuple[TimedLine, ...] = ()
        self._config = config
        self._tracks: list[Track] = []  # The confirmed ones on screen, in reading order.
        self._lines: dict[Track, tuple[Array, TimedLine | None]] = {}
        self._words: dict[Track, tuple[Array, int, list[Word]]] = {}

    def update_lines(self, tracks: Sequence[Track], end: float) -> None:
        """Take in tracks that appeared, left or were read in the frame that lasts until `end`."""
        shown = [t for t in tracks if t.state is TrackState.REGISTERED and t.segment.is_confirmed]
        previous = self._lines
        if previous.keys() != set(shown):
            order = sort_reading_order(np.array([track.box for track in shown]))
            self._tracks = [shown[index] for index in order]
        self._lines = {
            track: previous[track]
            if track in previous and previous[track][0] is track.anchor_box
            else (track.anchor_box, track.segment.to_timed_line(track.id, end, self._config))
            for track in self._tracks
        }
        self.active = tuple(line for _, line in self._lines.values() if line)

    def update_words(self, viewport: Viewport) -> list[Track]:
        """Take in the tracks' positions, and return the tracks that have left `viewport`."""
        words: list[Word] = []
        previous, self._words, departed = self._words, {}, []
        for track in self._tracks:
            line_index, entry = words[-1].line + 1 if words else 0, previous.get(track)
            if entry is None or entry[0] is not track.box or entry[1] != line_index:
                entry = track.box, line_index, _create_words(track, line_index, viewport)
            self._words[track] = entry
            words += entry[2]
            if not entry[2]:
                departed.append(track)
        self.words = tuple(words)
        return departed


def _create_words(track: Track, line_index: int, viewport: Viewport) -> list[Word]:
    boxes = track.get_word_boxes()
    columns = boxes_to_polygons(boxes), track.segment.words, viewport.contains(boxes).tolist()
    return [
        Word(polygon, score, text, word_id, line_index)
        for polygon, (text, word_id, score), is_inside in zip(*columns, strict=True)
        if is_inside
    ]
