"""`spotter.watch`: validation of its options, and the iterator that it returns."""

import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from numbers import Real
from queue import Empty
from typing import Any, Self

from spotter.config import EngineConfig, parse_time
from spotter.engine.warm_up import warm_up_stages
from spotter.errors import SourceError, UsageError
from spotter.monitoring.actions import Actions, Command
from spotter.monitoring.detector import MIN_SCORE, EventDetector
from spotter.monitoring.engines import RegionEngines
from spotter.monitoring.events import Event
from spotter.monitoring.logs import check_log, open_log
from spotter.monitoring.monitor import Monitor
from spotter.monitoring.rules import NamedRegions, PatternLike, create_rules
from spotter.output.destination import PathLike, check_path_conflicts
from spotter.output.escaping import print_message
from spotter.video import Source, SourceInfo, open_source
from spotter.video.address import Address, SourceLike, may_be_live, parse_address
from spotter.video.frame_queue import POLL_INTERVAL
from spotter.video.source import RECONNECT, TIMEOUT

ACTION_TIMEOUT = 30.0  # Seconds.
_MAX_TIMEOUT = 1_000_000  # Seconds; sockets reject an infinite timeout.
_ABORT_TIMEOUT = 1.0  # Seconds for the logs to close and a command to be killed.
_MIN_CONNECT_TIMEOUT = 1.0  # Seconds, even if loading the models used up `timeout`.


class Watch:
    """Yields the events of a source. It ends after the last event's actions have run.

    Its threads and camera are freed at the end, on an error, on `close`, or when it is collected.
    """

    def __init__(self, monitor: Monitor) -> None:
        self.info: SourceInfo = monitor.source.info
        self._monitor = monitor
        self._finalizer = weakref.finalize(self, _close_monitor, monitor)

    @property
    def matched(self) -> bool:
        """Whether any line has been reported."""
        return self._monitor.has_matched

    @property
    def timed_out(self) -> bool:
        return self._monitor.has_timed_out

    @property
    def failed_actions(self) -> int:
        """The number of snapshots, commands and requests that failed or were skipped."""
        return self._monitor.actions.failure_count

    @property
    def ended_early(self) -> str | None:
        """After the last event: a message if the source was truncated."""
        return self._monitor.source.ended_early

    def stop(self) -> None:
        """End after the events found so far. Safe from a signal handler or another thread."""
        self._monitor.stop()

    def close(self) -> None:
        """Stop, and wait for the logs and the actions."""
        self._finalizer()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        while self._finalizer.alive:
            with suppress(Empty):
                result = self._monitor.results.get(timeout=POLL_INTERVAL)
                if isinstance(result, Event):
                    return result
                self.close()
                if result is not None:
                    raise result
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is KeyboardInterrupt and self._finalizer.detach():
            _abort_monitor(self._monitor)
        self.close()


def _close_monitor(monitor: Monitor) -> None:
    monitor.stop()
    if threading.current_thread().name.startswith("spotter-"):  # The garbage collector's call.
        return
    try:
        monitor.thread.join()
    except KeyboardInterrupt:
        _abort_monitor(monitor)
        raise


def _abort_monitor(monitor: Monitor) -> None:
    monitor.stop()
    monitor.actions.abort_jobs()
    monitor.thread.join(_ABORT_TIMEOUT)


