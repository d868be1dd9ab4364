"""Actions on events: snapshots, a command and a webhook. Each runs on its own thread."""

import math
import re
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import Queue

import psutil

from spotter.errors import OutputError, SpotterError, UsageError
from spotter.monitoring.events import Event
from spotter.output.destination import PathLike, open_atomic_file, wrap_write_errors
from spotter.output.escaping import format_error, format_timestamp
from spotter.output.media import save_image
from spotter.video import Frame

Command = str | Sequence[PathLike]
_MAX_QUEUED_EVENTS = 100_000
_MAX_QUEUED_FRAMES = 32
_POLL_INTERVAL = 0.1  # Seconds.
_STDERR_DESCRIPTOR = 2
_SNAPSHOT_NAME = re.compile(r"([0-9]+)_[0-9.-]+\.jpg")


class ActionTimeoutError(OutputError):
    """An action exceeded `action_timeout`."""


class ActionQueue:
    """Runs the jobs of one action in order, and reports each failure through `on_notice`."""

    def __init__(self, name: str, capacity: int, on_notice: Callable[[str], object]) -> None:
        self.failure_count = 0
        self.deadline = math.inf  # Monotonic time after which the queued jobs are skipped.
        self._name, self._on_notice = name, on_notice
        self._jobs = Queue[tuple[Event, Callable[[], object], threading.Event] | None](capacity)
        self._is_closing = self._is_overflowing = False
        self._skipped_count = 0
        self._thread = threading.Thread(target=self._run_jobs, name="spotter-action", daemon=True)

    def submit_job(
        self, event: Event, job: Callable[[], object], *, block: bool = False
    ) -> threading.Event | None:
        """Return a flag that is set when `job` has ended, or None if the queue is full."""
        if self._jobs.full() and not block:
            self._skipped_count += 1
            if not self._is_overflowing:
                self._on_notice(
                    f"{self._name} is too slow: its queue is full, so events are skipped"
                )
            self._is_overflowing = True
            return None
        if self._thread.ident is None:
            self._thread.start()
        self._is_overflowing &= not self._jobs.empty()
        self._jobs.put((event, job, is_done := threading.Event()))
        return is_done

    def begin_closing(self) -> None:
        """From now on, one timeout skips the remaining jobs, which would probably time out too."""
        self._is_closing = True

    def close(self) -> None:
        """Wait for the queued jobs."""
        if self._thread.ident is not None:
            self._jobs.put(None)
            self._thread.join(1)
            if self._thread.is_alive():
                self._on_notice(f"waiting for {self._name}; events left: {self._jobs.qsize()}")
            self._thread.join()
        if self._skipped_count:
            self.failure_count += self._skipped_count
            self._on_notice(f"{self._name} did not run for {self._skipped_count} of the events")

    def _run_jobs(self) -> None:
        for event, job, is_done in iter(self._jobs.get, None):
            try:
                if time.monotonic() < self.deadline:
                    job()
                else:
                    self._skipped_count += 1
            except SpotterError as error:
                self.failure_count += 1
                if self._is_closing and isinstance(error, ActionTimeoutError):
                    self.deadline = 0
                self._on_notice(
                    f"{self._name} failed for the {event.event} event at {event.time:.3f} s: "
                    f"{format_error(error)}"
                )
            finally:
                is_done.set()


