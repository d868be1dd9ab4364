"""Demuxing of video packets, with error recovery, seeking and detection of truncation."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import chain, pairwise

import av
from av.container import InputContainer
from av.format import Flags
from av.video.stream import VideoStream

from spotter.errors import SourceError
from spotter.video.byte_stream import ByteStream
from spotter.video.container import (
    MediaInput,
    describe_ffmpeg_error,
    is_seekable_transport_stream,
    select_video_stream,
)
from spotter.video.frame_queue import FrameQueue
from spotter.video.timestamps import repair_timestamps
from spotter.video.transport_stream import PACKET_SIZES, ends_inside_payload

type VideoPacket = av.Packet[VideoStream]

DEFAULT_RATE = 25.0  # Frames per second of a source that declares no rate.
LIVE_TOLERANCE = 1.0  # Seconds that a live timestamp can be late without delaying its frame.
_MAX_TIMESTAMP_GAP = 10.0  # Seconds; in broadcast formats, a longer gap is a splice.
_MAX_READ_ERRORS = 100  # Consecutive errors after which the rest of the file is abandoned.
_MAX_REORDER_DELAY = 1.0  # Seconds by which decoding order can lead display order.
_DURATION_TOLERANCE = 0.1  # Seconds that an intact file can end before its declared duration.
_PROBE_INTERVAL = 0.5  # Seconds over which the transfer speed is measured.
_MAX_LIVE_SPEED = 1.5  # Seconds of video per second of transfer.
_MAX_LIVE_BURST = 20.0  # Seconds of buffered video that a live server can send on connection.
_MAX_PROBE_SIZE = 1 << 26  # Bytes.
_JPEG_START, _JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"


class PacketReader:
    """Iterates once over the video packets of consecutive containers with one time base."""

    def __init__(
        self, containers: Iterator[InputContainer], media_input: MediaInput, queue: FrameQueue
    ) -> None:
        is_last_partial = is_seekable_transport_stream(media_input) and ends_inside_payload(
            media_input
        )
        self.container = container = next(containers)
        self.stream = select_video_stream(container)
        self.rate = _get_frame_rate(self.stream)
        self.time_base = float(self.stream.time_base or 0)  # Seconds.
        self.has_timestamps = not container.format.flags & Flags.no_timestamps.value
        self.is_image = container.format.name.endswith(("image2", "_pipe"))
        self.is_playlist = container.format.name == "hls"
        self.is_live = False
        self.failure: str | None = None  # The error that ended demuxing.
        self.reset_times: deque[float] = deque()  # Container times of a live clock's resets.
        self._containers, self._input, self._queue = containers, media_input, queue
        self._allows_splices = bool(container.format.flags & Flags.ts_discont.value)
        self._is_avi = container.format.name == "avi"  # AVI stores only decoding timestamps.
        self._end_time = 0.0  # Container time that the packets of any stream have reached.
        self._is_truncated = False  # The latest packet was incomplete.
        self._skipped_count = 0  # Frames before the first yielded packet.
        self._display_times: list[float] | None = None  # Collected until the first frame.
        self._packets = self._demux_containers()
        if is_last_partial:  # Not every decoder flags a frame whose data ends early.
            self._packets = (packet for packet, _ in pairwise(self._packets))
        self._is_repaired = False

    def __iter__(self) -> Iterator[VideoPacket]:
        for packet in self._get_packets():
            if self._display_times is not None and packet.pts is not None and not packet.is_discard:
                self._display_times.append(packet.pts * self.time_base)
            yield packet

    def get_duration(self, ticks: int | None) -> float:
        """Convert the declared duration of a packet or frame to seconds."""
        return ticks * self.time_base if ticks and ticks > 0 else 1 / (self.rate or DEFAULT_RATE)

    def get_frame_time(self, frame: av.VideoFrame) -> float | None:
        """Return the container time of a decoded frame in seconds, if it has a timestamp."""
        if not self._is_avi:
            ticks = frame.best_effort_timestamp
            return None if ticks is None else ticks * self.time_base
        delay = self.stream.video_delay * self.get_duration(None)
        return None if frame.dts is None else frame.dts * self.time_base - delay

    def probe_download(self) -> bool:
        """Read ahead, and return whether an HTTP response of unknown length is a finite file.

        A file ends, or keeps arriving faster than it plays. A live stream slows to real time.
        """
        buffered: deque[VideoPacket] = deque()
        remaining = self._packets
        self._packets = chain((buffered.popleft() for _ in iter(buffered.__len__, 0)), remaining)
        duration = interval_duration = size = 0.0
        interval_start = time.monotonic()
        for packet in remaining:
            buffered.append(packet)
            duration += self.get_duration(packet.duration)
            size += packet.size
            if (elapsed := time.monotonic() - interval_start) > _PROBE_INTERVAL:
                if duration - interval_duration < _MAX_LIVE_SPEED * elapsed:
                    return False
                interval_start, interval_duration = interval_start + elapsed, duration
            if duration > _MAX_LIVE_BURST or size > _MAX_PROBE_SIZE:
                return True
        return self.failure is None

    def seek(self, target: float, origin: float) -> bool:
        """Seek to a keyframe before the container time `target`. After False, reopen the input."""
        if self._allows_splices or target - _MAX_REORDER_DELAY <= origin:
            return True  # In a spliced stream, a timestamp does not determine a file position.
        try:
            ticks = int((target - _MAX_REORDER_DELAY) / self.time_base)
            self.container.seek(ticks, stream=self.stream)
        except av.FFmpegError, OverflowError:
            return False
        packet = next(self._packets, None)
        if packet is None or not packet.is_keyframe or packet.pts is None:
            return False
        if (keyframe_time := packet.pts * self.time_base) > target:
            return False
        entries = self.stream.index_entries
        if 0 < self.stream.frames <= len(entries) and packet.pos is not None:
            self._skipped_count = sum(
                entry.pos + entry.size <= packet.pos and not entry.is_discard for entry in entries
            )
        else:
            self._skipped_count = round((keyframe_time - origin) * (self.rate or DEFAULT_RATE))
        self._packets = chain([packet], self._packets)
        return True

    def skip_to_keyframe(self, target: float) -> None:
        """Discard the packets before the last keyframe at or before the container time `target`."""
        group: list[VideoPacket] = []
        target -= _MAX_REORDER_DELAY if self._is_avi else 0.0
        for packet in self._get_packets():
            is_after_target = packet.pts is None or packet.pts * self.time_base > target
            if packet.is_keyframe and not is_after_target:
                self._skipped_count += sum(not skipped.is_discard for skipped in group)
                group.clear()
            group.append(packet)
            if is_after_target:
                break
        self._packets = chain(group, self._packets)
        self._display_times = []

    def count_frames_before(self, first_time: float) -> int:
        """Return the index in the source of the first decoded frame, shown at `first_time`."""
        times, self._display_times = self._display_times or [], None
        return self._skipped_count + sum(other < first_time - self.time_base / 2 for other in times)

    def get_truncation_error(self) -> str | None:
        """After the last packet, return a message if the source is incomplete."""
        container, entries = self.container, self.stream.index_entries
        size, declared_end, is_truncated = container.size or 0, 0.0, self._is_truncated
        if self._is_avi:  # FFmpeg scales the duration to the bytes that remain.
            declared_end = self.stream.frames * self.time_base
        elif "mp4" in container.format.name and len(entries) and size > 0:
            is_truncated |= entries[-1].pos + entries[-1].size > size
        elif container.format.name == "mpegts" and isinstance(self._input, ByteStream):
            size = self._input.size or self._input.tell()
            is_truncated |= all(size % packet_size for packet_size in PACKET_SIZES)
        elif container.duration and container.duration_estimation_method == "stream":
            declared_end = (container.duration + min(container.start_time or 0, 0)) / av.time_base
        if declared_end - self._end_time > max(_DURATION_TOLERANCE, 2 * self.get_duration(None)):
            return self.failure or f"its header declares {declared_end:.1f} s"
        return self.failure or ("the file is truncated" if is_truncated else None)

    def _get_packets(self) -> Iterator[VideoPacket]:
        """Add timestamp repair on first use, when `is_live` has its final value."""
        if self._allows_splices and not self._is_repaired:
            self._packets, self._is_repaired = self._repair_splices(self._packets), True
        return self._packets

    def _demux_containers(self) -> Iterator[VideoPacket]:
        yield from self._demux_container(self.container, self.stream)
        try:
            for container in self._containers:
                yield from self._demux_container(container, select_video_stream(container))
        except av.FFmpegError as error:
            self.failure = describe_ffmpeg_error(error)
        except SourceError as error:
            self.failure = f"the next concatenated recording cannot be read: {error}"
        if not isinstance(self._input, str):
            self.failure = self._input.failure or self.failure

    def _demux_container(
        self, container: InputContainer, stream: VideoStream
    ) -> Iterator[VideoPacket]:
        video_index, error_count = stream.index, 0
        time_bases = [float(other.time_base or 0) for other in container.streams]
        while error_count < _MAX_READ_ERRORS:
            try:
                # Includes other streams, because the declared duration can be that of the audio.
                for packet in container.demux():
                    if self._queue.is_stopped:
                        return
                    stream_index = packet.stream_index
                    if not packet.size or stream_index >= len(time_bases):
                        continue
                    error_count, self._is_truncated = 0, packet.is_corrupt
                    if self._is_avi or packet.pts is None:
                        packet.pts = packet.dts
                    if packet.pts is not None:
                        end = (packet.pts + (packet.duration or 0)) * time_bases[stream_index]
                        self._end_time = max(self._end_time, end)
                    if stream_index != video_index:
                        continue
                    if self.is_image and not self.is_live:
                        self._is_truncated |= _is_truncated_jpeg(bytes(packet))
                    # Decoders conceal gaps in a broadcast. In other formats the flag marks a
                    # partial packet, whose decoding error would discard the buffered frames too.
                    if packet.is_corrupt and not self._allows_splices:
                        self._queue.damaged_count += 1
                    else:
                        yield packet  # type: ignore[misc]
                return
            except av.InvalidDataError:
                self._queue.damaged_count += not error_count
                error_count, self._is_truncated = error_count + 1, True
            except av.FFmpegError as error:
                self.failure = describe_ffmpeg_error(error)
                return

    def _repair_splices(self, packets: Iterator[VideoPacket]) -> Iterator[VideoPacket]:
        """Shift the timestamps of `packets` so that they continue across splices."""
        for packet, seconds in repair_timestamps(
            packets,
            lambda packet: None if packet.dts is None else packet.dts * self.time_base,
            lambda packet: self.get_duration(packet.duration),
            tolerance=LIVE_TOLERANCE if self.is_live else 0.0,
            max_gap=_MAX_TIMESTAMP_GAP,
            on_reset=self.record_reset,
        ):
            if packet.dts is not None and (shift := round(seconds / self.time_base) - packet.dts):
                packet.dts += shift
                packet.pts = None if packet.pts is None else packet.pts + shift
            yield packet

    def record_reset(self, container_time: float, jump: float) -> None:
        """Record a clock jump of `jump` seconds, which hides an outage in a live connection."""
        if self.is_live and not self.is_playlist and abs(jump) > LIVE_TOLERANCE:
            self.reset_times.append(container_time)


def _get_frame_rate(stream: VideoStream) -> float | None:
    """Return the mean frame rate, unless it is only the inverse time base, as in raw DV."""
    rate = stream.average_rate
    if not rate or (stream.guessed_rate and rate * stream.time_base == 1):
        rate = stream.guessed_rate
    return float(rate or 0) or None


def _is_truncated_jpeg(data: bytes) -> bool:
    """Count markers, because FFmpeg reports no error. An embedded thumbnail has both markers."""
    return data.startswith(_JPEG_START) and data.count(_JPEG_START) > data.count(_JPEG_END)
