"""Selection of the transport and the decoder for a source. Each is imported on first use."""

import os
import re
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from spotter.errors import SourceError
from spotter.video.address import Address
from spotter.video.byte_stream import ByteStream, FileStream, PipeStream
from spotter.video.camera import open_camera
from spotter.video.frame_queue import FrameQueue
from spotter.video.info import Connection, SourceConfig, SourceInfo

if TYPE_CHECKING:
    from spotter.video.container import MediaInput
    from spotter.video.http import HttpStream

_IMAGE_SIGNATURE = re.compile(  # Group names are the prefixes of Pillow plugins.
    rb"(?P<Jpeg>\xff\xd8\xff)|(?P<Png>\x89PNG)|(?P<Tiff>II[*+]\0|MM\0[*+])|(?P<Avif>....ftypavif)",
    re.DOTALL,
)
_SIGNATURE_SIZE = 12  # Bytes.
_SEQUENCE_FORMATS = "Jpeg", "Png"  # Concatenated images in these formats are a video.
_STILL_SUFFIXES = ".jpg", ".jpeg", ".jpe", ".jfif", ".png"
_MP4_BOX_HEADER = struct.Struct(">I4s")  # Size and type.
_MP4_LEADING_BOXES = b"ftyp", b"free", b"skip", b"wide", b"uuid"
_MAX_MP4_LOOKAHEAD = 1 << 20  # Bytes.


class Connector:
    """Opens one source, repeatedly if it is live."""

    def __init__(self, address: Address, config: SourceConfig, queue: FrameQueue) -> None:
        self._address, self._config, self._queue = address, config, queue
        self._previous_response: HttpStream | None = None

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        address = self._address
        with ExitStack() as stack:
            if address.kind == "camera":
                yield stack.enter_context(open_camera(address, self._config, self._queue))
            elif address.kind != "stream":
                stream = self._open_local_stream(stack)
                is_still = bool(stream.path and stream.path.suffix.lower() in _STILL_SUFFIXES)
                yield self._open_bytes(stream, is_still, stack)
            elif address.target.startswith("http"):
                yield self._open_http(stack)
            else:
                yield self._open_media(address.target, stack)

    def _open_local_stream(self, stack: ExitStack) -> ByteStream:
        if self._address.kind == "stdin":
            if sys.stdin is None:
                raise SourceError("is closed")
            descriptor = sys.stdin.fileno()
        else:
            path = Path(self._address.target)
            if path.is_dir():
                raise SourceError("is a directory; use `spotter batch` for directories")
            file = stack.enter_context(path.open("rb", buffering=0))
            if path.is_file():
                return FileStream(file, path)
            descriptor = file.fileno()
        if os.isatty(descriptor):
            raise SourceError("is a terminal; expected a piped video")
        return PipeStream(descriptor, self._queue)

    def _open_http(self, stack: ExitStack) -> Connection:
        from spotter.video.http import HttpClient, HttpStream

        client, previous = HttpClient(self._config.timeout), self._previous_response
        stream = stack.enter_context(closing(HttpStream(client, self._address.target, self._queue)))
        if b"#EXTM3U" in stream.peek(_SIGNATURE_SIZE):
            from spotter.video.hls import Playlist

            playlist = stack.enter_context(closing(Playlist(stream, client, self._queue)))
            return self._open_media(playlist, stack)
        if previous and stream.repeats(previous):  # The source was a slow download, and has ended.
            return SourceInfo(self._address.name, "stream"), iter(())
        self._previous_response = stream
        if previous or stream.content_type.startswith("multipart/"):
            return self._open_media(stream, stack, is_live=True)
        is_still = stream.size is not None and stream.content_type.startswith("image/")
        return self._open_bytes(stream, is_still, stack)

    def _open_bytes(self, stream: ByteStream, is_still: bool, stack: ExitStack) -> Connection:
        """Open an image or a container. `is_still` excludes a sequence of JPEG or PNG images."""
        if not (header := stream.peek(_SIGNATURE_SIZE)):
            raise SourceError(stream.failure or "is empty")
        signature = _IMAGE_SIGNATURE.match(header)
        image_format = signature.lastgroup if signature else None
        if image_format in _SEQUENCE_FORMATS and not is_still:
            image_format = None
        if not stream.seekable() and (image_format or _is_mp4_with_trailing_index(stream)):
            stream = _copy_to_temporary_file(stream, stack)
        if image_format:
            from spotter.video.image import open_image

            if connection := open_image(stream, image_format, self._address, self._queue):
                return connection
            stream.seek(0)
        return self._open_media(stream, stack)

    def _open_media(
        self, media_input: MediaInput, stack: ExitStack, *, is_live: bool = False
    ) -> Connection:
        from spotter.video.media import open_media

        return stack.enter_context(
            open_media(media_input, self._address, self._config, self._queue, is_live=is_live)
        )


def _is_mp4_with_trailing_index(stream: ByteStream) -> bool:
    offset = 0
    while offset < _MAX_MP4_LOOKAHEAD:
        header = stream.peek(offset + _MP4_BOX_HEADER.size)[offset:]
        if len(header) < _MP4_BOX_HEADER.size:
            break
        box_size, box_type = _MP4_BOX_HEADER.unpack(header)
        if box_type not in _MP4_LEADING_BOXES or box_size < _MP4_BOX_HEADER.size:
            return bool(box_type == b"mdat")
        offset += box_size
    return False


def _copy_to_temporary_file(stream: ByteStream, stack: ExitStack) -> FileStream:
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.writelines(stream.iter_chunks())
    if stream.failure:
        raise SourceError(stream.failure)
    return FileStream(file)
