"""The frame type, and conversion of a caller's image to a frame."""

import math
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from spotter.errors import SourceError, UsageError

if TYPE_CHECKING:
    from PIL.Image import Image

    from spotter.core.geometry import Array  # At run time, it would import numba.

type ImageLike = Array | str | os.PathLike[str] | Image

MAX_PIXELS = 8192 * 8192  # Admits 8K video and 64-megapixel images; bounds the allocation.
MAX_SIDE = 32766  # Pixels; OpenCV's warps use 16-bit coordinates.
SIZE_LIMIT = f"the limit of 8192x8192 pixels in total and {MAX_SIDE} per side"
MAX_PIXEL_ASPECT = 8  # A more extreme pixel aspect ratio indicates a corrupt header.
TIME_DIGITS = 6  # Times are rounded to microseconds, so that frame 10 at 25 fps is exactly 0.4.
_MID_GRAY = 128
_MAX_UINT16 = 65535


@dataclass(frozen=True)
class Frame:
    """One image of a source, upright and with square pixels."""

    luma: Array  # (height, width) uint8, C-contiguous; must not be modified.
    time: float  # Seconds from the first frame of the source.
    duration: float  # Seconds; 0 if unknown.
    colour: Callable[[], Array]  # Returns the (height, width, 3) BGR image.
    dropped: int = 0  # Cumulative count of dropped frames.
    damaged: int = 0  # Cumulative count of undecodable packets.
    index: int = 0  # Frame number in the source, including dropped frames.
    last: bool = False  # No frame follows.
    after_outage: bool = False  # The frame does not continue the previous one.
    is_page: bool = False  # A page of a multi-page image: text is visible in this frame only.


def get_size_error(width: int, height: int) -> str | None:
    """Return an error message if the image size exceeds the limit."""
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        return f"the image size {width}x{height} exceeds {SIZE_LIMIT}"
    return None


def check_size(width: int, height: int) -> None:
    """Raise SourceError if the image size exceeds the limit."""
    if message := get_size_error(width, height):
        raise SourceError(message)


def flatten_alpha(bgra: Array) -> Array:
    """Composite a BGRA image on black or white, whichever gives more contrast. Return BGR."""
    bgr = cv2.cvtColor(bgra, cv2.COLOR_BGRA2BGR)
    alpha = cv2.extractChannel(bgra, 3)
    min_alpha, max_alpha, _, _ = cv2.minMaxLoc(alpha)
    if min_alpha == max_alpha:  # Screen capture APIs leave an unused fourth channel at 0.
        return bgr
    opacity = alpha.astype(np.float32) / 255
    mean_luma = np.average(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), weights=opacity)
    background = np.full_like(bgr, 255 if mean_luma < _MID_GRAY else 0)
    return cv2.blendLinear(bgr, background, opacity, 1 - opacity)


def scale_to_uint8(samples: Array) -> Array:
    """Convert a gray, BGR or BGRA image with more than 8 bits per sample to uint8.

    Sensors store 10 to 14 bits unscaled, so an image that spans less than half of the 16-bit
    range is normalized to its own range.
    """
    if samples.ndim == 3 and samples.shape[2] == 4:
        return np.dstack(
            [scale_to_uint8(samples[..., :3]), (samples[..., 3] >> 8).astype(np.uint8)]
        )
    values = np.nan_to_num(samples.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    if low == high or (samples.dtype.itemsize == 2 and high - low > _MAX_UINT16 / 2):
        low, high = 0, _MAX_UINT16
    values -= low
    return cv2.convertScaleAbs(values, alpha=255 / (high - low))


def create_frame(image: ImageLike, time: float = 0.0) -> Frame:
    """Copy a uint8 gray, BGR or BGRA array, a PIL image or an image file into a frame."""
    if not isinstance(time, Real) or not math.isfinite(time):
        raise UsageError(f"time={time!r}: expected a finite number of seconds")
    if isinstance(image, str | os.PathLike):
        return replace(_load_frame(Path(image)), time=float(time), duration=0.0, last=False)
    if (pillow := sys.modules.get("PIL.Image")) and isinstance(image, pillow.Image):
        from spotter.video.image import convert_pil_image

        image = convert_pil_image(image)
    if message := _get_array_error(image):
        raise UsageError(f"image: {message}")
    pixels = np.array(image, order="C")
    if pixels.ndim == 2 or pixels.shape[2] == 1:
        luma = pixels.reshape(pixels.shape[:2])
        return Frame(luma, float(time), 0.0, lambda: cv2.cvtColor(luma, cv2.COLOR_GRAY2BGR))
    bgr = flatten_alpha(pixels) if pixels.shape[2] == 4 else pixels
    return Frame(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), float(time), 0.0, lambda: bgr)


def _load_frame(path: Path) -> Frame:
    from spotter.video.source import open_source

    with open_source(path, threads=1) as source:
        frame = next(source)
        if not frame.last:
            raise UsageError(
                f"image: {source.info.name} has several frames or pages: expected one image; "
                "use spotter.spot for this file"
            )
        if source.ended_early:  # The caller has no result field for a notice.
            raise SourceError(source.ended_early)
        return frame


def _get_array_error(image: object) -> str | None:
    if not isinstance(image, np.ndarray):
        actual = type(image).__name__
        if image is None:
            actual = "None (which cv2.imread returns for an unreadable file)"
        return f"expected a NumPy array, a PIL image or a path, not {actual}"
    if image.dtype != np.uint8:
        return f"expected uint8 values from 0 to 255, not {image.dtype}"
    if image.ndim != 2 and not (image.ndim == 3 and image.shape[2] in (1, 3, 4)):
        return f"expected the shape (height, width) or (height, width, 3 or 4), not {image.shape}"
    if not image.size:
        return f"the array is empty, with shape {image.shape}"
    return get_size_error(image.shape[1], image.shape[0])
