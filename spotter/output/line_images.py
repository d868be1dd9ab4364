"""Images of lines: sampled from the frames of a run, or read again from the source file."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from spotter.core.geometry import Array
from spotter.errors import SourceError, UsageError
from spotter.results import FrameResult, Polygon, TimedLine
from spotter.video import Frame, Source, open_source

_CROP_MARGIN = 0.3  # Text heights around the polygon.
_MAX_CROP_TEXT_HEIGHT = 40  # Pixels; crops of larger text are scaled down.
_JPEG_QUALITY = 85
# A line may be fading in when it is confirmed, so it is sampled again. The later samples of all
# lines fall on multiples of the interval, where they share one color conversion.
_SAMPLE_COUNT = 3
_SAMPLE_INTERVAL = 0.3  # Seconds.
_SAMPLE_TIMEOUT = 10.0  # Seconds for which the sample of an inactive line awaits its finished line.
_MAX_DECODE_GAP = 4.0  # Seconds; a later frame is reached by seeking instead of decoding.
_TIME_TOLERANCE = 1e-4  # Seconds; stored times are rounded.


@dataclass(frozen=True)
class Crop:
    """A JPEG image of a line and its margin. Its size may be smaller than that of `rectangle`."""

    jpeg: bytes
    rectangle: tuple[int, int, int, int]  # Left, top, right and bottom in the frame.
    time: float


@dataclass(frozen=True)
class LineSample:
    """The pixels around a line in one frame."""

    image: Array  # (height, width, 3) BGR.
    origin: tuple[int, int]  # The position of `image` in the frame.
    quad: Array  # (4, 2) corners of the line in `image`.
    time: float

    @property
    def text_height(self) -> float:
        return _get_text_height(self.quad)

    @property
    def contrast(self) -> float:
        return float(cv2.meanStdDev(self.image)[1].sum())

    def to_crop(self) -> Crop:
        (left, top), (height, width) = self.origin, self.image.shape[:2]
        image = self.image
        if (scale := _MAX_CROP_TEXT_HEIGHT / self.text_height) < 1:
            size = math.ceil(width * scale), math.ceil(height * scale)
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        return Crop(encode_jpeg(image), (left, top, left + width, top + height), self.time)


def encode_jpeg(image: Array) -> bytes:
    return cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))[1].tobytes()


def decode_jpeg(jpeg: bytes) -> Array | None:
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def crop_polygon(image: Array, polygon: Polygon, time: float) -> LineSample | None:
    """Copy the pixels of `polygon` and a margin. Return None if it is outside `image`."""
    margin = _CROP_MARGIN * _get_text_height(polygon)
    xs, ys = zip(*polygon, strict=True)
    left, top = (max(math.floor(min(values) - margin), 0) for values in (xs, ys))
    right, bottom = (max(math.ceil(max(values) + margin), 0) for values in (xs, ys))
    pixels = image[top:bottom, left:right].copy()
    if not pixels.size:
        return None
    return LineSample(pixels, (left, top), np.subtract(polygon, (left, top)), time)


def _get_text_height(quad: Polygon | Array) -> float:
    """Return the shorter side, which is the glyph size of a vertical column too."""
    return max(min(math.dist(quad[0], quad[1]), math.dist(quad[0], quad[3])), 1)


@dataclass
class _SamplingState:
    text: str | None
    last_active_time: float
    next_sample_time: float = -math.inf
    sample_count: int = 0
    best_sample: LineSample | None = field(default=None, repr=False)


class LineSampler:
    """Keeps the highest-contrast sample of each active line until the line finishes."""

    def __init__(self) -> None:
        self._states: dict[int | None, dict[float, _SamplingState]] = {}  # By track ID and start.
        self._active: tuple[TimedLine, ...] = ()
        self._next_sample_time = math.inf
        self._next_prune_time = -math.inf
        self._previous_frame: FrameResult | None = None
        self._frame: FrameResult | None = None
        self._image: Array | None = None  # Of `_frame`, once it is converted.

    def sample_active_lines(self, frame: FrameResult) -> bool:
        """Sample the lines of `frame.active` that are due. Return whether there were any."""
        self._previous_frame, self._frame, self._image = self._frame, frame, None
        is_prune_due = frame.time >= self._next_prune_time
        if (
            frame.active is self._active
            and frame.time < self._next_sample_time
            and not is_prune_due
        ):
            return False
        self._active, self._next_sample_time = frame.active, math.inf
        has_sampled = False
        for line in frame.active:
            states = self._states.setdefault(line.track_id, {})
            state = states.get(line.start)
            if state is None or state.text != line.text:
                state = states[line.start] = _SamplingState(line.text, frame.time)
            state.last_active_time = frame.time
            if frame.time >= state.next_sample_time:
                has_sampled = True
                self._sample_line(line, state, frame)
            self._next_sample_time = min(self._next_sample_time, state.next_sample_time)
        if is_prune_due:
            self._prune_states(frame.time)
        return has_sampled

    def pop_sample(self, line: TimedLine, frame: FrameResult) -> LineSample | None:
        """Return the best sample of `line`, which finished in `frame`, and release the others."""
        states = self._states.get(line.track_id, {})
        # A finished line may be the merger of several active ones, as in a word-by-word reveal.
        parts = [
            states.pop(start)
            for start, state in list(states.items())
            if state.best_sample and line.start <= state.best_sample.time < line.end
        ]
        if parts:
            return max(reversed(parts), key=lambda state: state.text == line.text).best_sample
        for candidate in frame, self._previous_frame:  # An image, or a line that was never active.
            if candidate and abs(candidate.time - line.time) < _TIME_TOLERANCE:
                image = self.get_image(candidate)
                return None if image is None else crop_polygon(image, line.polygon, line.time)
        return None

    def get_image(self, frame: FrameResult) -> Array | None:
        """Return the BGR image without caching it in `frame`, which the caller may keep."""
        if frame is self._frame and self._image is not None:
            return self._image
        try:
            image = frame.image if "image" in vars(frame) else frame.make_image()
        except UsageError:  # An unpickled frame has no pixels.
            return None
        if frame is self._frame:
            self._image = image
        return image

    def _sample_line(self, line: TimedLine, state: _SamplingState, frame: FrameResult) -> None:
        # `line.polygon` is the position at `line.time`; the words have the current one.
        polygons = [word.polygon for word in frame.words if word.track in line.tracks]
        image = self.get_image(frame) if polygons else None
        sample = (
            None if image is None else crop_polygon(image, _join_polygons(polygons), frame.time)
        )
        if sample and not (state.best_sample and state.best_sample.contrast >= sample.contrast):
            state.best_sample = sample
        state.sample_count += bool(polygons)
        state.next_sample_time = (
            round(frame.time / _SAMPLE_INTERVAL + 1) * _SAMPLE_INTERVAL
            if state.sample_count < _SAMPLE_COUNT
            else math.inf
        )

    def _prune_states(self, time: float) -> None:
        self._next_prune_time = time + _SAMPLE_TIMEOUT / 2
        for track_id, states in list(self._states.items()):
            for start, state in list(states.items()):
                if state.last_active_time < time - _SAMPLE_TIMEOUT:
                    del states[start]
            if not states:
                del self._states[track_id]


def _join_polygons(polygons: list[Polygon]) -> Polygon:
    """Return the rectangle around the words of a line, at the angle of the longest word."""
    start, end, *_ = max(polygons, key=lambda polygon: math.dist(polygon[0], polygon[1]))
    angle = math.atan2(end[1] - start[1], end[0] - start[0])
    axes = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    points = np.reshape(polygons, (-1, 2)) @ axes.T
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)]) @ axes
    return tuple(map(tuple, corners.round(3).tolist()))


class FrameSeeker:
    """Reads single frames of a file. It seeks only backwards and across long gaps."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._source: Source | None = None
        self._frame: Frame | None = None
        self._image: Array | None = None

    def read_image(self, time: float) -> Array | None:
        """Return the BGR frame shown at `time` seconds, or None if it cannot be decoded."""
        try:
            frame = self._find_frame(time)
        except SourceError, StopIteration:
            self.close()
            return None
        if frame is not self._frame or self._image is None:
            self._frame, self._image = frame, frame.colour()
        return self._image

    def close(self) -> None:
        if self._source:
            self._source.close()
        self._source = self._frame = self._image = None

    def _find_frame(self, time: float) -> Frame:
        frame = self._frame
        if not (self._source and frame and -_TIME_TOLERANCE <= time - frame.time < _MAX_DECODE_GAP):
            self.close()
            self._source = open_source(self._path, start=max(time - _TIME_TOLERANCE, 0))
            frame = next(self._source)
        while not frame.last and frame.time + frame.duration <= time + _TIME_TOLERANCE:
            frame = next(self._source)
        return frame