def watch(
    source: SourceLike,
    *,
    match: PatternLike | Sequence[PatternLike] = (),
    region: NamedRegions = None,
    config: PathLike | None = None,
    min_score: float = MIN_SCORE,
    output: PathLike | Sequence[PathLike] = (),
    overwrite: bool = False,
    exec: Command | None = None,
    webhook: str | None = None,
    snapshots: PathLike | None = None,
    action_timeout: float = ACTION_TIMEOUT,
    until_match: bool = False,
    timeout: float | str | None = None,
    on_notice: Callable[[str], object] = print_message,
    start: float | str | None = None,
    end: float | str | None = None,
    camera_size: str | Sequence[int] | None = None,
    camera_rate: float | None = None,
    source_timeout: float = TIMEOUT,
    reconnect: float = RECONNECT,
    **options: Any,
) -> Watch:
    """Start reading `source`, and return an iterator of the changes to its text.

    Only lines that contain a regular expression in `match` are reported. `region` maps names to
    boxes or to settings, and `config` is a TOML file of the same. Each event goes to the .csv and
    .jsonl logs in `output`, to the standard input of the command `exec` and to the URL `webhook`;
    its frame is saved in the directory `snapshots`. The watch ends with the source, after
    `timeout` seconds of wall-clock time or, with `until_match`, at the first line.

    `on_notice` is called from other threads with messages, such as about a failed action.
    `source_timeout` is the `timeout` of `spot`; the remaining keywords are as for `spot`. An
    invalid source or option raises here, and a later failure after the events that precede it.
    """
    deadline = time.monotonic() + (math.inf if timeout is None else _parse_timeout(timeout))
    engine_config, address = EngineConfig(**options), parse_address(source)
    if engine_config.reader is None:
        raise UsageError("reader=None: watch requires a reader")
    if not (isinstance(min_score, Real) and 0 <= float(min_score) <= 1):
        raise UsageError(f"min_score={min_score!r}: expected a number from 0 to 1")
    for name, value in ("action_timeout", action_timeout), ("source_timeout", source_timeout):
        if not (isinstance(value, Real) and 0 < float(value) <= _MAX_TIMEOUT):
            raise UsageError(f"{name}={value!r}: expected seconds above 0 and up to {_MAX_TIMEOUT}")
    rules, ids = create_rules(match, region, config), count(1)
    names = [rule.name for rule in rules]
    paths = [output] if isinstance(output, str | os.PathLike) else output
    log_names = [os.fspath(path) for path in paths]
    check_path_conflicts(log_names, address.target, config)
    for log_name in log_names:
        check_log(log_name, names, overwrite)
    actions = Actions(exec, webhook, snapshots, action_timeout, on_notice)
    engines = RegionEngines(rules, options)
    detectors = [EventDetector(rule, ids, min_score, engine_config.tracker) for rule in rules]
    monitor = Monitor(engines, detectors, actions, until_match, on_notice)
    if may_be_live(source):  # A live source would drop frames while the kernels load.
        warm_up_stages(engine_config.localizer, engine_config.reader)
    connect = partial(
        open_source,
        source,
        start=start,
        end=end,
        camera_size=camera_size,
        camera_rate=camera_rate,
        timeout=source_timeout,
        reconnect=reconnect,
        on_status=monitor.handle_status,
        threads=engine_config.threads,
    )
    with ExitStack() as stack:  # Closed in reverse order, so slow actions delay nothing else.
        stack.callback(actions.close)
        stack.callback(engines.close)
        opened = stack.enter_context(_open_before(deadline, address, connect))
        engines.load_engines(opened.info.width, opened.info.height)
        actions.create_directory()
        logs = []
        for log_name in log_names:
            logs.append(open_log(log_name, names, opened.info.live))
            stack.callback(logs[-1].close)
        monitor.start_loop(opened, logs, stack.pop_all(), deadline - time.monotonic())
    return Watch(monitor)


def _parse_timeout(timeout: float | str) -> float:
    with suppress(UsageError):
        if seconds := timeout if timeout == math.inf else parse_time(timeout):
            return float(seconds)
    raise UsageError(f"timeout={timeout!r}: expected seconds above 0, H:MM:SS or 1m30s")


def _open_before(deadline: float, address: Address, connect: Callable[[], Source]) -> Source:
    """Return `connect()`, or raise SourceError if it still waits at the monotonic `deadline`."""
    remaining = deadline - time.monotonic()
    if remaining >= threading.TIMEOUT_MAX or address.kind == "camera":  # Needs the main thread.
        return connect()
    future = Future[Source]()

    def connect_source() -> None:
        try:
            future.set_result(connect())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=connect_source, name="spotter-connect", daemon=True).start()
    try:
        return future.result(max(remaining, _MIN_CONNECT_TIMEOUT))
    except TimeoutError:
        future.add_done_callback(lambda done: None if done.exception() else done.result().close())
        raise SourceError(f"{address.name}: no frame arrived before the timeout") from None
