"""A second process that halves the compile time of the first run on a machine.

numba compiles one kernel at a time per process. While the main process compiles the cascade, this
one skips the cascade and compiles the later stages into the shared kernel cache.
"""

import atexit
import subprocess
import sys
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from spotter.core.kernel_cache import find_writable_directory


@cache
def start_precompilation() -> None:
    """Start the process if the kernel cache is empty. It ends, at the latest, with this one."""
    directory = find_writable_directory()
    is_frozen = hasattr(sys, "frozen")  # Then `sys.executable` is not an interpreter.
    if directory is None or any(directory.iterdir()) or is_frozen or not sys.executable:
        return
    process = subprocess.Popen(
        [sys.executable, "-m", __name__],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    atexit.register(process.wait)
    atexit.register(process.kill)  # Exit handlers run in reverse order.


def compile_later_stages() -> None:
    from spotter.engine.pipeline import Spotter
    from spotter.engine.warm_up import warm_up_stages

    image = np.zeros((64, 256), np.uint8)
    cv2.putText(image, "Main Street 24", (20, 40), (255,), cv2.FontFace("sans"), 24)
    Spotter(gate=0, threads=1).read(image)
    warm_up_stages("network", "network")


if __name__ == "__main__":
    compile_later_stages()
