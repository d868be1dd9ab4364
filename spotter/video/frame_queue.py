"""The queue between the reader thread of a source and its consumer."""

import time
from collections import deque
from contextlib import suppress
from queue import Empty, SimpleQueue

from spotter.video.frame import Frame
from spotter.video.info import SourceInfo

POLL_INTERVAL = 0.1  # Seconds; on some systems, signal handlers run only between waits.
_MAX_QUEUED_PIXELS = 16_000_000  # About 24 MB of 8-bit video.
_MIN_CAPACITY, _MAX_CAPACITY = 2, 16  # Frames; decoding continues while the engine reads a scene.


class _Notifier:
    """Wakes one waiting thread. Unlike `threading.Event`, it is safe in a signal handler."""

    def __init__(self) -> None:
        self._notifications: SimpleQueue[None] = SimpleQueue()

    def notify(self) -> None:
        if self._notifications.empty():
            self._notifications.put(None)

    def wait(self, timeout: float = POLL_INTERVAL) -> None:
        with suppress(Empty):
            self._notifications.get(timeout=timeout)


class FrameQueue:
    """A bounded queue that blocks a file's reader, and keeps only a live source's newest frame."""

    def __init__(self) -> None:
        self.info: SourceInfo | None = None
        self.notices: deque[str] = deque()
        self.damaged_count = 0
        self.outage_indices: deque[int] = deque()  # Indices of live frames that follow an outage.
        self.ended_early: str | None = None
        self.clipped_end: float | None = None  # The requested end, if the source continues.
        self.error: BaseException | None = None
        self.is_stopped = False
        self._is_finished = False
        self._frames: deque[Frame] = deque()
        self._capacity = 0
        self._not_empty, self._not_full = _Notifier(), _Notifier()

    def stop(self) -> None:
        self.is_stopped = True
        self._not_empty.notify()
        self._not_full.notify()

    # Methods for the reader thread.

    def configure(self, info: SourceInfo) -> None:
        capacity = _MAX_QUEUED_PIXELS // (info.width * info.height)
        self._capacity = min(max(capacity, _MIN_CAPACITY), _MAX_CAPACITY)
        self._frames = deque(maxlen=1 if info.live else None)
        self.info = info

    def put(self, frame: Frame) -> None:
        if frame.after_outage and self._frames.maxlen:  # The flag must outlive a dropped frame.
            self.outage_indices.append(frame.index)
        self._frames.append(frame)
        self._not_empty.notify()
        while len(self._frames) >= self._capacity and not self.is_stopped:
            self._not_full.wait()

    def sleep(self, seconds: float) -> None:
        """Wait for `seconds`, or until the queue is stopped."""
        deadline = time.monotonic() + seconds
        while not self.is_stopped and (remaining := deadline - time.monotonic()) > 0:
            self._not_full.wait(remaining)

    def finish(self) -> None:
        self._is_finished = True
        self._not_empty.notify()

    # Methods for the consumer thread.

    def wait_for_frame(self) -> bool:
        """Block until a frame is available (True) or the source has ended (False)."""
        while not (self._frames or self._is_finished or self.is_stopped):
            self._not_empty.wait()
        return bool(self._frames)

    def get(self) -> Frame | None:
        if not self.wait_for_frame():
            return None
        frame = self._frames.popleft()
        if len(self._frames) <= self._capacity // 2:  # Refilling in batches saves thread switches.
            self._not_full.notify()
        return frame

    def clear(self) -> None:
        self._frames.clear()
