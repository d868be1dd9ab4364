"""The overlay in a window: q quits, space pauses, s saves a snapshot, h shows the heat map."""

import os
import subprocess
import sys
from collections.abc import Callable
from itertools import count
from pathlib import Path
from time import perf_counter

import cv2

from spotter.errors import OutputError
from spotter.output.destination import open_atomic_file
from spotter.output.escaping import print_message
from spotter.output.media import save_image
from spotter.output.overlay import Overlay
from spotter.output.statistics import RunStatistics
from spotter.results import FrameResult

_TITLE = "Spotter - q quit, space pause, s snapshot, h heat map"
_MAX_INITIAL_SIZE = 1280, 800  # Pixels. The overlay is drawn at this size, for sharp labels.
_MAX_UPSCALE = 2
_MIN_FRAME_INTERVAL = 1 / 75  # Seconds; a monitor cannot display frames faster.
_MAX_LAG_SECONDS = 0.25  # Past this lag, playback resets its clock instead of catching up.
_POLL_SECONDS = 0.05  # Between checks for a stop signal.
_ESCAPE = "\x1b"


def can_open_window() -> bool:
    """Probe the display in a child process, because OpenCV aborts if it is unreachable."""
    if sys.platform == "linux" and not any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY"))):
        return False
    command = [sys.executable, "-P", "-c", "import cv2; cv2.namedWindow('Spotter')"]
    return not subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode


class Window:
    def __init__(
        self, statistics: RunStatistics, live: bool, is_interrupted: Callable[[], bool]
    ) -> None:
        self.quit = False  # Set when the user presses q or closes the window.
        self._statistics, self._live, self._is_interrupted = statistics, live, is_interrupted
        self._is_open = self._is_paused = self._show_heat = False
        self._clock_origin = 0.0  # The `perf_counter` value at source time 0.
        self._last_shown_clock = 0.0

    def show(self, frame: FrameResult, hold: bool = False) -> None:
        """Display `frame` at its presentation time. With `hold`, block until the user quits."""
        if self._is_stopped:
            return
        now = perf_counter()
        if not self._is_open:
            self._create_window(frame)
        if self._live or now > self._clock_origin + frame.time + _MAX_LAG_SECONDS:
            self._clock_origin = now - frame.time
        display_clock = self._clock_origin + frame.time
        if max(display_clock, now) < self._last_shown_clock + _MIN_FRAME_INTERVAL:
            return
        # The engine processed this frame while the previous one was displayed.
        while (remaining := display_clock - perf_counter()) > 0 and not self._is_stopped:
            self._poll_keys(remaining)
        self._frame, self._last_shown_clock = frame, max(display_clock, now)
        self._redraw()
        self._poll_keys(0)
        while (hold or self._is_paused) and not self._is_stopped:
            self._poll_keys(_POLL_SECONDS)

    def close(self) -> None:
        if self._is_open:
            cv2.destroyAllWindows()

    @property
    def _is_stopped(self) -> bool:
        return self.quit or self._is_interrupted()

    def _create_window(self, frame: FrameResult) -> None:
        cv2.namedWindow(_TITLE, cv2.WINDOW_NORMAL | cv2.WINDOW_GUI_NORMAL)
        scale = min(
            _MAX_INITIAL_SIZE[0] / frame.width, _MAX_INITIAL_SIZE[1] / frame.height, _MAX_UPSCALE
        )
        self._overlay = Overlay(self._statistics, scale, is_paced=frame.duration > 0)
        cv2.resizeWindow(_TITLE, round(frame.width * scale), round(frame.height * scale))
        self._is_open, self._frame, self._clock_origin = True, frame, perf_counter() - frame.time
        self._redraw()

    def _redraw(self) -> None:
        if not self.quit:  # `imshow` would reopen a closed window.
            panel = self._overlay.place_panel(self._frame)
            self._image = self._overlay.draw_frame(self._frame, panel, self._show_heat)
            cv2.imshow(_TITLE, self._image)

    def _poll_keys(self, seconds: float) -> None:
        code = cv2.waitKey(max(round(min(seconds, _POLL_SECONDS) * 1000), 1))  # 0 blocks.
        key = chr(code).lower() if code > 0 else ""
        if key in ("q", _ESCAPE) or not _is_window_visible():
            self.quit = True
        elif key == " ":
            self._is_paused = not self._is_paused
        elif key == "h":
            self._show_heat = not self._show_heat
            self._redraw()
        elif key == "s":
            self._save_snapshot()

    def _save_snapshot(self) -> None:
        names = (f"snapshot-{number}.png" for number in count(1))
        name = next(name for name in names if not Path(name).exists())
        try:
            with open_atomic_file(name, overwrite=False) as file:
                save_image(self._image, file)
        except OutputError as error:  # The run continues.
            print_message(str(error))
        else:
            print_message(f"saved {name}")


def _is_window_visible() -> bool:
    try:
        return bool(cv2.getWindowProperty(_TITLE, cv2.WND_PROP_VISIBLE))
    except cv2.error:  # Raised by Qt after its last window is closed.
        return False
