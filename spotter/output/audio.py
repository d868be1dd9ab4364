"""Re-encodes a file's audio into the annotated video, synchronized with the frames."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import repeat
from pathlib import Path

import numpy as np

from spotter.core.geometry import Array

# isort: split
# After OpenCV, or `cv2.imshow` would hang.
import av
from av.container import InputContainer, OutputContainer

_SAMPLE_RATE = 48_000  # Hz; supported by AAC and Opus.
_LAYOUTS = {1: "mono", 2: "stereo", 6: "5.1"}  # By channel count; supported by both codecs.
_CHANNEL_BIT_RATE = 80_000  # Bits per second.
_JITTER_TOLERANCE = _SAMPLE_RATE // 50  # Samples; larger gaps are filled or trimmed.
_MAX_BACKWARD_JUMP = _SAMPLE_RATE * 2  # Samples; a larger jump starts a concatenated recording.
_PREROLL_SECONDS = 1.0  # Decoded before the start, to prime the decoder.
_SILENCE_BLOCK_SIZE = 1024  # Samples.


class AudioTrack:
    """One audio stream of the source, trimmed to the sample and encoded for the output."""

    def __init__(
        self, path: Path, index: int, origin: float, output: OutputContainer, codec: str
    ) -> None:
        """`origin` is the time in the source's container at which the output starts."""
        self._source, self._output = _open_input(path), output
        self._stream = self._source.streams.audio[index]
        self._channel_count = max(
            count for count in _LAYOUTS if count <= max(self._stream.codec_context.channels, 1)
        )
        self._layout = _LAYOUTS[self._channel_count]
        encoder = output.add_stream(codec, _SAMPLE_RATE, layout=self._layout)
        assert isinstance(encoder, av.AudioStream)
        self._encoder = encoder
        self._encoder.codec_context.bit_rate = _CHANNEL_BIT_RATE * self._channel_count
        if self._stream.language:
            self._encoder.metadata["language"] = self._stream.language
        self._blocks = self._iter_continuous_blocks(origin)
        self._pending = np.zeros((self._channel_count, 0), np.float32)
        self._written_count = 0

    def write_until(self, seconds: float) -> None:
        """Encode the audio up to `seconds` of output time."""
        while (missing_count := round(seconds * _SAMPLE_RATE) - self._written_count) > 0:
            if not self._pending.size:
                if (block := next(self._blocks, None)) is None:
                    return
                self._pending = block
                continue
            block, self._pending = (
                self._pending[:, :missing_count],
                self._pending[:, missing_count:],
            )
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block), "fltp", self._layout)
            frame.sample_rate, frame.time_base = _SAMPLE_RATE, Fraction(1, _SAMPLE_RATE)
            frame.pts = self._written_count
            self._written_count += frame.samples
            self._output.mux(self._encoder.encode(frame))

    def flush_encoder(self) -> None:
        self._output.mux(self._encoder.encode(None))

    def close(self) -> None:
        self._source.close()

    def _iter_continuous_blocks(self, origin: float) -> Iterator[Array]:
        """Yield contiguous (channels, samples) blocks from `origin`, with silence in gaps."""
        position, sample_format = 0, None
        for frame in self._decode_frames(origin):
            if sample_format != (
                sample_format := (frame.format.name, frame.layout.name, frame.sample_rate)
            ):
                resampler = av.AudioResampler("fltp", self._layout, _SAMPLE_RATE)
            gap = (
                0 if frame.time is None else round((frame.time - origin) * _SAMPLE_RATE) - position
            )
            if position and gap < -_MAX_BACKWARD_JUMP:
                origin, gap = origin + gap / _SAMPLE_RATE, 0
            elif position and abs(gap) < _JITTER_TOLERANCE:
                gap = 0
            if gap > 0:
                silence = np.zeros((self._channel_count, _SILENCE_BLOCK_SIZE), np.float32)
                yield from repeat(silence, gap // _SILENCE_BLOCK_SIZE)
                yield silence[:, : gap % _SILENCE_BLOCK_SIZE]
                position += gap
            frame.pts = None
            for converted in resampler.resample(frame):
                block = converted.to_ndarray()[:, max(-gap, 0) :]
                gap += converted.samples
                position += block.shape[1]
                yield block

    def _decode_frames(self, origin: float) -> Iterator[av.AudioFrame]:
        """Yield frames from before `origin`, skipping damaged packets and a truncated end."""
        if origin - _PREROLL_SECONDS > (self._source.start_time or 0) / av.time_base:
            with suppress(av.FFmpegError):  # Without an index, decode from the start.
                self._source.seek(round((origin - _PREROLL_SECONDS) * av.time_base))
        with suppress(av.FFmpegError):
            for packet in self._source.demux(self._stream):
                with suppress(av.FFmpegError):
                    yield from packet.decode()


def _open_input(path: Path) -> InputContainer:
    # An absolute path, because FFmpeg parses the text before a colon as a protocol.
    return av.open(str(path.absolute()))


def find_decodable_tracks(path: Path) -> list[int]:
    """Return the indices of the file's audio streams for which FFmpeg has a decoder."""
    with _open_input(path) as source:
        return [index for index, stream in enumerate(source.streams.audio) if stream.codec_context]
