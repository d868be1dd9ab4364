"""Conversion of decoded frames for display: upright, with square pixels and SDR contrast."""

import threading
from functools import partial
from typing import TYPE_CHECKING

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, ColorTrc, VideoReformatter

from spotter.video.frame import MAX_PIXEL_ASPECT, flatten_alpha, scale_to_uint8

if TYPE_CHECKING:
    from spotter.core.geometry import Array

_PLANAR_LUMA_PREFIXES = ("yuv", "nv", "gray")  # Formats whose first plane can be luma alone.
_MID_GRAY_NITS = 100.0  # Tone-mapped to half luminance; reference white (203) maps to about 210.
_DISPLAY_GAMMA = 2.2


def _signal_to_nits(signal: Array, transfer: int) -> Array:
    """Apply the PQ or HLG transfer function of ITU-R BT.2100 to `signal`, from 0 to 1."""
    if transfer == ColorTrc.SMPTE2084:
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        return np.asarray(10000 * ratio ** (1 / 0.1593017578125))
    highlights = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.asarray(1000 * np.where(signal <= 0.5, signal**2 / 3, highlights) ** 1.2)


def _build_tone_table(transfer: int, is_limited_range: bool) -> Array | None:
    """Return a lookup table from 8-bit HDR codes to SDR, or None if `transfer` is not HDR."""
    if transfer not in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67):
        return None
    black, white = (16, 235) if is_limited_range else (0, 255)
    nits = _signal_to_nits(np.clip((np.arange(256) - black) / (white - black), 0, 1), transfer)
    luminance = nits / (nits + _MID_GRAY_NITS)
    return np.asarray(np.rint(255 * luminance ** (1 / _DISPLAY_GAMMA)), np.uint8)


def _get_orientation(frame: VideoFrame) -> tuple[bool, int | None]:
    """Return whether to transpose, and the OpenCV flip code, from the display matrix."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, None
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    is_transposed = abs(b) > abs(a)
    x_scale, y_scale = (c, b) if is_transposed else (a, d)
    flip_codes = {(True, True): -1, (True, False): 1, (False, True): 0}
    return is_transposed, flip_codes.get((x_scale < 0, y_scale < 0))


class FrameConverter:
    """Converts frames with the size, pixel format and tags of `frame`."""

    def __init__(self, frame: VideoFrame, pixel_aspect: float, *, is_image: bool) -> None:
        pixel_format = frame.format
        first, *others = pixel_format.components
        self._bit_depth = first.bits
        self._luma_table = _build_tone_table(frame.color_trc, frame.color_range != ColorRange.JPEG)
        self._colour_table = _build_tone_table(frame.color_trc, is_limited_range=False)
        self._has_alpha = pixel_format.has_palette or any(other.is_alpha for other in others)
        self._needs_scaling = is_image and first.bits == 16 and self._colour_table is None
        self._has_luma_plane = (
            pixel_format.name.startswith(_PLANAR_LUMA_PREFIXES)
            and all(other.plane for other in others)
            and not (self._has_alpha or self._needs_scaling or pixel_format.is_big_endian)
            and "f" not in pixel_format.name
            and "msb" not in pixel_format.name
        )
        self._is_transposed, self._flip_code = _get_orientation(frame)
        if not 1 / MAX_PIXEL_ASPECT <= pixel_aspect <= MAX_PIXEL_ASPECT:
            pixel_aspect = 1.0
        self.size = max(round(frame.width * pixel_aspect), 1), frame.height  # Before rotation.
        self._needs_resize = self.size[0] != frame.width
        # Initializing a reformatter costs more than running it, so all frames share one.
        self._reformatter = VideoReformatter()
        self._lock = threading.Lock()

    def convert_frame(self, frame: VideoFrame) -> tuple[Array, partial[Array]]:
        """Return the (height, width) uint8 luma, and a function that returns the BGR image."""
        get_colour = partial(self._convert_to_bgr, frame)
        if not self._has_luma_plane:
            return cv2.cvtColor(get_colour(), cv2.COLOR_BGR2GRAY), get_colour
        plane = frame.planes[0]
        dtype = np.uint8 if self._bit_depth == 8 else np.uint16
        rows = np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)
        luma: Array = rows[:: 1 if plane.line_size > 0 else -1, : plane.width]
        if self._bit_depth > 8:
            luma = cv2.convertScaleAbs(luma, alpha=2.0 ** (8 - self._bit_depth))
        return self._transform_for_display(luma, self._luma_table), get_colour

    def _convert_to_bgr(self, frame: VideoFrame) -> Array:
        pixel_format = "bgra" if self._has_alpha else "bgr24"
        with self._lock:
            converted = self._reformatter.reformat(
                frame, format="bgra64le" if self._needs_scaling else pixel_format, threads=1
            )
        image: Array = converted.to_ndarray()
        if self._needs_scaling:
            image = flatten_alpha(scale_to_uint8(image))
        elif self._has_alpha:
            image = flatten_alpha(image)
        elif converted is frame:  # Callers draw on the image, and the decoder can still use it.
            image = image.copy()
        return self._transform_for_display(image, self._colour_table)

    def _transform_for_display(self, image: Array, tone_table: Array | None) -> Array:
        if tone_table is not None:
            image = cv2.LUT(image, tone_table)
        if self._needs_resize:
            image = cv2.resize(image, self.size, interpolation=cv2.INTER_CUBIC)
        if self._is_transposed:
            image = cv2.transpose(image)
        if self._flip_code is not None:
            image = cv2.flip(image, self._flip_code)
        return np.ascontiguousarray(image)
