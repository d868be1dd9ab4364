"""Reconnection of a live source, with continuous times and frame indices."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace

from spotter.errors import SourceError
from spotter.video.frame import TIME_DIGITS, Frame
from spotter.video.frame_queue import FrameQueue
from spotter.video.info import Connection, SourceConfig, SourceStatus

_MIN_BACKOFF, _MAX_BACKOFF = 0.25, 4.0  # Seconds between attempts; the delay doubles each time.
_MIN_OUTAGE = 1.0  # Seconds; a shorter gap between frames is jitter or packet loss.
_MIN_OUTAGE_INTERVALS = 4  # An outage also exceeds this multiple of the previous frame interval.
_MIN_TIME_STEP = 0.001  # Seconds between the frames of consecutive connections.


def describe_error(error: SourceError | OSError) -> str:
    """Describe `error` without the file name that an OSError quotes."""
    if isinstance(error, SourceError):
        return str(error)
    reason = error.strerror or type(error).__name__
    return reason[0].lower() + reason[1:]


def iter_with_reconnection(
    connection: Connection,
    stack: ExitStack,
    connect: Callable[[], AbstractContextManager[Connection]],
    config: SourceConfig,
    queue: FrameQueue,
) -> Iterator[Frame]:
    """Yield the frames of `connection` and of its successors. `stack` owns the current one.

    Raises SourceError if no frame arrives within `config.reconnect_timeout` of a failure.
    """
    info = connection[0]
    frames: Iterator[Frame] | None = connection[1]
    on_status = config.on_status or (lambda _: None)
    start_clock = time.monotonic()
    index, offset, last_time, interval = 0, 0.0, 0.0, math.inf
    failure_clock, backoff = None, _MIN_BACKOFF
    while not queue.is_stopped:
        try:
            for frame in frames or stack.enter_context(connect())[1]:
                if failure_clock is None:
                    gap = offset + frame.time - last_time
                    after_outage = gap > max(_MIN_OUTAGE, _MIN_OUTAGE_INTERVALS * interval)
                    interval = gap if index else math.inf
                else:
                    gap = max(time.monotonic() - start_clock - last_time, _MIN_TIME_STEP)
                    offset = last_time + gap - frame.time
                    message = f"{info.name}: lost at {last_time:.1f} s, restored {gap:.1f} s later"
                    queue.notices.append(message)
                    on_status(SourceStatus(True, round(offset + frame.time, TIME_DIGITS), message))
                    failure_clock, backoff, after_outage = None, _MIN_BACKOFF, True
                last_time = round(offset + frame.time, TIME_DIGITS)
                after_outage |= frame.after_outage
                yield replace(frame, time=last_time, index=index, after_outage=after_outage)
                index += 1
            return
        except (SourceError, OSError) as error:
            if not index:
                raise
            prefix, reason = f"lost at {last_time:.1f} s", describe_error(error)
            if failure_clock is None and not queue.is_stopped:
                on_status(SourceStatus(False, last_time, f"{info.name}: {prefix}: {reason}"))
            frames, failure_clock = None, failure_clock or time.monotonic()
            stack.close()
            remaining = failure_clock + config.reconnect_timeout - time.monotonic()
            if remaining <= 0:
                raise SourceError(f"{prefix} and not restored: {reason}") from None
        queue.sleep(min(backoff, remaining))
        backoff = min(2 * backoff, _MAX_BACKOFF)
