"""Sources that FFmpeg demuxes and decodes: files, pipes and network streams."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain, islice

import av

from spotter.errors import SourceError
from spotter.video.address import Address
from spotter.video.byte_stream import ByteStream
from spotter.video.container import (
    MediaInput,
    describe_ffmpeg_error,
    is_seekable_transport_stream,
    iter_containers,
    probe_duration,
)
from spotter.video.decoder import Decoder
from spotter.video.frame import Frame
from spotter.video.frame_queue import FrameQueue
from spotter.video.info import Connection, SourceConfig, SourceInfo
from spotter.video.packets import PacketReader


@contextmanager
def open_media(
    media_input: MediaInput,
    address: Address,
    config: SourceConfig,
    queue: FrameQueue,
    *,
    is_live: bool,
) -> Iterator[Connection]:
    """Open `media_input`, which is live if `is_live` is set or it has no detectable end."""
    with ExitStack() as stack:
        with _convert_errors(media_input):
            info, frames = _connect(media_input, address, config, queue, is_live, stack)

        def iter_frames() -> Iterator[Frame]:
            with _convert_errors(media_input):
                yield from frames

        yield info, iter_frames()


@contextmanager
def _convert_errors(media_input: MediaInput) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        failure = None if isinstance(media_input, str) else media_input.failure
        raise SourceError(failure or describe_ffmpeg_error(error)) from None


def _connect(
    media_input: MediaInput,
    address: Address,
    config: SourceConfig,
    queue: FrameQueue,
    is_live: bool,
    stack: ExitStack,
) -> Connection:
    def open_reader() -> PacketReader:
        stack.close()
        return PacketReader(iter_containers(media_input, config.timeout, stack), media_input, queue)

    stream = media_input if isinstance(media_input, ByteStream) else None
    duration = probe_duration(media_input) if is_seekable_transport_stream(media_input) else None
    reader = open_reader()
    if address.kind == "stream" and not is_live and not reader.container.duration:
        is_live = not stream or (stream.size is None and not reader.probe_download())
    reader.is_live = is_live
    decoder = Decoder(reader, queue, config.thread_count)
    frames, path = iter(decoder), stream.path if stream else None
    has_audio = bool(reader.container.streams.audio)
    first_frames = list(islice(frames, 2 if path else 1))
    frames, origin = chain(first_frames, frames), decoder.origin or 0.0
    duration = duration or _get_duration(reader, origin)
    info = SourceInfo(
        address.name, address.kind, is_live, path, duration, reader.rate, has_audio, origin
    )
    if is_live:
        iter_live_frames = _iter_paced_frames if reader.is_playlist else _iter_connection_frames
        return info, iter_live_frames(frames, reader, queue)
    is_single_frame = path and len(first_frames) == 1
    if is_single_frame and (reader.is_image or not (has_audio or reader.get_truncation_error())):
        info = replace(info, kind="image", duration=None, rate=None)
    elif config.start and reader.has_timestamps and (not stream or stream.seekable()):
        # The origin is known now. Reopen, so that no decoder state precedes the seek.
        reader = open_reader()
        if not reader.seek(origin + config.start, origin):
            reader = open_reader()
        reader.skip_to_keyframe(origin + config.start)
        frames = iter(Decoder(reader, queue, config.thread_count, origin))
    return info, _iter_finite_frames(frames, reader, address.name, queue)


def _get_duration(reader: PacketReader, origin: float) -> float | None:
    if reader.stream.duration:
        return reader.stream.duration * reader.time_base
    duration = (reader.container.duration or 0) / av.time_base
    # Matroska stores the end time, not the duration.
    return (duration - origin if duration > origin else duration) or None


def _iter_finite_frames(
    frames: Iterator[Frame], reader: PacketReader, name: str, queue: FrameQueue
) -> Iterator[Frame]:
    end = 0.0
    for frame in frames:
        end = frame.time + frame.duration
        yield frame
    if not queue.is_stopped and (message := reader.get_truncation_error()):
        queue.ended_early = f"{name} ended early, at {end:.1f} s: {message}"


def _iter_paced_frames(
    frames: Iterator[Frame], reader: PacketReader, queue: FrameQueue
) -> Iterator[Frame]:
    """Yield frames in real time; otherwise most of each segment would be dropped as stale."""
    start_clock = time.monotonic()
    for frame in frames:
        queue.sleep(start_clock + frame.time - time.monotonic())
        yield frame
    if reader.failure:
        raise SourceError(reader.failure)


def _iter_connection_frames(
    frames: Iterator[Frame], reader: PacketReader, queue: FrameQueue
) -> Iterator[Frame]:
    """Yield live frames, timed by arrival if they have no timestamps. The end is an error."""
    start_clock = time.monotonic()
    for frame in frames:
        arrival_time = time.monotonic() - start_clock if frame.index else 0.0
        yield frame if reader.has_timestamps else replace(frame, time=arrival_time)
    raise SourceError(reader.failure or "the connection closed")
