"""The frame loop of a watch. It runs on its own thread, so a slow consumer drops no frames."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from queue import SimpleQueue

from spotter.monitoring.actions import Actions
from spotter.monitoring.detector import Detection, EventDetector
from spotter.monitoring.engines import RegionEngines
from spotter.monitoring.events import MAX_EVENT_DELAY, Event, ReorderBuffer
from spotter.monitoring.logs import JsonlLog
from spotter.video import Frame, Source
from spotter.video.info import SourceStatus


class Monitor:
    """Passes each event to the actions, the logs and `results`."""

    def __init__(
        self,
        engines: RegionEngines,
        detectors: Sequence[EventDetector],
        actions: Actions,
        until_match: bool,
        on_notice: Callable[[str], object],
    ) -> None:
        # Events, then an error if there was one, then None.
        self.results = SimpleQueue[Event | BaseException | None]()
        self.actions, self.has_matched, self.has_timed_out = actions, False, False
        self.thread = threading.Thread(target=self._run_loop, name="spotter-watch", daemon=True)
        self._engines, self._detectors = engines, detectors
        self._until_match, self._on_notice = until_match, on_notice
        self._detections = ReorderBuffer[Detection](lambda detection: detection[0].time)
        self._lock = threading.Lock()  # The source's thread reports its status.
        self._early_statuses: list[SourceStatus] | None = []  # Those that precede `start_loop`.
        self._is_finished = False
        self._clock_origin = datetime.now(UTC)  # The wall-clock time of stream time 0.

    def start_loop(
        self, source: Source, logs: Sequence[JsonlLog], resources: ExitStack, timeout: float
    ) -> None:
        """Read `source` for at most `timeout` seconds, then close `resources`."""
        self.source, self._logs, self._resources = source, logs, resources
        self._clock_origin = datetime.now(UTC)
        if timeout < threading.TIMEOUT_MAX:
            timer = threading.Timer(timeout, self._handle_timeout)
            timer.daemon = True
            timer.start()
            resources.callback(timer.cancel)
        self.thread.start()

    def stop(self) -> None:
        self.source.stop()
        self.actions.limit_wait()

    def handle_status(self, status: SourceStatus) -> None:
        with self._lock:
            if self._early_statuses is None:
                self._publish_status(status)
            else:
                self._early_statuses.append(status)

    def _handle_timeout(self) -> None:
        self.has_timed_out = True
        self.stop()

    def _run_loop(self) -> None:
        try:
            with self._resources:
                try:
                    for frame in self.source:
                        self._process_frame(frame)
                finally:
                    with self._lock:
                        self._is_finished = True
        except BaseException as error:
            self.results.put(error)
        finally:
            self.results.put(None)

    def _process_frame(self, frame: Frame) -> None:
        clock_origin = datetime.now(UTC) - timedelta(seconds=frame.time)
        region_lines, notices = self._engines.read_frame(frame)
        with self._lock:
            self._clock_origin = clock_origin
            for detector, lines in zip(self._detectors, region_lines, strict=True):
                self._add_detections(detector.process_frame(lines, frame))
            # Only a file can wait, at no cost, for the detections that sort before an event.
            is_sorted = self.source.info.path is not None and not self._until_match
            self._publish_detections(frame.time - MAX_EVENT_DELAY if is_sorted else math.inf)
            if frame.last:
                self._flush_detectors()
            for log in self._logs:
                log.advance_time(frame.time)
            statuses, self._early_statuses = self._early_statuses, None
            for status in statuses or ():
                self._publish_status(status)
        for notice in *notices, *self.source.take_notices():
            self._on_notice(notice)

    def _add_detections(self, detections: Iterable[Detection]) -> None:
        for detection in detections:
            self._detections.add_item(detection)

    def _publish_detections(self, end: float) -> None:
        for event, frame in self._detections.pop_before(end):
            self._publish_event(event, frame)

    def _flush_detectors(self) -> None:
        for detector in self._detectors:
            self._add_detections(detector.flush_pending())
        self._publish_detections(math.inf)

    def _publish_status(self, status: SourceStatus) -> None:
        if status.connected:
            self._clock_origin = datetime.now(UTC) - timedelta(seconds=status.time)
        else:
            self._flush_detectors()
        event = Event("restored" if status.connected else "lost", status.time)
        self._publish_event(replace(event, message=status.message), None)

    def _publish_event(self, event: Event, frame: Frame | None) -> None:
        if self._is_finished or (self._until_match and self.has_matched):
            return
        is_live = self.source.info.live
        if is_live:
            wall_time = self._clock_origin + timedelta(seconds=event.time)
            event = replace(event, wall_time=wall_time.astimezone())
        event = self.actions.submit_event(event, frame, is_live)
        self.has_matched |= event.event == "appear"
        try:
            for log in self._logs:
                log.add_event(event)
        finally:
            self.results.put(event)
        if self._until_match and self.has_matched:
            self.source.stop()
