"""Decoding of packets to timed, upright frames."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import av
from av import VideoFrame
from av.video.stream import VideoStream

from spotter.errors import SourceError
from spotter.video.container import UNDECODABLE_MESSAGE
from spotter.video.conversion import FrameConverter
from spotter.video.frame import MAX_PIXELS, SIZE_LIMIT, TIME_DIGITS, Frame, check_size
from spotter.video.frame_queue import FrameQueue
from spotter.video.interlace import deinterlace_frames
from spotter.video.packets import LIVE_TOLERANCE, PacketReader, VideoPacket
from spotter.video.timestamps import repair_timestamps

_MAX_THREADS = 4  # Each thread buffers up to two frames, and four outpace the engine.
_MAX_SMALL_FRAME_PIXELS = 1280 * 720


class Decoder:
    """Iterates once over the frames of `reader`. `origin` is the container time of time 0."""

    def __init__(
        self,
        reader: PacketReader,
        queue: FrameQueue,
        thread_count: int,
        origin: float | None = None,
    ) -> None:
        self.origin = origin
        self._reader, self._queue, self._thread_count = reader, queue, thread_count
        self._pixel_aspect = 1.0

    def __iter__(self) -> Iterator[Frame]:
        reader = self._reader
        timed_frames = repair_timestamps(
            self._decode_streams(),
            reader.get_frame_time,
            lambda frame: reader.get_duration(frame.duration),
            tolerance=LIVE_TOLERANCE if reader.is_live else 0.0,
            on_reset=reader.record_reset,
        )
        index, previous_layout = None, None
        for frame, time in deinterlace_frames(timed_frames):
            if self.origin is None:
                self.origin = time
            index = reader.count_frames_before(time) if index is None else index + 1
            layout = frame.width, frame.height, frame.format.name, self._pixel_aspect
            if layout != previous_layout:
                previous_layout = layout
                converter = FrameConverter(frame, self._pixel_aspect, is_image=reader.is_image)
                check_size(*converter.size)
            after_outage = False
            while reader.reset_times and reader.reset_times[0] <= time + reader.time_base / 2:
                after_outage = True
                reader.reset_times.popleft()
            luma, get_colour = converter.convert_frame(frame)
            yield Frame(
                luma,
                round(time - self.origin, TIME_DIGITS),
                reader.get_duration(frame.duration),
                get_colour,
                damaged=self._queue.damaged_count,
                index=index,
                after_outage=after_outage,
            )
        if index is None and not self._queue.is_stopped:
            # FFmpeg rejects extreme sizes itself, and then reports a width of 0.
            hint = "" if reader.stream.codec_context.width else f", or exceed {SIZE_LIMIT}"
            raise SourceError(reader.failure or UNDECODABLE_MESSAGE + hint)

    def _decode_streams(self) -> Iterator[VideoFrame]:
        for stream, packets in groupby(self._reader, lambda packet: packet.stream):
            assert stream is not None
            codec = stream.codec_context
            self._configure_codec(stream)
            container_aspect, initial_aspect = stream.sample_aspect_ratio, None
            for frame in self._decode_packets(codec, packets):
                # The container's ratio takes precedence until the bitstream changes its own.
                aspect = codec.sample_aspect_ratio
                initial_aspect = aspect if initial_aspect is None else initial_aspect
                is_changed = aspect and aspect != initial_aspect
                self._pixel_aspect = float(
                    aspect if is_changed else container_aspect or aspect or 1
                )
                yield frame

    def _configure_codec(self, stream: VideoStream) -> None:
        codec = stream.codec_context
        codec.options = {"max_pixels": str(MAX_PIXELS)}
        # Small frames decode faster than the engine reads them, so more threads only add overhead.
        is_small = codec.width * codec.height <= _MAX_SMALL_FRAME_PIXELS
        thread_count = max(self._thread_count // 2, 1) if is_small else self._thread_count
        codec.thread_count = min(thread_count, _MAX_THREADS)
        # Frame threading is faster, but delays each frame by one frame per thread.
        codec.thread_type = "SLICE" if self._reader.is_live else "AUTO"

    def _decode_packets(
        self, codec: av.VideoCodecContext, packets: Iterable[VideoPacket]
    ) -> Iterator[VideoFrame]:
        """Decode `packets`, omitting the frame of a truncated last packet.

        The missing part of that frame contains whatever its recycled buffer held.
        """
        pending: list[VideoFrame] = []
        last_pts, packet_count = None, 0
        for packet in packets:
            yield from pending
            last_pts, packet_count = packet.pts, packet_count + 1
            pending = self._decode_packet(codec, packet)
            if not any(frame.is_corrupt for frame in pending):
                yield from pending
                pending = []
        for frame in pending + self._decode_packet(codec, None):
            if not (frame.is_corrupt and frame.pts == last_pts and packet_count > 1):
                yield frame

    def _decode_packet(
        self, codec: av.VideoCodecContext, packet: VideoPacket | None
    ) -> list[VideoFrame]:
        """Decode one packet, or flush the decoder if `packet` is None."""
        try:
            frames = codec.decode(packet)
        except av.FFmpegError:
            self._queue.damaged_count += 1
            return []
        for frame in frames:
            self._queue.damaged_count += frame.is_corrupt
        return frames
