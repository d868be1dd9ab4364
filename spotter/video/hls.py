"""HLS over HTTP: variant selection, and the downloads that FFmpeg's demuxer requests."""

import io
import re
import tempfile
from pathlib import Path
from urllib.parse import urljoin

import av
from av.container import InputContainer

from spotter.errors import SourceError
from spotter.video.frame_queue import FrameQueue
from spotter.video.http import HttpClient, HttpStream

_MAX_PLAYLIST_SIZE = 1 << 24  # Bytes; a day of one-second segments needs about half.
_VARIANT = re.compile(r"^#EXT-X-STREAM-INF:(.*)\n(?:\s*#.*\n)*\s*(\S.*)", re.MULTILINE)
_ENCRYPTION_PREFIX = "crypto+"


def select_variant(playlist: str) -> str | None:
    """Return the URI of the variant with most pixels, then most bandwidth, in a master playlist."""

    def get_quality(variant: re.Match[str]) -> tuple[int, int]:
        size = re.search(r"RESOLUTION=(\d+)x(\d+)", variant[1])
        bandwidth = re.search(r"(?<!-)BANDWIDTH=(\d+)", variant[1])
        return int(size[1]) * int(size[2]) if size else 0, int(bandwidth[1]) if bandwidth else 0

    best = max(_VARIANT.finditer(playlist), key=get_quality, default=None)
    return best[2].strip() if best else None


class Playlist:
    """The media playlist in `stream`, or the best variant if `stream` is a master playlist."""

    def __init__(self, stream: HttpStream, client: HttpClient, queue: FrameQueue) -> None:
        self._client, self._queue = client, queue
        self._download: HttpStream | None = None
        self._is_open = False
        content = stream.peek(_MAX_PLAYLIST_SIZE)
        if uri := select_variant(content.decode(errors="replace")):
            stream = HttpStream(client, urljoin(stream.url, uri), queue)
            content = stream.peek(_MAX_PLAYLIST_SIZE)
            stream.close()
        self._url, self._initial_content = stream.url, content
        self.failure = stream.failure  # The error of the latest download.

    def open_container(self, timeout: float) -> InputContainer:
        options = {"http_persistent": "0", "http_multiple": "0", "protocol_whitelist": "none"}
        self._is_open = False
        try:
            return av.open(self._url, "r", "hls", options, timeout=timeout, io_open=self._open_url)
        except av.FFmpegError:
            if self.failure:
                raise SourceError(self.failure) from None
            raise

    def close(self) -> None:
        if self._download:
            self._download.close()
            if self._download.failure:
                self._report_failure(self._download.failure)
            self._download = None

    def _open_url(self, url: str, flags: int, options: dict[str, str]) -> object:
        """Return a file object for FFmpeg. A failed download is an empty file, which is skipped."""
        if not self._is_open:
            self._is_open = True
            return io.BytesIO(self._initial_content)
        self.close()
        self.failure = None
        if self._queue.is_stopped:
            return io.BytesIO()
        offset = int(options.get("offset", 0))
        try:
            stream = HttpStream(
                self._client, url.removeprefix(_ENCRYPTION_PREFIX), self._queue, offset
            )
        except SourceError as error:
            self._report_failure(str(error))
            return io.BytesIO()
        self._download = stream
        if "end_offset" in options:
            stream.size = int(options["end_offset"])
        if url.startswith(_ENCRYPTION_PREFIX):
            return io.BytesIO(_decrypt_segment(stream, options["key"], options["iv"]))
        return _SequentialReader(stream)

    def _report_failure(self, message: str) -> None:
        self.failure = message
        self._queue.damaged_count += 1
        self._queue.notices.append(f"an HLS download failed, and its video is missing: {message}")


class _SequentialReader:
    """Hides `seek`, because FFmpeg counts positions from the start of a segment's byte range."""

    def __init__(self, stream: HttpStream) -> None:
        self.read = stream.read


def _decrypt_segment(stream: HttpStream, key: str, iv: str) -> bytes:
    """Decrypt an AES-128 segment with FFmpeg. `key` and `iv` are hexadecimal."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "segment")
        path.write_bytes(stream.read_all())
        with av.open(f"crypto:{path}", "r", "data", {"key": key, "iv": iv}) as container:
            return b"".join(map(bytes, container.demux()))
