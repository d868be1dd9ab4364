"""Encoding of BGR images into a video file, with the source's timestamps and audio."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from fractions import Fraction
from pathlib import Path

import cv2

from spotter.core.geometry import Array
from spotter.output.audio import AudioTrack, find_decodable_tracks
from spotter.output.destination import AtomicFile, create_write_error
from spotter.video import SourceInfo

# isort: split
# After OpenCV, or `cv2.imshow` would hang.
import av
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

# No B-frames: with them, an .mp4 with a variable frame rate gets the wrong duration.
_H264 = "libx264", {"preset": "superfast", "crf": "21", "bf": "0"}
_VP9 = "libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "crf": "30", "b": "0", "row-mt": "1"}
# The container, the video codec with its options, and the audio codec.
_CODECS = {
    ".mp4": ("mp4", *_H264, "aac"),
    ".mkv": ("matroska", *_H264, "libopus"),
    ".webm": ("webm", *_VP9, "libopus"),
}
VIDEO_SUFFIXES = tuple(_CODECS)
# For a source that cannot be read again: the file stays playable if the process is killed.
_KILL_SAFE_OPTIONS = {
    "mp4": {
        "movflags": "hybrid_fragmented+delay_moov",
        "frag_duration": "2000000",
        "flush_packets": "1",
    },
    "matroska": {"cluster_time_limit": "2000", "flush_packets": "1"},
    "webm": {"cluster_time_limit": "2000", "flush_packets": "1"},
}
_TICKS_PER_SECOND = 90_000  # Represents every common frame rate exactly.
_DEFAULT_FRAME_RATE = 25  # For a source that declares none.
_BT709 = 1  # FFmpeg's enumeration value for the BT.709 color space.
_MAX_QUEUED_FRAMES = 4  # Each holds its decoded image.


class VideoEncoder:
    """Encodes on its own thread. The first image sets the size and the output's time 0."""

    def __init__(self, destination: AtomicFile, info: SourceInfo) -> None:
        self._name, self._info = destination.name, info
        # Opened by path: with a Python file object, PyAV prints a traceback on a full disk.
        self._path = str(Path(destination.file.name).absolute())
        self._rate = Fraction(info.rate or _DEFAULT_FRAME_RATE).limit_denominator(1001)
        self._executor = ThreadPoolExecutor(1, "spotter-encoder")
        self._futures: deque[Future[None]] = deque()
        self._resources = ExitStack()
        self._start_time: float | None = None
        self._audio_tracks: list[AudioTrack] = []
        self._converter = VideoReformatter()
        self._durations: dict[int | None, int] = {}  # By PTS, of frames buffered in the encoder.
        self._pts = -1
        self._has_failed = False  # After a write error the container accepts no more packets.

    def submit(self, make_image: Callable[[], Array], time: float, duration: float) -> None:
        """Queue a frame. `make_image` returns BGR, on the encoder's thread. Raises OutputError."""
        self._futures.append(self._executor.submit(self._add_frame, make_image, time, duration))
        if len(self._futures) > _MAX_QUEUED_FRAMES:
            self._futures.popleft().result()

    def close(self) -> None:
        """Encode the queued frames and complete the file. Safe to call after an error."""
        self._executor.shutdown()
        try:
            while self._futures:
                self._futures.popleft().result()
        finally:
            with self._wrap_errors(), self._resources:
                if self._start_time is not None and not self._has_failed:
                    self._start_time = None
                    self._mux_packets(None)
                    for track in self._audio_tracks:
                        track.flush_encoder()

    @contextmanager
    def _wrap_errors(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            self._has_failed = True
            if isinstance(error, BrokenPipeError):
                raise
            raise create_write_error(self._name, error) from error

    def _open_container(self, width: int, height: int, start_time: float) -> None:
        container, codec, codec_options, audio_codec = _CODECS[Path(self._name).suffix.lower()]
        options = _KILL_SAFE_OPTIONS[container] if self._info.path is None else {}
        self._output = self._resources.enter_context(av.open(self._path, "w", container, options))
        stream = self._output.add_stream(codec, self._rate, codec_options)
        assert isinstance(stream, av.VideoStream)
        self._stream, context = stream, stream.codec_context
        # 4:2:0 chroma subsampling requires even dimensions.
        context.width, context.height = width + width % 2, height + height % 2
        context.pix_fmt = "yuv420p"
        stream.time_base = context.time_base = Fraction(1, _TICKS_PER_SECOND)
        context.colorspace = context.color_primaries = context.color_trc = _BT709
        context.color_range = ColorRange.MPEG
        if self._info.has_audio and (path := self._info.path):
            for index in find_decodable_tracks(path):
                origin = self._info.offset + start_time
                track = AudioTrack(path, index, origin, self._output, audio_codec)
                self._audio_tracks.append(self._resources.enter_context(closing(track)))

    def _add_frame(self, make_image: Callable[[], Array], time: float, duration: float) -> None:
        if self._has_failed:
            return
        image = make_image()
        with self._wrap_errors():
            if self._start_time is None:
                self._open_container(image.shape[1], image.shape[0], time)
                self._start_time = time
            self._encode_image(image, time - self._start_time, duration or float(1 / self._rate))

    def _encode_image(self, image: Array, output_time: float, duration: float) -> None:
        frame = self._converter.reformat(
            av.VideoFrame.from_numpy_buffer(self._letterbox_image(image), "bgr24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        self._pts = max(round(output_time * _TICKS_PER_SECOND), self._pts + 1)
        frame.pts, frame.time_base = self._pts, Fraction(1, _TICKS_PER_SECOND)
        tick_count = self._durations[self._pts] = round(duration * _TICKS_PER_SECOND)
        self._mux_packets(frame)
        for track in self._audio_tracks:
            track.write_until((self._pts + tick_count) / _TICKS_PER_SECOND)

    def _letterbox_image(self, image: Array) -> Array:
        """Scale and pad `image` to the video's size, keeping its aspect ratio."""
        width, height = self._stream.codec_context.width, self._stream.codec_context.height
        if not (0 <= width - image.shape[1] <= 1 and 0 <= height - image.shape[0] <= 1):
            scale = min(width / image.shape[1], height / image.shape[0])
            image = cv2.resize(image, [max(round(side * scale), 1) for side in image.shape[1::-1]])
        padding_y, padding_x = height - image.shape[0], width - image.shape[1]
        if not padding_y and not padding_x:
            return image
        top, left = padding_y // 2, padding_x // 2
        return cv2.copyMakeBorder(
            image, top, padding_y - top, left, padding_x - left, cv2.BORDER_CONSTANT
        )

    def _mux_packets(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts, 0)
            self._output.mux(packet)
