"""Moving backgrounds, and subtitles burned over them with ffmpeg and libass."""

import random
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pysubs2

FRAME_RATE = 25
FRAME_MS = 1000 // FRAME_RATE
SCRIPT_FONTS = {
    "zh_cn": "Noto Sans CJK SC", "zh_tw": "Noto Sans CJK TC", "ja": "Noto Sans CJK JP",
    "ko": "Noto Sans CJK KR", "ar": "Noto Naskh Arabic", "he": "Noto Sans Hebrew",
    "hi": "Noto Sans Devanagari", "th": "Noto Sans Thai",
}  # fmt: skip
_EVENT_OFFSET_MS = 10  # Keeps event boundaries away from frame timestamps.


class TimedText(NamedTuple):
    start_ms: int
    end_ms: int
    text: str


@dataclass(frozen=True)
class Backgrounds:
    """Photographs and clips without text."""

    photos: list[Path]
    clips: list[Path]


@dataclass(frozen=True)
class VideoPlan:
    """The ground truth of one video, and everything needed to render it."""

    cues: list[TimedText]
    other_texts: list[TimedText]  # On screen, but not captions.
    caption_band: tuple[float, float]  # Top and bottom, as fractions of the frame height.
    tolerance_ms: int
    subtitles: pysubs2.SSAFile
    frame_count: int
    generate_frames: Callable[[Backgrounds], Iterator[np.ndarray]]  # Endless BGR backgrounds.
    crf: int = 25


def create_subtitles(size: tuple[int, int], style: pysubs2.SSAStyle) -> pysubs2.SSAFile:
    subtitles = pysubs2.SSAFile()
    subtitles.info.update(PlayResX=size[0], PlayResY=size[1], WrapStyle=2)
    subtitles.styles["Default"] = style
    return subtitles


def add_event(subtitles: pysubs2.SSAFile, timed_text: TimedText, tags: str, layer: int = 0) -> None:
    start_ms, end_ms = (max(time - _EVENT_OFFSET_MS, 0) for time in timed_text[:2])
    text = f"{{{tags}}}" + timed_text.text.replace("\n", r"\N")
    subtitles.append(pysubs2.SSAEvent(start_ms, end_ms, text, layer=layer))


def iter_pan_frames(
    rng: random.Random, image: np.ndarray, size: tuple[int, int], frame_count: int, speed: float
) -> Iterator[np.ndarray]:
    """Yield a pan and zoom over `image`. At a `speed` of 1 the pan can cross its whole margin."""
    zoom = speed * rng.uniform(-0.002, 0.002)
    direction = speed * np.array([rng.uniform(-1, 1), rng.uniform(-1, 1)])
    for index in range(frame_count):
        position = 0.5 + 0.9 * direction * (index / frame_count - 0.5)
        yield crop_to_size(image, size, 1.3 + zoom * (index - 65), position)


def crop_to_size(
    image: np.ndarray, size: tuple[int, int], zoom: float = 1, position: np.ndarray | float = 0.5
) -> np.ndarray:
    """Scale `image` to cover `size`, times `zoom`, and crop it at `position` (0 to 1)."""
    image_size = np.array(image.shape[1::-1])
    scale = max(size / image_size) * zoom
    offset = (size - image_size * scale) * position
    matrix = np.array([[scale, 0, offset[0]], [0, scale, offset[1]]])
    return cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REFLECT)


def render_video(plan: VideoPlan, backgrounds: Backgrounds, path: Path) -> None:
    """Encode the video to `path`, and save its subtitle script beside it."""
    plan.subtitles.save(str(path.with_suffix(".ass")))
    size = f"{plan.subtitles.info['PlayResX']}x{plan.subtitles.info['PlayResY']}"
    partial_path = path.with_suffix(".partial.mp4")
    command = (
        f"ffmpeg -y -v error -f rawvideo -pix_fmt bgr24 -s {size} -r {FRAME_RATE} -i - -vf "
        f"format=yuv420p,ass={path.stem}.ass -preset veryfast -crf {plan.crf} {partial_path.name}"
    )
    with subprocess.Popen(command.split(), stdin=subprocess.PIPE, cwd=path.parent) as encoder:
        for frame in islice(plan.generate_frames(backgrounds), plan.frame_count):
            encoder.stdin.write(frame.tobytes())
    if encoder.returncode:
        raise subprocess.CalledProcessError(encoder.returncode, command)
    partial_path.rename(path)
