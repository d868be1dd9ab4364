"""The command line with a fake engine, for tests that need a process but no models."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

_ROOT = Path(__file__).parents[2]
_PROGRAM = f"""
import sys
sys.path.insert(0, {str(_ROOT)!r})
import spotter.engine.stream
from spotter.cli.main import main
from tests.output.fakes import FakeEngine
spotter.engine.stream.Spotter = FakeEngine
sys.exit(main())
"""
TIMEOUT_SECONDS = 120  # Only a hang takes this long.


@contextmanager
def start_process(*arguments: object, **settings) -> Iterator[subprocess.Popen]:
    command = [sys.executable, "-c", _PROGRAM, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, bufsize=0, **pipes | settings) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
