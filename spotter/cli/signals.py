"""Handling of the signals that stop a run."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

# Sent when the terminal closes: SIGHUP on POSIX, SIGBREAK on Windows.
_HANGUP_SIGNALS = [
    getattr(signal, name) for name in ("SIGHUP", "SIGBREAK") if hasattr(signal, name)
]


@contextmanager
def handle_stop_signals(stop: Callable[[], None] | None = None) -> Iterator[Callable[[], bool]]:
    """Call `stop` on the first SIGINT, SIGTERM or hangup. Yield a test for whether one arrived.

    A later SIGINT or SIGTERM, or any signal if `stop` is None, raises KeyboardInterrupt. A later
    hangup is ignored, because both the shell and the kernel send one when a terminal closes.
    """
    received_signals: list[int] = []

    def handle_signal(signal_number: int, _: object) -> None:
        if stop is None or (received_signals and signal_number not in _HANGUP_SIGNALS):
            raise KeyboardInterrupt
        if not received_signals:
            received_signals.append(signal_number)
            stop()

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # Only it receives signals.
            # Under nohup, a hangup stays ignored.
            hangups = [each for each in _HANGUP_SIGNALS if signal.getsignal(each) != signal.SIG_IGN]
            for signal_number in signal.SIGINT, signal.SIGTERM, *hangups:
                previous_handler = signal.signal(signal_number, handle_signal)
                stack.callback(signal.signal, signal_number, previous_handler)
        yield lambda: bool(received_signals)
