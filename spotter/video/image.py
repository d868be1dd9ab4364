"""Still images and multi-page TIFF files, decoded by Pillow."""

import importlib
import io
import itertools
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import Image, ImageFile, ImageOps

from spotter.errors import SourceError, UsageError
from spotter.video.address import Address
from spotter.video.byte_stream import ByteStream
from spotter.video.frame import (
    MAX_PIXEL_ASPECT,
    Frame,
    check_size,
    create_frame,
    get_size_error,
    scale_to_uint8,
)
from spotter.video.frame_queue import FrameQueue
from spotter.video.info import Connection, SourceInfo

if TYPE_CHECKING:
    from spotter.core.geometry import Array

_PAGE_DURATION = 1.0  # Seconds, so that the time of a page is its index.
_DECODE_ERRORS = OSError, SyntaxError, ValueError, EOFError, RuntimeError, TypeError, struct.error
_TIFF_SUBFILE_TYPE, _TIFF_BITS_PER_SAMPLE = 254, 258
_TIFF_THUMBNAIL_OR_MASK = 0b101
_EXIF_ORIENTATION = 274
_PNG_BIT_DEPTH_OFFSET = 24


def open_image(
    stream: ByteStream, image_format: str, address: Address, queue: FrameQueue
) -> Connection | None:
    """Decode the first page of the seekable `stream`. Return None if FFmpeg must decode it.

    `image_format` is the prefix of a Pillow plugin. FFmpeg handles animations, truncated images,
    and the conventions of video tools for pixel aspect ratios and 16-bit PNG.
    """
    data = stream.read_all()
    if image_format == "Png" and data[_PNG_BIT_DEPTH_OFFSET:][:1] == b"\x10":
        return None
    try:
        image = _parse_header(data, image_format)
        check_size(*image.size)
        if image_format == "Tiff":
            frames = _iter_pages(image, data, address.name, queue)
            first_frames = list(itertools.islice(frames, 2))
        elif _needs_ffmpeg(image, image_format):
            return None
        else:
            frames, first_frames = iter(()), [_decode_still(image, data, image_format)]
    except _DECODE_ERRORS:
        return None
    kind = address.kind
    if kind == "file" and len(first_frames) == 1:
        kind = "image"
    info = SourceInfo(address.name, kind, path=stream.path)
    if len(first_frames) == 1:
        return info, iter(first_frames)
    pages = itertools.chain(first_frames, frames)
    return replace(info, rate=1 / _PAGE_DURATION), (
        replace(page, duration=_PAGE_DURATION, after_outage=page.index > 0, is_page=True)
        for page in pages
    )


def convert_pil_image(image: Image.Image) -> Array:
    """Convert a caller's PIL image to an upright uint8 gray, BGR or BGRA array."""
    if message := get_size_error(*image.size):
        raise UsageError(f"image: {message}")
    try:
        return _convert_to_array(image)
    except _DECODE_ERRORS as error:
        raise UsageError(f"image: the PIL image cannot be loaded: {error}") from error


def _parse_header(data: bytes, image_format: str) -> ImageFile.ImageFile:
    """Use one plugin directly: `Image.open` imports several and applies its own size limit."""
    plugin = importlib.import_module(f"PIL.{image_format}ImagePlugin")
    image: ImageFile.ImageFile = getattr(plugin, f"{image_format}ImageFile")(io.BytesIO(data))
    return image


def _needs_ffmpeg(image: Image.Image, image_format: str) -> bool:
    info = image.info
    x_density, y_density = info.get("aspect") or info.get("jfif_density") or info.get("dpi", (1, 1))
    is_animated = image_format != "Jpeg" and getattr(image, "is_animated", False)
    return bool(is_animated or x_density != y_density)


def _decode_still(image: ImageFile.ImageFile, data: bytes, image_format: str) -> Frame:
    if image_format != "Jpeg" or image.mode != "RGB":
        return create_frame(_convert_to_array(image))
    image.draft("L", None)  # Skips the chroma planes.
    luma = _convert_to_array(image)
    return Frame(luma, 0.0, 0.0, lambda: _convert_to_array(_parse_header(data, image_format)))


def _iter_pages(
    image: ImageFile.ImageFile, data: bytes, name: str, queue: FrameQueue
) -> Iterator[Frame]:
    page_count = 0
    try:
        for directory_index in itertools.count():
            try:
                image.seek(directory_index)
            except EOFError:
                return
            tags = image.tag_v2  # type: ignore[attr-defined]
            if directory_index and tags.get(_TIFF_SUBFILE_TYPE, 0) & _TIFF_THUMBNAIL_OR_MASK:
                continue
            check_size(*image.size)
            if image.mode.startswith("RGB") and max(tags.get(_TIFF_BITS_PER_SAMPLE, [8])) == 16:
                pixels = _decode_16_bit_page(data, directory_index)
            else:
                pixels = _convert_to_array(image)
            frame = create_frame(_correct_pixel_aspect(pixels, image), page_count * _PAGE_DURATION)
            yield replace(frame, index=page_count)
            page_count += 1
    except _DECODE_ERRORS:
        if not page_count:
            raise
        queue.ended_early = f"{name} ended early: page {page_count + 1} is corrupt or truncated"


def _decode_16_bit_page(data: bytes, index: int) -> Array:
    """Use OpenCV, because Pillow discards the low byte of 16-bit color samples."""
    buffer = np.frombuffer(data, np.uint8)
    is_decoded, pages = cv2.imdecodemulti(buffer, cv2.IMREAD_UNCHANGED, range=(index, index + 1))
    if not is_decoded:
        raise SourceError(f"page {index + 1} cannot be decoded")
    return scale_to_uint8(pages[0])


def _correct_pixel_aspect(pixels: Array, image: Image.Image) -> Array:
    """Resample to square pixels; a fax has half the vertical resolution."""
    x_density, y_density = map(float, image.info.get("dpi") or image.info.get("resolution", (1, 1)))
    aspect = y_density / x_density if x_density > 0 else 1.0
    if aspect == 1 or not 1 / MAX_PIXEL_ASPECT <= aspect <= MAX_PIXEL_ASPECT:
        return pixels
    size = max(round(pixels.shape[1] * aspect), 1), pixels.shape[0]
    check_size(*size)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _convert_to_array(image: Image.Image) -> Array:
    image.load()
    if image.getexif().get(_EXIF_ORIENTATION, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        return scale_to_uint8(np.asarray(image))
    if image.has_transparency_data:
        return cv2.cvtColor(np.asarray(image.convert("RGBA")), cv2.COLOR_RGBA2BGRA)
    if image.mode in ("1", "L"):
        return np.array(image if image.mode == "L" else image.convert("L"))
    rgb = image if image.mode == "RGB" else image.convert("RGB")
    return cv2.cvtColor(np.asarray(rgb), cv2.COLOR_RGB2BGR)
