"""Opening of containers, restricted to their own input, and selection of the video stream."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, TypeGuard

import av
from av.container import InputContainer
from av.stream import Discard, Disposition
from av.video.stream import VideoStream

from spotter.errors import SourceError
from spotter.video.address import SCHEMES
from spotter.video.byte_stream import ByteStream
from spotter.video.frame import check_size
from spotter.video.transport_stream import TransportStreamPart, is_transport_stream

if TYPE_CHECKING:
    from spotter.video.hls import Playlist

type MediaInput = ByteStream | Playlist | str  # A string is a URL that FFmpeg opens itself.

UNDECODABLE_MESSAGE = "not a video or image that can be decoded; it may be corrupt or truncated"
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg renders text files as video.
_AUXILIARY_DISPOSITIONS = Disposition.attached_pic | Disposition.timed_thumbnails
_HEADER_SIZE = 1024  # Bytes that identify a transport stream.
_NETWORK_OPTIONS = {
    "protocol_whitelist": ",".join([*SCHEMES, "tls", "crypto", "httpproxy"]),
    "rtsp_flags": "prefer_tcp",  # UDP loses packets under CPU load.
    "merge_pmt_versions": "1",  # A restarted sender can use other PIDs.
}
_FAST_PROBE = {"skip_loop_filter": "all"}  # For the frames that probing decodes and discards.
_NO_PROTOCOLS = {"protocol_whitelist": "none"}


def iter_containers(
    media_input: MediaInput, timeout: float, stack: ExitStack
) -> Iterator[InputContainer]:
    """Open `media_input` from its start. Only a transport stream can have several containers."""
    if isinstance(media_input, str):
        yield stack.enter_context(_open_url(media_input, timeout))
    elif not isinstance(media_input, ByteStream):
        yield stack.enter_context(media_input.open_container(timeout))
    elif is_transport_stream(_rewind_stream(media_input).peek(_HEADER_SIZE)):
        part: TransportStreamPart | None = TransportStreamPart(media_input)
        while part:  # These containers own no file, and are released with their last packet.
            yield av.open(part, "r", "mpegts", _NO_PROTOCOLS | _FAST_PROBE)
            part = part.next_part
    else:
        yield stack.enter_context(_open_stream(media_input))


def is_seekable_transport_stream(media_input: MediaInput) -> TypeGuard[ByteStream]:
    return (
        isinstance(media_input, ByteStream)
        and media_input.seekable()
        and is_transport_stream(_rewind_stream(media_input).peek(_HEADER_SIZE))
    )


def probe_duration(stream: ByteStream) -> float | None:
    """Return the duration of a seekable transport stream, which is estimated from its end."""
    with _open_stream(_rewind_stream(stream), codec_whitelist="none") as container:
        for video in container.streams.video:
            if video.duration:
                return float(video.duration * video.time_base)
    return None


def select_video_stream(container: InputContainer) -> VideoStream:
    """Return the stream that a player would show. Raises SourceError if there is none."""
    if container.format.name in _TEXT_FORMATS:
        raise SourceError(UNDECODABLE_MESSAGE)
    videos = [
        video
        for video in container.streams.video
        if not video.disposition & _AUXILIARY_DISPOSITIONS
    ]
    if not videos:
        raise SourceError(
            "contains only audio, no video" if container.streams.audio else "contains no video"
        )
    if videos[0].disposition & Disposition.dependent:
        raise SourceError("tiled HEIC images are not supported; convert it to JPEG or PNG")
    if container.format.name == "hls":
        stream = max(videos, key=_count_pixels)
    else:
        best = container.streams.best("video")
        stream = next((video for video in videos if video is best), videos[0])
    if container.format.name == "hls" or "mp4" in container.format.name:
        # In other formats, the other streams are needed to detect truncation.
        for other in container.streams:
            other.discard = Discard.default if other is stream else Discard.all
    if stream.codec_context is None:
        raise SourceError("no decoder is available for its video codec")
    check_size(stream.codec_context.width, stream.codec_context.height)
    return stream


def describe_ffmpeg_error(error: av.FFmpegError) -> str:
    """Describe `error` without its own text, which quotes the URL."""
    if isinstance(error, av.ExitError | TimeoutError):
        return "timed out waiting for data"
    if isinstance(error, av.InvalidDataError | av.EOFError | av.ArgumentError):
        return UNDECODABLE_MESSAGE
    reason = error.strerror or type(error).__name__
    return reason[0].lower() + reason[1:]


def _count_pixels(video: VideoStream) -> int:
    return video.codec_context.width * video.codec_context.height if video.codec_context else 0


def _rewind_stream(stream: ByteStream) -> ByteStream:
    if stream.seekable():
        stream.seek(0)
    return stream


def _open_stream(stream: ByteStream, **options: str) -> InputContainer:
    if stream.seekable() and stream.peek(_HEADER_SIZE)[4:8] == b"ftyp":
        # An MP4 index has the size and the timing, so probing need not decode frames.
        options["codec_whitelist"] = "none"
    if stream.path:
        return av.open(stream.path, "r", options={"protocol_whitelist": "file", **options})
    return av.open(stream, "r", options=_NO_PROTOCOLS | options)


def _open_url(url: str, timeout: float) -> InputContainer:
    import ssl

    options = dict(_NETWORK_OPTIONS)
    # The wheel's TLS library looks for certificates at a path that few systems have.
    if ca_file := ssl.get_default_verify_paths().cafile:
        options["ca_file"] = ca_file
    return av.open(url, "r", options=options, timeout=timeout)
