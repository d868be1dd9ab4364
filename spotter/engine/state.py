"""What the engine keeps between the frames of one stream."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from spotter.cascade.pyramid import select_finest_scale
from spotter.changes.detector import ChangeDetector
from spotter.changes.scheduler import ScanScheduler
from spotter.config import EngineConfig
from spotter.core.recognition import LineRecognition
from spotter.core.types import ScanRequest
from spotter.engine.frame_text import FrameText
from spotter.engine.viewport import Viewport
from spotter.errors import UsageError
from spotter.results import TimedLine
from spotter.track.tracker import Tracker
from spotter.video.frame import Frame

UNREADABLE_NOTICE = (
    "some text was found but could not be read; if the bundled readers lack its script, "
    "pass a reader for it with --reader PATH"
)


class StreamState:
    def __init__(self, config: EngineConfig) -> None:
        self.tracker, self.text = Tracker(config.tracker), FrameText(config.tracker)
        self.frame_count = 0
        self.time = self.end = 0.0  # The interval of the latest frame.
        self.decoder: str | None = None
        self._config, self._shape = config, (0, 0)
        # Recent positions of unreadable text; None once the notice was given.
        self._unreadable: deque[tuple[int, int, int]] | None = deque(maxlen=50)

    def advance(self, frame: Frame) -> list[TimedLine]:
        """Begin the next frame, and return the lines that an outage before it ended.

        A frame without a duration lasts as long as the interval since its predecessor.
        """
        previous_time, shape = self.time if self.frame_count else frame.time, frame.luma.shape
        if frame.time < previous_time:
            raise UsageError(
                f"time={frame.time:g} is before the last frame's, {previous_time:g}; "
                "call finish() to start a new stream"
            )
        ended = self.tracker.end_tracks(self.tracker.tracks, self.end) if frame.after_outage else []
        if shape != self._shape or frame.after_outage:
            config, (height, width) = self._config, shape
            x_scale, y_scale = width / max(self._shape[1], 1), height / max(self._shape[0], 1)
            self.tracker.reset_frames(np.array([x_scale, y_scale] * 2 + [1, 1], np.float32))
            self.scale = select_finest_scale(height, width, config.min_height)
            self.detector, self.viewport = ChangeDetector(config.changes), Viewport(config, shape)
            self.scheduler = ScanScheduler(config.changes, height * width * self.scale**2)
            self.text, self._shape = FrameText(config.tracker), shape
        self.frame_count, self.time = self.frame_count + 1, frame.time
        self.end = frame.time + (frame.duration or frame.time - previous_time)
        return ended

    def collect_notices(self, recognitions: Sequence[LineRecognition]) -> tuple[str, ...]:
        """Return a notice, once, when two scans find unreadable text at one position."""
        for recognition in recognitions:
            if recognition.unreadable and self._unreadable is not None:
                left, top, right, bottom = recognition.unreadable
                position = (top + bottom) // 32, (left + right) // 64, (bottom - top) // 16
                if position in self._unreadable:
                    self._unreadable = None
                    return (UNREADABLE_NOTICE,)
                self._unreadable.append(position)
                deadline = self.time + self._config.changes.scan_interval
                self.scheduler.add_requests([ScanRequest(recognition.unreadable, deadline)])
        return ()
