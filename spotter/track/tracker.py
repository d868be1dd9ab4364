"""The tracks of one stream. Per frame: `predict`, then `associate`, then `update`."""

import math
from collections.abc import Sequence
from itertools import count

import numpy as np
from rapidfuzz.distance import Indel

from spotter.appearance.clutter import ClutterCache
from spotter.appearance.history import FrameHistory
from spotter.appearance.motion import Trajectory
from spotter.config import TrackerConfig
from spotter.core.boxes import (
    HEIGHT,
    LENGTH,
    SCORE,
    X,
    Y,
    get_padded_bounds,
    intersect_boxes,
    merge_boxes,
)
from spotter.core.geometry import Array, Rectangle
from spotter.core.recognition import MIN_WORD_SCORE, LineRecognition, RecognitionRequest
from spotter.core.types import ChangeMap, FramePlanes, ScanRequest
from spotter.results import TimedLine
from spotter.track.association import Line, find_lines, resolve_overlaps, stack_boxes
from spotter.track.layers import Layers
from spotter.track.segment import Segment, count_absorbed
from spotter.track.segmentation import compute_log_ratios, is_part, may_be_clipped
from spotter.track.track import Track, TrackState
from spotter.track.voting import Alignment, WordVotes, align_words

_MAX_EVIDENCE_COUNT = 3  # Readings after which an unconfirmed change counts as a misreading.
_MIN_CHANGE_PROBABILITY = 0.25  # A less probable reading is weak evidence of a change.
_MAX_CLUTTER_SCORE = 0.35  # A box that scores less is remembered as texture.
_TICKER_WORD_COUNT = 10  # Words that have left a ticker are reported in lines of this many.


