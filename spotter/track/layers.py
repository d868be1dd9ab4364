"""Whether adjacent text is one surface or two, such as a caption and a sign behind it."""

from collections.abc import Sequence

import numpy as np

from spotter.appearance.surfaces import MIN_SPEED, Surface
from spotter.config import TrackerConfig
from spotter.core.boxes import HEIGHT, LENGTH, SCORE, Y, measure_overlap
from spotter.core.geometry import Array
from spotter.core.recognition import LineRecognition
from spotter.core.types import FramePlanes
from spotter.track.track import Track

MIN_LAYER_DIFFERENCE = 36  # Gray levels by which an overlay is lighter than the text behind it.
Member = Track | Array  # A tracked line or a word's box.


class Layers:
    """Works on one frame. `history` is that frame as buffered, followed by the earlier ones."""

    def __init__(
        self,
        frame: FramePlanes,
        history: Sequence[FramePlanes],
        is_cut: bool,
        config: TrackerConfig,
    ) -> None:
        self.frame, self._history, self._is_cut, self._config = frame, history, is_cut, config
        self._surfaces: dict[Track | bytes, Surface] = {}

    def get_surface(self, member: Member) -> Surface:
        key, box = (member, member.box) if isinstance(member, Track) else (member.tobytes(), member)
        if (surface := self._surfaces.get(key)) is None:
            surface = self._surfaces[key] = Surface(box, self.frame, self._history)
            if isinstance(member, Track):
                surface.levels = member.levels  # As it was read, before other text covered it.
                path, time = member.segment.trajectory, self.frame.time
                if path.is_static(time):
                    surface.speed = 0
                elif path.is_drifting(time) and len(self._history) > 1:
                    surface.speed = abs(path.velocity) * (time - self._history[1].time)
        return surface

    def is_in_front(self, box: Array, track: Track) -> bool:
        """Return whether `box` holds lighter text than `track`, and cannot be its next text."""
        min_level = track.levels[-1] + MIN_LAYER_DIFFERENCE
        return (
            not track.segment.trajectory.is_fixed and self.get_surface(box).levels[-1] > min_level
        )

    def are_separate(self, first: Member, second: Member) -> bool:
        first, second = (second, first) if isinstance(second, Track) else (first, second)
        surface, other, time = self.get_surface(first), self.get_surface(second), self.frame.time
        if not isinstance(first, Track):
            return surface.is_separate_from(other)
        segment, path = first.segment, first.segment.trajectory
        if isinstance(second, Track):  # Fragments of a line appear together, and move alike.
            paths = path, second.segment.trajectory
            is_older = abs(second.segment.start - segment.start) > self._config.max_backdate
            is_alike = (
                all(p.is_static(time) for p in paths)
                and not is_older
                and surface.has_style_of(other)
            )
            return not is_alike and not all(p.is_moving(time) for p in paths)
        overlap = measure_overlap(first.box, second)[0]
        if overlap > 0 and self.is_in_front(second, first):
            return True
        is_unlike = (
            second[HEIGHT] > 1.7 * first.box[HEIGHT] or other.contrast < surface.contrast / 2
        )
        is_replacing = (
            first.monitor.has_alarm
            and not first.monitor.is_local()
            and overlap > second[LENGTH] / 2
        )
        if path.is_static(time) and (
            is_unlike or (not is_replacing and (other.speed or 0) > MIN_SPEED)
        ):
            return True
        may_grow = path.is_fixed and time - segment.onset < self._config.lost_timeout
        return surface.is_separate_from(other, may_grow=may_grow and not self._is_cut)

    def has_style_of(self, box: Array, track: Track) -> bool:
        """Return whether `box` looks like the next text of the confirmed, fixed `track`."""
        is_fixed = track.segment.is_confirmed and track.segment.trajectory.is_fixed
        is_here = (
            is_fixed and abs(box[Y] - track.box[Y]) < box[HEIGHT] / 2 < 0.7 * track.box[HEIGHT]
        )
        is_here = is_here and measure_overlap(box, track.box)[0] > 0
        # The median level of one or two glyphs depends on their shapes, not on their style.
        is_long = len(track.segment.text) > 2
        surface = self.get_surface(box)
        return is_here and surface.has_style_of(self.get_surface(track), uses_median=is_long)

    def trim_words(self, recognition: LineRecognition, track: Track | None) -> LineRecognition:
        """Return `recognition` without the words at its ends that lie on another surface."""
        boxes = recognition.boxes
        is_uncovered = track and track.was_clipped and track.segment.trajectory.is_fixed
        if len(boxes) < 2 or len(self._history) < 2 or is_uncovered:
            return recognition
        distances = np.abs(boxes[:, :2] - track.box[:2]).sum(1) if track else -boxes[:, LENGTH]
        center, is_kept = int(distances.argmin()), np.ones(len(boxes), bool)
        words = track.segment.words if track and track.segment.trajectory.is_fixed else ()
        known = {text for text, _, _ in words}
        for indices in range(center), range(len(boxes) - 1, center, -1):
            for index in indices:
                is_known = (
                    recognition.texts[index] in known
                    and boxes[index, SCORE] > self._config.high_score
                )
                is_mark = not any(
                    map(str.isalnum, recognition.texts[index] or "")
                )  # It has no style.
                if (
                    is_known
                    or is_mark
                    or not self.are_separate(track or boxes[center], boxes[index])
                ):
                    break
                is_kept[index] = False
        return recognition if is_kept.all() else recognition.select_words(is_kept)
