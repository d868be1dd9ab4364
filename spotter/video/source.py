"""Any source as an iterator of frames, decoded on a reader thread."""

import math
import re
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from numbers import Integral, Real
from typing import Self

from spotter.config import parse_time
from spotter.core.thread_pool import count_available_cores
from spotter.errors import SourceError, UsageError
from spotter.video.address import Address, SourceLike, parse_address
from spotter.video.connector import Connector
from spotter.video.frame import TIME_DIGITS, Frame
from spotter.video.frame_queue import FrameQueue
from spotter.video.info import Connection, SourceConfig, SourceInfo, StatusCallback
from spotter.video.reconnect import describe_error, iter_with_reconnection

TIMEOUT = 10.0  # Seconds without data; exceeds the keyframe interval of most cameras.
RECONNECT = 60.0  # Seconds; enough for a camera or a server to restart.
_MIN_OVERLAP = 0.1  # Seconds that an earlier frame must last past `start` to be delivered.
_DEFAULT_DURATION = 0.1  # Seconds, for a live frame of unknown duration.
_JOIN_TIMEOUT = 5.0  # Seconds; the reader thread only has to finish one frame.
_NETWORK_JOIN_TIMEOUT = 0.3  # Seconds; a network read cannot be interrupted before its timeout.
_CAMERA_SIZE = re.compile(r"([1-9]\d*)[x,]([1-9]\d*)")


class StartOutOfRangeError(SourceError):
    """The source ends before the requested start."""


class Source:
    """The frames of a source. The final frame has `last` set; an error is raised after it."""

    def __init__(self, address: Address, config: SourceConfig) -> None:
        queue = self._queue = FrameQueue()
        reader = _SourceReader(address, config, queue)
        if address.kind == "camera":  # macOS prompts for camera access on the main thread only.
            reader.connect()
        thread = threading.Thread(target=reader.run, name="spotter-source", daemon=True)
        join_timeout = _NETWORK_JOIN_TIMEOUT if address.kind == "stream" else _JOIN_TIMEOUT
        thread.start()
        # Also runs on garbage collection and at exit. The thread has no reference to `self`.
        self._finalizer = weakref.finalize(self, _stop_reader, queue, thread, join_timeout)
        try:
            queue.wait_for_frame()
            if queue.info is None:
                raise queue.error or SourceError(f"{address.name}: contains no frames")
        except BaseException:
            self.close()
            raise
        self.info: SourceInfo = queue.info
        self._frames = _iter_newest_frames(queue) if self.info.live else _iter_all_frames(queue)

    @property
    def ended_early(self) -> str | None:
        """After the last frame, a message if the source was truncated."""
        return self._queue.ended_early

    def take_notices(self) -> list[str]:
        """Return the messages for the user since the previous call."""
        notices = self._queue.notices
        return [notices.popleft() for _ in range(len(notices))]

    def stop(self) -> None:
        """Make the next frame the last. Safe in a signal handler or another thread."""
        self._queue.stop()

    def close(self) -> None:
        self._frames = iter(())
        self._finalizer()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Frame:
        return next(self._frames)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_source(
    source: SourceLike,
    *,
    start: float | str | None = None,
    end: float | str | None = None,
    camera_size: str | Sequence[int] | None = None,
    camera_rate: float | None = None,
    timeout: float = TIMEOUT,
    reconnect: float = RECONNECT,
    threads: int | None = None,
    on_status: StatusCallback | None = None,
) -> Source:
    """Open a file, a camera number, a URL or "-", and wait for its first frame.

    Frames in [`start`, `end`) are delivered, with their times in the whole source. A camera or
    stream without data for `timeout` seconds is lost, and is retried for `reconnect` seconds.
    `threads` limits the decoder. `on_status` is called on the reader thread when a live source is
    lost or restored, and must not block. Raises SourceError or UsageError.
    """
    address = parse_address(source)
    start = 0.0 if start is None else parse_time(start)
    end = math.inf if end is None else parse_time(end)
    if end <= start:
        raise UsageError(f"end={end:g} s: expected a time after start={start:g} s")
    if address.kind != "camera" and (camera_size, camera_rate) != (None, None):
        raise UsageError(f"{address.name}: camera_size and camera_rate require a camera")
    for name, value in ("timeout", timeout), ("camera_rate", camera_rate):
        if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise UsageError(f"{name}={value!r}: expected a finite number above 0")
    if not (isinstance(reconnect, Real) and float(reconnect) >= 0):
        raise UsageError(f"reconnect={reconnect!r}: expected 0 or more seconds")
    if threads is not None and not (isinstance(threads, Integral) and threads > 0):
        raise UsageError(f"threads={threads!r}: expected an integer above 0")
    size = None if camera_size is None else _parse_camera_size(camera_size)
    threads = threads or count_available_cores()
    return Source(
        address, SourceConfig(start, end, size, camera_rate, timeout, reconnect, threads, on_status)
    )