class Tracker:
    def __init__(self, config: TrackerConfig) -> None:
        self.tracks: list[Track] = []
        self.has_moved = self.has_changed = False  # Any track, in the current frame.
        self._config, self._track_ids, self._word_ids = config, count(1), count(1)
        self._history = FrameHistory()
        self._clutter = ClutterCache(config.max_read_interval / 2)
        self._finished: list[TimedLine] = []

    def predict(self, frame: FramePlanes, changes: ChangeMap) -> list[ScanRequest]:
        """Follow the tracks into `frame`, and return the scans that they need in it."""
        self._frame, self._is_cut, time = frame, changes.is_scene_cut, frame.time
        self._history.add_frame(frame, self._config.max_backdate)
        self.has_moved, self.has_changed = False, len(self._history) == 1
        self._due, self._lines, requests = dict[Track, None](), list[Line](), []
        for track in self.tracks:
            box, segment = track.predict(frame, changes), track.segment
            self.has_moved |= box is not None
            if track.state is TrackState.LOST:
                requests += [] if box is None else [ScanRequest(get_padded_bounds(box), time)]
            elif track.state is TrackState.FAILED or track.needs_reading(time):
                self._due[track] = None
                is_replaced = track.state is TrackState.FAILED or track.monitor.has_alarm
                is_fixed = segment.is_confirmed and not segment.trajectory.is_moving(time)
                if is_replaced or not is_fixed or segment.score < MIN_WORD_SCORE:
                    # A replacement at a fixed position may be longer than the old text.
                    bounds = get_padded_bounds(track.box)
                    requests.append(ScanRequest(bounds, time, is_replaced and is_fixed))
        return requests

    def get_settled_boxes(self, scanned: list[Rectangle]) -> Array:
        """Return the (n, 6) boxes of the lines and the clutter that need not be detected."""
        clutter = self._clutter.find_boxes(self._frame, scanned)
        tracks = (t for t in self.tracks if t.state is TrackState.REGISTERED and t not in self._due)
        return np.concatenate([clutter, *(track.box[None] for track in tracks)])

    def associate(self, boxes: Array, scanned: Sequence[Rectangle]) -> list[RecognitionRequest]:
        """Assign the (n, 6) word `boxes` detected in `scanned`, and return the lines to read."""
        if not len(boxes) and not self._due:
            return []
        boxes = self._clutter.remove_matches(boxes)
        self._layers = layers = Layers(self._frame, self._history, self._is_cut, self._config)
        lines = find_lines(boxes, scanned, self.tracks, self._due, layers)
        for line, resolved in zip(lines, resolve_overlaps(lines, self.tracks, layers), strict=True):
            self._lines += [resolved] if resolved else []
            for track in () if resolved else line.tracks:
                track.skip_reading(self._frame.time)
                self._due.pop(track, None)
        return [line.to_request(self._frame) for line in self._lines]

    def update(self, recognitions: Sequence[LineRecognition]) -> list[TimedLine]:
        """Apply the readings that `associate` requested, and return the lines that are final."""
        time, config, unmatched = self._frame.time, self._config, []
        for line, recognition in zip(self._lines, recognitions, strict=True):
            min_score = MIN_WORD_SCORE if line.is_detected or line.tracks else config.high_score
            if recognition.score >= min_score:
                texts, track = set(recognition.texts), next(iter(line.tracks), None)
                recognition = self._layers.trim_words(recognition, track)
                if track and not track.segment.trajectory.is_fixed:
                    track.segment.remove_words(texts - set(recognition.texts))
            if recognition.score >= min_score and line.tracks:
                self._continue_track(line, recognition)
                for track in line.tracks:
                    self._due.pop(track, None)
            elif recognition.score >= min_score:
                unmatched.append((recognition, line.is_occluded))
            elif not line.tracks and recognition.score < _MAX_CLUTTER_SCORE:
                self._clutter.add_box(self._frame, merge_boxes(line.boxes))
        for track in self._due:
            track.record_miss(time)
            self.has_changed |= track.state is TrackState.LOST
        # Text outranks position: every line that reappears is claimed before any is replaced.
        for reading in [reading for reading in unmatched if not self._reidentify(*reading)]:
            self._place_line(*reading)
        deadline = time - config.lost_timeout
        for track in list(self.tracks):
            if track.state is TrackState.LOST and (self._is_cut or track.lost_time < deadline):
                self._remove_track(track, track.lost_time)
            elif track.closed:
                self._emit_closed(track, deadline)
        finished, self._finished = self._finished, []
        return finished

    def _continue_track(self, line: Line, recognition: LineRecognition) -> None:
        """Vote with a reading of a registered line, or begin a new segment if its text changed."""
        (track, *fragments), time = line.tracks, self._frame.time
        track.is_occluded = line.is_occluded
        for merged in line.tracks if fragments else ():  # Brief readings of a part are discarded.
            min_duration = self._config.min_read_interval
            merged.closed = [s for s in merged.closed if s.end - s.start > min_duration]
        for fragment in fragments:  # The reading covers their words.
            self._emit_closed(fragment, math.inf)
            self.tracks.remove(fragment)
            self.has_changed = True
        alignments, monitor = track.align_reading(recognition, self._frame), track.monitor
        onsets = [self._find_onset(line, alignment, recognition) for alignment in alignments]
        changed = [a for a, onset in zip(alignments, onsets, strict=True) if onset < math.inf]
        if changed and line.frame_count == 1:
            ratios = compute_log_ratios(track.segment.reference, recognition, alignments, changed)
            min_ratio = self._get_min_log_ratio(track, time)
            if ratios[0] >= min_ratio and ratios[1] > 0:
                # A small change amid noise, or any change of a moving line, must be read twice.
                monitor.evidence.append((recognition.text, ratios[1]))
                agreeing = [ratio for text, ratio in monitor.evidence if text == recognition.text]
                is_weak = recognition.probability < _MIN_CHANGE_PROBABILITY
                is_doubtful = (is_weak or monitor.false_alarm_count > 1) and monitor.is_local()
                min_count = 2 if is_doubtful or track.may_be_blurred(time) else 1
                if len(agreeing) >= min_count and max(agreeing) >= min_ratio:
                    return self._begin_segment(track, recognition, min(onsets), is_abrupt=True)
                if len(monitor.evidence) < _MAX_EVIDENCE_COUNT:
                    monitor.has_alarm, monitor.onset = True, min(onsets)
                    return
        monitor.record_false_alarm()
        self._add_reading(track, recognition, alignments, line.frame_count)

    def _get_min_log_ratio(self, track: Track, time: float) -> float:
        is_moving = track.segment.trajectory.is_moving(time)
        return self._config.min_moving_log_ratio if is_moving else self._config.min_log_ratio

    def _find_onset(self, line: Line, alignment: Alignment, recognition: LineRecognition) -> float:
        """Return when the pixels of `alignment` changed enough to explain its words, or inf."""
        track, (old, new) = line.tracks[0], alignment.get_texts()
        is_drifting = track.segment.trajectory.is_drifting(self._frame.time)
        boxes, onset = recognition.boxes[alignment.indices], track.monitor.onset
        score, peak = track.monitor.measure_span(track.box, alignment.left, alignment.right)
        if recognition.reading is None:  # Without a reader, the pixels decide.
            return onset if score > self._config.max_word_change and not is_drifting else math.inf
        if old == new or (not old and boxes[:, SCORE].max() < MIN_WORD_SCORE):
            return math.inf
        is_long = len(track.segment.slots) > 2 or line.is_occluded
        has_open_ends = is_drifting or track.was_clipped or line.is_occluded
        if has_open_ends and may_be_clipped(alignment, is_long):
            return math.inf
        is_doubtful = recognition.probability < _MIN_CHANGE_PROBABILITY
        if is_doubtful and [*filter(str.isalnum, old)] == [*filter(str.isalnum, new)]:
            return math.inf  # Specks of background read as punctuation.
        if track.monitor.explains_edit(peak, old, new):
            return onset
        if old or min(abs(alignment.left), abs(alignment.right)) < track.box[LENGTH] / 2:
            return math.inf
        onset = self._history.backdate(merge_boxes(boxes), track.segment.start)[0][
            0
        ]  # Beyond the patch.
        return onset if onset > max(self._history[-1].time, track.segment.onset) else math.inf

    def _create_segment(self, recognition: LineRecognition, min_time: float) -> Segment:
        box = merge_boxes(recognition.above(MIN_WORD_SCORE).boxes)
        (start, box), *path = self._history.backdate(box, min_time)
        trajectory = Trajectory(box, start, self._config)
        for time, box in path:
            trajectory.add_position(box, time)
        return Segment(trajectory, start, recognition)

    def _begin_segment(
        self, track: Track, recognition: LineRecognition, end: float, *, is_abrupt: bool = False
    ) -> None:
        """End the track's segment at `end`, and begin the next then or when it appeared."""
        track.move_slots()
        track.closed.append(track.segment)
        track.monitor.false_alarm_count = 0
        track.segment.end, track.segment = end, self._create_segment(recognition, end)
        if is_abrupt:
            track.segment.start = track.segment.onset = end
        track.anchor_box = track.box
        track.integrator, alignments = None, track.align_reading(recognition, self._frame)
        for earlier in track.closed[-2:]:  # Unchanged words keep their IDs.
            for old in align_words(earlier.slots, recognition, track.box):
                if len(old.indices) == 1 and old.old_texts == old.new_texts:
                    next(a for a in alignments if a.indices == old.indices).ids = old.slots[0].ids[
                        :1
                    ]
        self._add_reading(track, recognition, alignments)

    def _add_reading(
        self, track: Track, recognition: LineRecognition, alignments: Sequence[Alignment],
        frame_count: int = 1,
    ) -> None:  # fmt: skip
        segment, self.has_changed = track.segment, True
        if not track.add_reading(self._frame, recognition, alignments, self._word_ids, frame_count):
            return self._remove_track(track, self._frame.time)
        for end in segment.slots[:_TICKER_WORD_COUNT], segment.slots[-_TICKER_WORD_COUNT:]:
            if all(slot.is_hidden for slot in end):
                self._emit(track, segment, self._frame.time, end)
                segment.slots = [slot for slot in segment.slots if slot not in end]
                segment.start = max(min(slot.start for slot in segment.slots), segment.start)

    def _reidentify(self, recognition: LineRecognition, is_occluded: bool) -> bool:
        """Continue the nearest lost track that has this text, if there is one."""
        accepted = recognition.above(MIN_WORD_SCORE)
        box, text, candidates = merge_boxes(accepted.boxes), accepted.text, []
        max_distance = 0.5 if self._is_cut or recognition.reading is None else 3 + len(text)
        for track in self.tracks:
            if (
                track.state is not TrackState.LOST
                or not 0.4 < box[HEIGHT] / track.box[HEIGHT] < 2.5
            ):
                continue
            shift, shared_fraction = _estimate_shift(track, accepted, box)
            similarity = Indel.normalized_similarity(track.segment.text.lower(), text.lower())
            is_similar = similarity > 0.6 or shared_fraction > 0.5
            is_near = abs(shift) < max_distance * box[HEIGHT]
            is_uncovered = (
                (is_occluded or track.was_clipped)
                and is_near
                and any(
                    is_part(*pair)
                    for pair in ((text, track.segment.text), (track.segment.text, text))
                )
                and intersect_boxes(box[None], track.box[None]).any()
            )
            if is_uncovered or (is_similar and is_near and self._is_same_text(track, recognition)):
                candidates.append((abs(shift), track.id, shift, track))
        if not candidates:
            return False
        *_, shift, track = min(candidates)
        if is_occluded or track.is_occluded:
            shift = 0j
        track.is_occluded = is_occluded
        trajectory, start = (
            track.segment.trajectory,
            self._history.backdate(box, track.lost_time)[0][0],
        )
        has_gap = sum(track.lost_time <= frame.time < start for frame in self._history) > 1
        if has_gap and trajectory.is_fixed and not track.is_occluded:
            self._begin_segment(track, recognition, track.lost_time)
            return True
        if text != track.segment.text or not shift:
            box = track.box + np.array([shift.real, shift.imag, 0, 0, 0, 0], np.float32)
        trajectory.resume_at(box, self._frame.time, (track.lost_time, start) if has_gap else None)
        self._add_reading(track, recognition, track.align_reading(recognition, self._frame))
        return True

    def _is_same_text(self, track: Track, recognition: LineRecognition) -> bool:
        segment, texts = track.segment, recognition.texts
        if segment.text == recognition.text or segment.trajectory.is_drifting(track.lost_time):
            return True
        whole = [Alignment(segment.slots, [], 0, 0, texts)]
        ratios = compute_log_ratios(segment.reference, recognition, whole, whole)
        return min(ratios) < self._get_min_log_ratio(track, track.lost_time)

    def _place_line(self, recognition: LineRecognition, is_occluded: bool) -> None:
        """Begin a segment on the lost track at this position, or else on a new track."""
        box = merge_boxes(recognition.above(MIN_WORD_SCORE).boxes)
        for track in self.tracks:
            is_known = (
                track.state is TrackState.REGISTERED and recognition.text in track.segment.text
            )
            if (
                is_known
                and intersect_boxes(box[None], track.box[None]).item()
                > box[LENGTH] * box[HEIGHT] / 2
            ):
                return
        lost = [t for t in self.tracks if t.state is TrackState.LOST]
        lost = [t for t in lost if not t.segment.trajectory.is_drifting(t.lost_time)]
        boxes = stack_boxes([track.box for track in lost])
        areas = np.minimum(boxes[:, LENGTH] * boxes[:, HEIGHT], box[LENGTH] * box[HEIGHT])
        overlap = intersect_boxes(box[None], boxes)[0] / areas
        if overlap.max(initial=0) > 0.3:
            track = lost[int(overlap.argmax())]
            track.is_occluded = is_occluded
            self._begin_segment(track, recognition, track.lost_time)
        else:
            segment = self._create_segment(recognition, -math.inf)
            self.tracks.append(track := Track(next(self._track_ids), segment, self._config))
            track.is_occluded = is_occluded
            self._add_reading(track, recognition, track.align_reading(recognition, self._frame))

    def _emit(
        self, track: Track, segment: Segment, end: float, slots: Sequence[WordVotes] = ()
    ) -> None:
        is_empty = end <= segment.start and end < self._frame.time
        if not is_empty and (line := segment.to_timed_line(track.id, end, self._config, slots)):
            self._finished.append(line)

    def _emit_closed(self, track: Track, deadline: float) -> None:
        """Report or merge the track's segments that ended before `deadline`."""
        while track.closed and track.closed[0].end < deadline:
            first, *_ = segments = [*track.closed, track.segment]
            if absorbed_count := count_absorbed(segments, self._config):
                segments[absorbed_count].start = first.start
                segments[absorbed_count].is_confirmed |= first.is_confirmed
            else:
                self._emit(track, first, first.end)
            del track.closed[: max(absorbed_count, 1)]

    def _remove_track(self, track: Track, end: float) -> None:
        self._emit_closed(track, math.inf)
        track.move_slots()
        self._emit(track, track.segment, end)
        self.tracks.remove(track)
        self.has_changed = True

    def end_tracks(self, tracks: Sequence[Track], end: float) -> list[TimedLine]:
        """Remove `tracks` and return their lines. Those still on screen last until `end`."""
        for track in list(tracks):
            self._remove_track(track, track.lost_time if track.state is TrackState.LOST else end)
        finished, self._finished = self._finished, []
        return sorted(finished, key=lambda line: line.start)

    def reset_frames(self, factors: Array) -> None:
        """Discard the buffered frames, and multiply all boxes by the 6 `factors`."""
        self._history.clear()
        for track in self.tracks:
            track.scale_coordinates(factors)


def _estimate_shift(track: Track, line: LineRecognition, box: Array) -> tuple[complex, float]:
    """Return the displacement from `track` to `line`, by a long word that both contain or else
    by their centers, and the fraction of the line's words that are such words."""
    old = zip(track.segment.words, track.get_word_boxes(), strict=True)
    positions = {text: word_box for (text, _, _), word_box in old if text and len(text) > 3}
    new = zip(line.texts, line.boxes, strict=True)
    pairs = [(positions[text], word_box) for text, word_box in new if text in positions]
    shifts = (complex(b[X] - a[X], b[Y] - a[Y]) for a, b in pairs or [(track.box, box)])
    return min(shifts, key=abs), len(pairs) / len(line.texts)
