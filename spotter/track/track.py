"""A track: one surface with text, followed from frame to frame."""

import math
from collections.abc import Iterator, Sequence
from enum import Enum, auto

import numpy as np

from spotter.appearance import registration
from spotter.appearance.change import ChangeMonitor, is_on_dirty_tile
from spotter.appearance.integration import FrameIntegrator
from spotter.appearance.patches import AMPLITUDE, POLARITY, Template, create_template
from spotter.appearance.registration import GOOD_CORRELATION, MIN_CORRELATION, MIN_GAIN
from spotter.appearance.surfaces import measure_levels
from spotter.config import TrackerConfig
from spotter.core.boxes import HEIGHT, merge_boxes, transform_boxes
from spotter.core.geometry import Array
from spotter.core.recognition import MIN_WORD_SCORE, LineRecognition
from spotter.core.types import ChangeMap, FramePlanes
from spotter.track.segment import Segment
from spotter.track.segmentation import is_affix
from spotter.track.voting import Alignment, align_words, measure_extent

_MAX_READING_COUNT = 12  # After this many, an illegible line is read no more often than others.
_FULL_QUALITY_HEIGHT = 32  # Pixels; the reader gains nothing from larger text.


class TrackState(Enum):
    REGISTERED = auto()  # Its template was found in the current frame.
    FAILED = auto()  # It was not; the current frame's detections decide what becomes of it.
    LOST = auto()  # It may return until `lost_timeout` has passed.


