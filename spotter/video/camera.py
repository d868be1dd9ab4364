"""Camera capture through OpenCV."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import cv2

from spotter.errors import SourceError
from spotter.video.address import Address
from spotter.video.frame import Frame, create_frame
from spotter.video.frame_queue import FrameQueue
from spotter.video.info import Connection, SourceConfig, SourceInfo

_CAMERA_NUMBERS = range(10)  # OpenCV cannot enumerate cameras, so these are probed.
_NAME_PATH = "/sys/class/video4linux/video{}/name"  # Linux only.
_RETRY_INTERVAL = 0.05  # Seconds between reads while a camera initializes.


@dataclass(frozen=True)
class Camera:
    number: int
    name: str
    width: int
    height: int
    rate: float | None  # Frames per second.


def list_cameras() -> list[Camera]:
    """Return the cameras that can be opened now, with their default modes."""
    cameras = []
    for number in _CAMERA_NUMBERS:
        with suppress(SourceError), _open_device(number) as device:
            name = f"camera {number}"
            with suppress(OSError):
                name = Path(_NAME_PATH.format(number)).read_text(errors="replace").strip()
            cameras.append(Camera(number, name, *_get_size(device), _get_rate(device)))
    return cameras


@contextmanager
def open_camera(address: Address, config: SourceConfig, queue: FrameQueue) -> Iterator[Connection]:
    with _open_device(int(address.target)) as device:
        if config.camera_size or config.camera_rate:
            # USB 2 has the bandwidth for large or fast modes only with compression.
            device.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        if config.camera_size:
            device.set(cv2.CAP_PROP_FRAME_WIDTH, config.camera_size[0])
            device.set(cv2.CAP_PROP_FRAME_HEIGHT, config.camera_size[1])
        if config.camera_rate:
            device.set(cv2.CAP_PROP_FPS, config.camera_rate)
        size, rate = _get_size(device), _get_rate(device)
        if config.camera_size not in (None, size):
            queue.notices.append(f"{address.name}: the nearest size is {size[0]}x{size[1]}")
        if config.camera_rate and rate and round(rate) != round(config.camera_rate):
            queue.notices.append(f"{address.name}: the nearest rate is {rate:g} frames per second")
        info = SourceInfo(address.name, "camera", live=True, rate=rate)
        yield info, _iter_frames(device, 1 / rate if rate else 0.0, config.timeout, queue)


@contextmanager
def _open_device(number: int) -> Iterator[cv2.VideoCapture]:
    # OpenCV logs several lines for each backend that fails to open the camera.
    log_level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        device = cv2.VideoCapture(number)
    finally:
        cv2.utils.logging.setLogLevel(log_level)
    try:
        if not device.isOpened():
            raise SourceError("not found, in use or not permitted; `spotter cameras` lists cameras")
        yield device
    finally:
        device.release()


def _get_size(device: cv2.VideoCapture) -> tuple[int, int]:
    return int(device.get(cv2.CAP_PROP_FRAME_WIDTH)), int(device.get(cv2.CAP_PROP_FRAME_HEIGHT))


def _get_rate(device: cv2.VideoCapture) -> float | None:
    rate = device.get(cv2.CAP_PROP_FPS)
    return rate if rate > 0 else None


def _iter_frames(
    device: cv2.VideoCapture, duration: float, timeout: float, queue: FrameQueue
) -> Iterator[Frame]:
    start_clock = None
    for index in count():
        deadline = time.monotonic() + timeout
        while not (result := device.read())[0]:
            if queue.is_stopped or time.monotonic() > deadline:
                raise SourceError(f"no frame within the timeout of {timeout:g} s")
            queue.sleep(_RETRY_INTERVAL)
        now = time.monotonic()
        start_clock = start_clock or now
        yield replace(create_frame(result[1], now - start_clock), duration=duration, index=index)