class Actions:
    """Construction validates the options, and has no side effects."""

    def __init__(
        self,
        command: Command | None,
        webhook: str | None,
        snapshots: PathLike | None,
        timeout: float,
        on_notice: Callable[[str], object],
    ) -> None:
        self._timeout, self._is_aborted = timeout, False
        self._directory = None if snapshots is None else Path(snapshots)
        self._snapshot_queue = ActionQueue("snapshots", _MAX_QUEUED_FRAMES, on_notice)
        self._snapshot_count = 0
        # Events of one frame share a snapshot: frame index to the path and its completion flag.
        self._recent_snapshots: dict[int, tuple[Path, threading.Event]] = {}
        senders: dict[str, Callable[[bytes], None]] = {}
        if command is not None:
            if not (command.strip() if isinstance(command, str) else command):
                raise UsageError(f"exec={command!r}: expected a command")
            senders["exec"] = partial(self._run_command, command)
        if webhook is not None:
            from spotter.monitoring.webhook import Webhook

            senders["webhook"] = Webhook(webhook, timeout).post_json
        self._senders = {
            ActionQueue(name, _MAX_QUEUED_EVENTS, on_notice): send for name, send in senders.items()
        }
        self._queues = self._snapshot_queue, *self._senders

    @property
    def failure_count(self) -> int:
        return sum(queue.failure_count for queue in self._queues)

    def create_directory(self) -> None:
        """Create the snapshot directory. Numbers continue after those of its existing files."""
        if directory := self._directory:
            with wrap_write_errors(str(directory)):
                directory.mkdir(parents=True, exist_ok=True)
                matches = (_SNAPSHOT_NAME.fullmatch(path.name) for path in directory.iterdir())
                self._snapshot_count = max((int(match[1]) for match in matches if match), default=0)

    def submit_event(self, event: Event, frame: Frame | None, is_live: bool) -> Event:
        """Queue the actions, and return `event` with the path of its snapshot of `frame`."""
        path, is_saved = (frame and self._submit_snapshot(event, frame, is_live)) or (None, None)
        event = replace(event, snapshot=path)
        for queue, send in self._senders.items():
            queue.submit_job(event, partial(_send_event, send, event, is_saved))
        return event

    def limit_wait(self) -> None:
        """Start no command or request later than one timeout from now."""
        for queue in self._senders:
            queue.deadline = min(queue.deadline, time.monotonic() + self._timeout)

    def abort_jobs(self) -> None:
        """Kill the running command, and skip all queued jobs."""
        self._is_aborted = True
        for queue in self._queues:
            queue.deadline = 0

    def close(self) -> None:
        for queue in self._queues:
            queue.begin_closing()
        for queue in self._queues:
            queue.close()

    def _submit_snapshot(
        self, event: Event, frame: Frame, is_live: bool
    ) -> tuple[Path, threading.Event] | None:
        recent = self._recent_snapshots
        if self._directory and frame.index not in recent:
            self._snapshot_count += 1
            timestamp = format_timestamp(event.time).replace(":", "-")
            path = self._directory / f"{self._snapshot_count:06}_{timestamp}.jpg"
            job = partial(_save_frame, frame, path)
            if is_saved := self._snapshot_queue.submit_job(event, job, block=not is_live):
                recent[frame.index] = path, is_saved
            if len(recent) > _MAX_QUEUED_FRAMES:
                del recent[next(iter(recent))]
        return recent.get(frame.index)

    def _run_command(self, command: Command, payload: bytes) -> None:
        """Run `command` with `payload` on its standard input. Its output goes to standard error."""
        try:
            process = subprocess.Popen(
                command,
                shell=isinstance(command, str),
                stdin=subprocess.PIPE,
                stdout=_STDERR_DESCRIPTOR,
                start_new_session=True,  # Ctrl-C ends the watch, but not a running command.
            )
        except (OSError, ValueError) as error:
            raise OutputError(f"cannot start it: {getattr(error, 'strerror', error)}") from None
        deadline, pending_input = time.monotonic() + self._timeout, payload or None
        with process:
            while process.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(pending_input, _POLL_INTERVAL)
                pending_input = None
                if process.returncode is None and (self._is_aborted or time.monotonic() > deadline):
                    _kill_process_tree(process.pid)
                    if self._is_aborted:
                        raise OutputError("interrupted")
                    raise ActionTimeoutError(f"killed after action_timeout={self._timeout:g} s")
        if process.returncode:
            raise OutputError(f"exit status {process.returncode}")


def _save_frame(frame: Frame, path: Path) -> None:
    with open_atomic_file(str(path), overwrite=False) as file:
        save_image(frame.colour(), file)


def _send_event(
    send: Callable[[bytes], None], event: Event, is_saved: threading.Event | None
) -> None:
    if is_saved:
        is_saved.wait()
    send(f"{event.to_json()}\n".encode())


def _kill_process_tree(process_id: int) -> None:
    with suppress(psutil.Error):
        parent = psutil.Process(process_id)
        for process in parent, *parent.children(recursive=True):
            with suppress(psutil.Error):
                process.kill()