class Track:
    def __init__(self, track_id: int, segment: Segment, config: TrackerConfig) -> None:
        self.id, self.segment, self._config = track_id, segment, config
        self.closed: list[Segment] = []  # Recent segments, which a later one may still absorb.
        self.monitor, self.lost_time = ChangeMonitor(config), 0.0
        self.anchor_box = self.box  # Its box in the frame that the slots' boxes refer to.
        self.is_occluded = self.was_clipped = False  # In the current, and in the last reading.
        self.state = TrackState.REGISTERED
        self.integrator: FrameIntegrator | None = None

    @property
    def box(self) -> Array:
        return self.segment.trajectory.box

    def predict(self, frame: FramePlanes, changes: ChangeMap) -> Array | None:
        """Register the line in `frame` and test it for a change. Return its box if it moved or,
        for a lost track, if its template matches again."""
        segment, time, is_lost = self.segment, frame.time, self.state is TrackState.LOST
        trajectory, predicted = segment.trajectory, segment.trajectory.predict_box(time)
        if not is_on_dirty_tile(changes.dirty, predicted):
            if not is_lost:
                trajectory.add_position(trajectory.box, time)
            return None
        radius = registration.NEAR_RADIUS if is_lost else registration.WIDE_RADIUS
        for guess in [predicted] if is_lost else self._iter_hypotheses(predicted, changes):
            planes, statistics = self.template
            box, self.correlation, self._gain, *patches = registration.register(
                frame.luma, frame.half, guess, planes, statistics, radius, guess is trajectory.box
            )
            if self.correlation > MIN_CORRELATION and self._gain > MIN_GAIN:
                break
        else:
            self.state = self.state if is_lost else TrackState.FAILED
            return None
        if is_lost:  # Only a reading can revive it.
            return box if self.correlation > GOOD_CORRELATION else None
        has_moved = trajectory.add_position(box, time)
        _, y, _, height, *_ = box.tolist()
        is_inside = height / 2 < y < len(frame.luma) - height / 2
        self._is_cut_off = not is_inside and trajectory.is_moving(time)
        if not self._is_cut_off:
            change = self.monitor.add_patch(self.template, patches, self._gain, trajectory)
            self._is_dirty |= change > self._config.min_change / 3 or self.correlation < 0.98
        if has_moved or not self._is_uncertain():
            self.integrator = None
        else:
            self.integrator = self.integrator or FrameIntegrator(
                box, frame, statistics[POLARITY] > 0
            )
            self.integrator.add_frame(frame)
        return box if has_moved else None

    def _iter_hypotheses(self, predicted: Array, changes: ChangeMap) -> Iterator[Array]:
        """Overlays ignore the camera, so the track's own motion comes first."""
        yield predicted
        if not changes.is_scene_cut:
            if predicted is not self.box:
                yield self.box
            dx, dy = changes.get_camera_motion() if len(self.segment.text) != 1 else (0, 0)
            if math.hypot(dx, dy) > 0.4 * self.box[HEIGHT]:
                yield self.box + np.array([dx, dy, 0, 0, 0, 0], np.float32)

    def may_be_blurred(self, time: float) -> bool:
        """Return whether motion, rather than new text, may explain the current change."""
        trajectory = self.segment.trajectory
        return trajectory.is_moving(time) and (not trajectory.is_fixed or self.monitor.is_local())

    def _is_uncertain(self) -> bool:
        segment, min_score = self.segment, self._config.high_score
        if segment.reading_count < 2:
            return segment.trajectory.is_fixed or segment.score < min_score / 2
        needs_integration = segment.trajectory.is_fixed and not segment.is_integrated
        score = segment.score * (1 if needs_integration else segment.reading_count)
        return min(segment.agreement, score) < min_score

    def needs_reading(self, time: float) -> bool:
        segment, config, elapsed = self.segment, self._config, time - self._read_time
        is_moving, interval = segment.trajectory.is_moving(time), config.max_read_interval
        is_legible = segment.score > MIN_WORD_SCORE and segment.agreement > config.high_score
        can_wait = self.may_be_blurred(time) or self.monitor.is_faint(is_legible)
        if self.monitor.has_alarm and not can_wait:
            return True
        if not segment.is_confirmed:
            return elapsed >= config.min_read_interval / 2
        is_illegible = segment.agreement * segment.score < MIN_WORD_SCORE
        is_illegible |= not segment.is_integrated and segment.reading_count > 1
        if self.integrator and is_illegible and segment.reading_count < _MAX_READING_COUNT:
            return self.integrator.frame_count >= max(2 * self.integrator.read_count, 4)
        if elapsed < config.min_read_interval or not self._is_dirty or self._is_cut_off:
            return False
        if self.monitor.has_alarm:  # The onset is known, so a doubtful change can wait.
            interval = config.min_read_interval * 2 ** min(self.monitor.false_alarm_count, 3)
            velocity = segment.trajectory.velocity
            if abs(velocity.imag) > abs(velocity.real):  # It may be scrolling out of view.
                elapsed = time - self.monitor.onset
        elif self._is_uncertain():
            doublings = min(segment.reading_count - 1, _MAX_READING_COUNT)
            interval = min(config.min_read_interval * 2**doublings, interval)
        return (
            elapsed >= interval
            or self.correlation < GOOD_CORRELATION
            or self._gain * _measure_quality(self.template, self.box) > 1.4 * segment.best_quality
            or (self.was_clipped and not is_moving and segment.is_reveal)
        )

    def skip_reading(self, time: float) -> None:
        """Keep the text as it is, and postpone the next reading."""
        self._read_time, self.segment.reading_count = time, self.segment.reading_count + 1
        self.monitor.record_false_alarm()
        self.monitor.clear_alarm(time)

    def record_miss(self, time: float) -> None:
        """Handle a due reading that found no text."""
        is_intact = self.state is TrackState.REGISTERED and self.correlation > GOOD_CORRELATION
        if is_intact and self.segment.is_confirmed:
            return self.skip_reading(time)
        is_abrupt = self.monitor.has_alarm and not self.monitor.is_local()
        is_dated = is_abrupt and not self.segment.trajectory.is_moving(time)
        self.state, self.lost_time = TrackState.LOST, self.monitor.onset if is_dated else time

    def is_replaced_at(self, box: Array) -> bool:
        """Return whether whole glyphs under `box` differ from the template."""
        score, _ = self.monitor.measure_span(self.box, *measure_extent(box[None], self.box))
        return score > self._config.max_word_change

    def get_word_boxes(self) -> Array:
        """Return the (n, 6) boxes of the visible words in the current frame."""
        return transform_boxes(self._word_boxes, self.anchor_box, self.box)

    def move_slots(self) -> None:
        """Bring the slots' boxes into the current frame."""
        if self.anchor_box is not self.box:
            for slot in self.segment.slots:
                slot.boxes = transform_boxes(slot.boxes, self.anchor_box, self.box)
            self.anchor_box, self._word_boxes = self.box, self.segment.get_word_boxes()

    def scale_coordinates(self, factors: Array) -> None:
        self.move_slots()
        for segment in (*self.closed, self.segment):
            segment.trajectory.scale_coordinates(factors)
            segment.best_box = segment.best_box * factors
            for slot in segment.slots:
                slot.boxes = slot.boxes * factors
        self.anchor_box, self._word_boxes = self.box, self.segment.get_word_boxes()
        self.integrator = None

    def align_reading(self, recognition: LineRecognition, frame: FramePlanes) -> list[Alignment]:
        """Align `recognition` with the slots, and mark the positions that may be out of view."""
        self.move_slots()
        alignments = align_words(self.segment.slots, recognition, self.box)
        x, _, _, height, angle, _ = self.box.tolist()
        min_x, max_x = 0.4 * height, frame.luma.shape[1] - 0.4 * height
        for alignment in alignments:
            ends = (x + side * math.cos(angle) for side in (alignment.left, alignment.right))
            alignment.is_at_frame_edge = not all(min_x < end < max_x for end in ends)
            if not alignment.indices:
                change = self.monitor.measure_span(self.box, alignment.left, alignment.right)[0]
                is_changed = self.state is TrackState.LOST or change > self._config.min_change
                alignment.is_obscured = is_changed or self.is_occluded or alignment.is_at_frame_edge
        return alignments

    def add_reading(
        self, frame: FramePlanes, recognition: LineRecognition, alignments: Sequence[Alignment],
        ids: Iterator[int], frame_count: int = 1,
    ) -> bool:  # fmt: skip
        """Vote with a reading of the mean of `frame_count` frames, and renew the template.
        Return whether any word is visible."""
        segment, previous_text, time = self.segment, self.segment.text, frame.time
        line_box = merge_boxes(recognition.boxes)
        is_clipped = segment.trajectory.is_drifting(time) or self.is_occluded
        template = create_template(frame, line_box)
        quality = _measure_quality(template, line_box)
        weight = quality * min(frame_count**0.5, 4) * (0.05 + recognition.probability)
        segment.is_integrated |= frame_count > 3
        has_open_ends = is_clipped or self.was_clipped
        segment.add_votes(recognition, alignments, weight, time, ids, has_open_ends)
        if not segment.words:
            return False
        self._word_boxes = segment.get_word_boxes()
        # The template of fading text would hold mostly background, and match after the text left.
        is_fading = quality < 0.45 * segment.best_quality and segment.trajectory.is_fixed
        if not is_fading:
            box = segment.trajectory.box = self.anchor_box = merge_boxes(self._word_boxes)
            is_same_box = box[:-1].tolist() == line_box[:-1].tolist()
            self.template = template if is_same_box else create_template(frame, box)
            self.levels, self._gain = measure_levels(frame.luma, box), 1.0
            self.monitor.reset_windows(self.template)
        self.monitor.clear_alarm(time)
        self.state, self.correlation, self._read_time = TrackState.REGISTERED, 1.0, time
        self._is_dirty, self._is_cut_off, self.was_clipped = False, False, is_clipped
        if is_clipped and previous_text and is_affix(previous_text, segment.text):
            segment.is_reveal = True
        # A lone character, or a word at the frame's edge, needs a second reading at a new position.
        is_lone = sum(map(str.isalnum, segment.text)) == 1
        is_lone = (is_lone or all(slot.is_clipped for slot in segment.slots)) and not self.closed
        score = max(recognition.score, recognition.probability if self.closed else 0)
        segment.is_confirmed |= score >= self._config.high_score and not is_lone
        is_repeated = previous_text == recognition.above(MIN_WORD_SCORE).text
        segment.is_confirmed |= is_repeated and segment.reading_count > 1
        is_best = quality > segment.best_quality
        if is_best or segment.text != previous_text or is_clipped:
            segment.reference = recognition
        if is_best or len(segment.text) > len(previous_text):
            segment.best_time, segment.best_box = time, self.box
            segment.style = self.template.get_style(float(self.box[HEIGHT]))
        segment.best_quality = max(segment.best_quality, quality)
        return True


def _measure_quality(template: Template, box: Array) -> float:
    return float(template.statistics[AMPLITUDE]) * min(float(box[HEIGHT]), _FULL_QUALITY_HEIGHT)
