"""The path of a line: constant-velocity prediction, motion class and keyframes."""

import math
from collections import deque

import numpy as np

from spotter.config import TrackerConfig
from spotter.core.boxes import HEIGHT, LENGTH, X, boxes_to_polygons
from spotter.core.geometry import Array
from spotter.results import Keyframe

_KEYFRAME_TOLERANCE = 0.1  # Text heights by which the path may deviate from its keyframes.
_KEYFRAME_INTERVAL = 0.25  # Seconds between keyframes of smooth motion.
_MAX_JITTER = 0.06  # Text heights per frame.
Pose = tuple[complex, float, float]  # Shift, scale and rotation since the path began.


class Trajectory:
    """Registration measures position far more precisely than motion is predictable, so the
    filter's gain is 1 for position and velocity. Only the rate of scale is smoothed."""

    def __init__(self, box: Array, time: float, config: TrackerConfig) -> None:
        self.box, self.time, self._config = box, time, config
        self.velocity, self._growth = 0j, 0.0  # Pixels, and logarithm of scale, per second.
        self._pose: Pose = 0j, 1.0, 0.0
        self._keyframes = [(time, self._pose, True)]
        self._move_times = deque([-math.inf] * 2, 2)
        self._mean_shift, self._max_shift, self._path_length = 0j, 0.0, 0.0
        self._jump_time = -math.inf
        self._frame_count = self._move_count = 0

    @property
    def is_fixed(self) -> bool:
        """Whether it keeps its position on the screen, apart from shake around that position."""
        straightness = abs(self._pose[0]) / (self._path_length + 1e-6)
        is_straight = self._move_count > 1 and straightness > (0.9 if self._move_count < 6 else 0.6)
        is_straight &= abs(self._pose[0]) > _MAX_JITTER * float(self.box[HEIGHT])
        return self._max_shift < self._config.max_fixed_displacement and not is_straight

    def is_moving(self, time: float) -> bool:
        """Return whether it moved at least twice shortly before or at `time`, by more than the
        jitter of a mounted camera."""
        since = time - self._config.settle_time
        return self._move_times[0] > since and (self._jump_time > since or not self.is_fixed)

    def is_drifting(self, time: float) -> bool:
        """Return whether it is traveling, so that glyphs may enter and leave at its ends."""
        return self.is_moving(time) and not self.is_fixed

    def is_static(self, time: float) -> bool:
        """Return whether it has been observed for a few frames and has not moved recently."""
        return self._frame_count > 2 and self._move_times[-1] < time - self._config.settle_time

    def predict_box(self, time: float) -> Array:
        if not self.velocity:
            return self.box
        x, y, length, height, *rest = self.box.tolist()
        shift = self.velocity * (time - self.time)
        scale = math.exp(self._growth * min(time - self.time, 0.1))
        values = x + shift.real, y + shift.imag, length * scale, height * scale, *rest
        return np.array(values, np.float32)

    def add_position(self, box: Array, time: float) -> bool:
        """Record the box measured at `time`, and return whether it moved."""
        x0, y0, _, height0, angle0, _ = self.box.tolist()
        x, y, length, height, angle, _ = box.tolist()
        step, seconds, pose = complex(x - x0, y - y0), max(time - self.time, 1e-3), self._pose
        previous_time, self.time, self._frame_count = self.time, time, self._frame_count + 1
        if not (step or self.velocity):
            return False
        is_settled = abs(step) < 0.01 * height
        self.box, self.velocity = box, 0 if is_settled else step / seconds
        self._growth = (self._growth + math.log(height / height0) / seconds) / 2
        self._pose = pose[0] + step, pose[1] * height / height0, pose[2] + angle - angle0
        if not is_settled:
            self._move_times.append(time)
            self._jump_time = time if abs(step) > _MAX_JITTER * height else self._jump_time
            self._path_length, self._move_count = (
                self._path_length + abs(step),
                self._move_count + 1,
            )
        self._mean_shift += (self._pose[0] - self._mean_shift) * (1 if is_settled else 0.3)
        self._max_shift = max(self._max_shift, abs(self._mean_shift) / height)
        if self._move_count > 5 and not self.is_fixed:  # An overlay may pin it later.
            self._max_shift = math.inf
        key_time, (key_shift, key_scale, _), _ = self._keyframes[-1]
        if (elapsed := previous_time - key_time) > 0:
            travel, tolerance = pose[0] - key_shift, _KEYFRAME_TOLERANCE * height
            is_turning = abs(step - travel / elapsed * seconds) > tolerance
            distance = abs(travel) + abs(pose[1] / key_scale - 1) * length / 2
            if is_turning or (elapsed > _KEYFRAME_INTERVAL and distance > tolerance):
                self._keyframes.append((previous_time, pose, True))
        return True

    def resume_at(self, box: Array, time: float, gap: tuple[float, float] | None) -> None:
        """Record that a lost line is at `box`, having been invisible during `gap`."""
        if 0.75 < box[HEIGHT] / self.box[HEIGHT] < 1.33:  # Detected sizes vary this much.
            box = np.concatenate([box[:LENGTH], self.box[LENGTH:]])
        last_time, pose, count = self.time, self._pose, len(self._keyframes)
        self.add_position(box, time)
        end, start = gap or (last_time, time)
        self._keyframes[count:] = [(end, pose, not gap), (start, self._pose, True)]

    def scale_coordinates(self, factors: Array) -> None:
        factor = float(factors[X])
        self.box, self.velocity = self.box * factors, self.velocity * factor
        self._mean_shift, self._path_length = self._mean_shift * factor, self._path_length * factor
        self._pose = self._pose[0] * factor, *self._pose[1:]
        self._keyframes = [(t, (p[0] * factor, *p[1:]), flag) for t, p, flag in self._keyframes]

    def get_keyframes(self, text_box: Array, start: float, end: float) -> tuple[Keyframe, ...]:
        """Return the path from `start` to before `end` of the text that is now at `text_box`."""
        first = max(sum(time <= start for time, _, _ in self._keyframes) - 1, 0)
        del self._keyframes[:first]  # No later call starts earlier.
        path, (shift, scale, angle) = [(start, *self._keyframes[0][1:])], self._pose
        path += [key for key in self._keyframes[1:] if key[0] < end]
        if start < self.time < end and abs(shift - path[-1][1][0]) > 0.5:
            path.append((self.time, self._pose, True))
        boxes = np.tile(text_box, (len(path), 1))
        for box, (_, pose, _) in zip(boxes, path, strict=True):
            box += (pose[0] - shift).real, (pose[0] - shift).imag, 0, 0, pose[2] - angle, 0
            box[LENGTH : HEIGHT + 1] *= pose[1] / scale
        polygons = zip(path, boxes_to_polygons(boxes), strict=True)
        return tuple(Keyframe(time, polygon, flag) for (time, _, flag), polygon in polygons)