def _parse_camera_size(size: str | Sequence[int]) -> tuple[int, int]:
    is_pair = isinstance(size, Sequence) and not isinstance(size, str)
    match = _CAMERA_SIZE.fullmatch("x".join(map(str, size)) if is_pair else str(size).lower())
    if not match:
        raise UsageError(f"camera_size={size!r}: expected WIDTHxHEIGHT, such as 1280x720")
    return int(match[1]), int(match[2])


class _SourceReader:
    """Fills the queue. `run` stores any error in the queue, for the consumer to raise."""

    def __init__(self, address: Address, config: SourceConfig, queue: FrameQueue) -> None:
        self._name, self._config, self._queue = address.name, config, queue
        self._connector = Connector(address, config, queue)
        self._stack = ExitStack()
        self._connection: Connection | None = None

    def connect(self) -> None:
        """Make the first connection on the calling thread, before `run`."""
        try:
            self._connection = self._stack.enter_context(self._connector.connect())
        except SourceError as error:
            raise SourceError(f"{self._name}: {error}") from None

    def run(self) -> None:
        queue = self._queue
        try:
            with self._stack as stack:
                self._enqueue_frames(
                    self._connection or stack.enter_context(self._connector.connect())
                )
        except (SourceError, OSError) as error:
            # A new error, because the traceback and the context of the original contain the URL.
            error_type = type(error) if isinstance(error, SourceError) else SourceError
            if not queue.is_stopped:
                queue.error = error_type(f"{self._name}: {describe_error(error)}")
        except BaseException as error:
            queue.error = error
        finally:
            queue.finish()

    def _enqueue_frames(self, connection: Connection) -> None:
        config, queue, (info, frames) = self._config, self._queue, connection
        if info.live:
            connect = self._connector.connect
            frames = iter_with_reconnection(connection, self._stack, connect, config, queue)
        for frame in _clip_frames(frames, config.start, config.end, queue):
            if queue.info is None:
                height, width = frame.luma.shape
                queue.configure(replace(info, width=width, height=height))
            queue.put(frame)
            if queue.is_stopped:
                break


def _clip_frames(
    frames: Iterator[Frame], start: float, end: float, queue: FrameQueue
) -> Iterator[Frame]:
    """Yield the frames that are displayed in [`start`, `end`)."""
    start, end = round(start, TIME_DIGITS), round(end, TIME_DIGITS)
    previous, frame = None, next(frames, None)
    while frame and frame.time < start:
        previous, frame = frame, next(frames, None)
    if previous:
        previous_end = frame.time if frame else previous.time + previous.duration
        overlap = previous_end - start
        # A screen recording can display one frame for minutes, and `start` can lie within it.
        if overlap > 0 and (overlap > _MIN_OVERLAP or not frame or frame.time >= end):
            yield replace(previous, time=start, duration=min(previous_end, end) - start)
        elif not frame:
            raise StartOutOfRangeError(f"ends at {previous_end:g} s, before start={start:g} s")
    while frame and frame.time < end:
        yield frame
        frame = next(frames, None)
    queue.clipped_end = end if frame else None


def _iter_all_frames(queue: FrameQueue) -> Iterator[Frame]:
    """Yield every frame, with one frame of lookahead to set `duration` and `last`."""
    frame = queue.get()
    while frame:
        next_frame = None if queue.is_stopped else queue.get()
        if next_frame is None:
            end = None if queue.is_stopped else queue.clipped_end
            duration = frame.duration if end is None else end - frame.time
            frame = replace(frame, duration=duration, damaged=queue.damaged_count, last=True)
        elif abs(next_frame.time - frame.time - frame.duration) > 2 * 10**-TIME_DIGITS:
            frame = replace(frame, duration=next_frame.time - frame.time)
        yield frame
        frame = next_frame
    if queue.error:
        raise queue.error


def _iter_newest_frames(queue: FrameQueue) -> Iterator[Frame]:
    """Yield the newest frame, without lookahead. At the end, repeat one frame with `last` set."""
    frame, dropped_count = None, 0
    while not (frame and frame.last):
        if newest := queue.get():
            dropped_count += newest.index - frame.index - 1 if frame else 0
            after_outage = False
            while queue.outage_indices and queue.outage_indices[0] <= newest.index:
                after_outage = True
                queue.outage_indices.popleft()
            frame = replace(
                newest, dropped=dropped_count, last=queue.is_stopped, after_outage=after_outage
            )
        elif frame:
            time = round(frame.time + (frame.duration or _DEFAULT_DURATION), TIME_DIGITS)
            frame = replace(
                frame, time=time, duration=0.0, index=frame.index + 1, last=True, after_outage=False
            )
        else:
            break
        yield frame
    if queue.error:
        raise queue.error


def _stop_reader(queue: FrameQueue, thread: threading.Thread, timeout: float) -> None:
    queue.stop()
    if thread is not threading.current_thread():  # The garbage collector runs on any thread.
        thread.join(timeout)
    queue.clear()
