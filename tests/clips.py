"""Small clips for tests, made from arrays."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

# isort: split
import av

import spotter

SIZE = 320, 180
TICKS = 90000  # a second; whole for every common frame rate
_CODECS = {".webm": "libvpx-vp9", ".avi": "mpeg4", ".gif": "gif"}
_QUICK = {
    "libx264": {"preset": "veryfast", "crf": "18"},
    "libx265": {"preset": "ultrafast", "crf": "16", "x265-params": "log-level=none"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "20"},
    "mpeg4": {"qmax": "3"},
    "mpeg2video": {"qmax": "3"},
}


@cache
def _create_texture(size: tuple[int, int], seed: int) -> np.ndarray:
    coarse = np.random.default_rng(seed).integers(40, 150, (6, 10, 3), np.uint8)
    half = cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)
    return np.hstack([half, half[:, ::-1]])


def create_background(step: int = 0, size: tuple[int, int] = SIZE, seed: int = 0) -> np.ndarray:
    """A smooth BGR picture with no text, which slides 2 px left with each step."""
    return np.roll(_create_texture(size, seed), -2 * step, axis=1)[:, : size[0]].copy()


def draw_text(
    image: np.ndarray,
    text: str,
    at: tuple[int, int] | None = None,
    height: int = 24,
    colour: tuple[int, ...] = (255, 255, 255),
) -> np.ndarray:
    """Draw in place, with the baseline starting `at`, or else centred low as a caption."""
    font = cv2.FontFace("sans")
    if at is None:
        width = cv2.getTextSize((0, 0), text, (0, 0), font, height, 600)[2]
        at = (image.shape[1] - width) // 2, image.shape[0] - height
    cv2.putText(image, text, at, colour, font, height, 600)
    return image


def create_caption_frames(
    captions: Iterable[tuple[str, int, int]], count: int, size: tuple[int, int] = SIZE
) -> list[np.ndarray]:
    """Frames of a moving background. Each caption is (text, first frame, frame after its last)."""
    frames = [create_background(step, size) for step in range(count)]
    for text, first, after in captions:
        for frame in frames[first:after]:
            draw_text(frame, text)
    return frames


def write_clip(
    path: Path,
    frames: Iterable[np.ndarray],
    rate: int = 25,
    *,
    times: Sequence[float] | None = None,
    codec: str | None = None,
    pixels: str = "yuv420p",
    options: Mapping[str, str] | None = None,
    container_options: Mapping[str, str] | None = None,
    sound: float = 0.0,
    prepare: Callable[[av.VideoStream], object] | None = None,
) -> Path:
    """Encode BGR or grey frames, at `times` in seconds or else at a steady `rate`.

    The extension picks the container. `sound` adds that many seconds of a tone. `options` go to
    the encoder, and `prepare` may set tags on the stream.
    """
    codec = codec or _CODECS.get(path.suffix.lower(), "libx264")
    frames = iter(frames)
    first = next(frames)
    tick = Fraction(1, rate if times is None else TICKS)
    with av.open(path, "w", container_options=dict(container_options or {})) as container:
        video = container.add_stream(codec, rate, {**_QUICK.get(codec, {}), **(options or {})})
        encoder = video.codec_context
        encoder.height, encoder.width = first.shape[:2]
        encoder.pix_fmt, encoder.time_base, encoder.thread_count = pixels, tick, 1
        if prepare:
            prepare(video)
        if sound:
            _add_tone(container, sound, "libopus" if path.suffix == ".webm" else "aac")
        for number, image in enumerate(chain([first], frames)):
            frame = av.VideoFrame.from_ndarray(image, "bgr24" if image.ndim == 3 else "gray")
            frame.pts = number if times is None else round(times[number] * TICKS)
            frame.time_base = tick
            container.mux(video.encode(frame))
        container.mux(video.encode())
    return path


def read_timed_text(source: Path, **options: object) -> list[tuple[str | None, float, float]]:
    """The text, start and end of each line that Spotter finds."""
    frames = spotter.spot(source, **options)
    return [(line.text, line.start, line.end) for frame in frames for line in frame.finished]


def write_sound(path: Path, seconds: float = 0.5) -> Path:
    """A file with a tone and no video."""
    with av.open(path, "w") as container:
        _add_tone(container, seconds, "aac")
    return path


def _add_tone(container: av.container.OutputContainer, seconds: float, codec: str) -> None:
    rate = 16000
    audio = container.add_stream(codec, rate, layout="mono")
    wave = np.sin(np.arange(round(seconds * rate), dtype=np.float32) / 6) / 4
    frame = av.AudioFrame.from_ndarray(wave[None], "fltp", "mono")
    frame.sample_rate, frame.pts = rate, 0
    container.mux([*audio.encode(frame), *audio.encode()])
