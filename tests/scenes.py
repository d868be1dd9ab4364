"""Frames with known text over a textured, moving background, and the engine's results on them."""

from functools import cache

import cv2
import numpy as np

import spotter
from spotter.captions.cues import iter_cues
from spotter.captions.selection import select_captions
from spotter.cascade.pyramid import downsample_image
from spotter.core.types import FramePlanes

SIZE = 640, 360
FONT = cv2.FontFace("sans")


@cache
def _create_landscape(size, seed):
    rng = np.random.default_rng(seed)
    shape = 2 * size[0], size[1]
    image = sum(
        cv2.resize(rng.normal(0, weight, (rows, 3 * rows, 3)), shape, interpolation=cv2.INTER_CUBIC)
        for rows, weight in ((4, 40), (14, 22), (60, 9))
    )
    image = np.clip(image + 110, 0, 255).astype(np.uint8)
    for _ in range(25):
        center = int(rng.integers(shape[0])), int(rng.integers(shape[1]))
        colour = rng.integers(0, 230, 3).tolist()
        cv2.circle(image, center, int(rng.integers(15, 60)), colour, -1, cv2.LINE_AA)
    return image


def create_background(step=0, size=SIZE, seed=0):
    return np.roll(_create_landscape(size, seed), -3 * step, axis=1)[:, : size[0]].copy()


def measure_text_width(text, height=26):
    return cv2.getTextSize((0, 0), text, (0, 0), FONT, height, 500)[2]


def draw_text(image, text, x=None, y=None, height=26, colour=(255, 255, 255), opacity=1.0):
    """Draw outlined text in place. By default it is centered near the bottom, as a caption."""
    x = (image.shape[1] - measure_text_width(text, height)) // 2 if x is None else x
    y = image.shape[0] - height if y is None else y
    mask = np.zeros(image.shape[:2], np.uint8)
    cv2.putText(mask, text, (x, y), (255,), FONT, height, 500)
    rows = np.s_[max(y - 2 * height, 0) : y + height]
    outline = cv2.dilate(mask[rows], np.ones((5, 5), np.uint8))
    for layer, intensity in ((outline, (0, 0, 0)), (mask[rows], colour)):
        cover = layer[..., None] * np.float32(opacity / 255)
        image[rows] = image[rows] * (1 - cover) + np.float32(intensity) * cover
    return image


def create_caption_frames(count, *captions, seed=0, **style):
    """Each caption is (text, first frame, frame after its last)."""
    frames = [create_background(step, seed=seed) for step in range(count)]
    for text, first, after in captions:
        for frame in frames[first:after]:
            draw_text(frame, text, **style)
    return frames


def create_planes(image, time=0.0):
    luma = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return FramePlanes(luma, downsample_image(luma), time)


class EngineRun:
    """An engine's results on a sequence of frames."""

    def __init__(self, frames, rate=25, times=None, **options):
        with spotter.Spotter(**options) as engine:
            self.frames = [
                engine.update(image, times[index] if times else index / rate)
                for index, image in enumerate(frames)
            ]
            lines = [line for frame in self.frames for line in frame.finished] + engine.finish()
        self.lines = sorted(lines, key=lambda line: line.start)
        self.texts = [spotter.text_of(frame.words) for frame in self.frames]
        self.intervals = [
            (line.text, round(line.start, 3), round(line.end, 3)) for line in self.lines
        ]

    @property
    def cues(self):
        last = self.frames[-1]
        span = self.frames[0].time, last.time + last.duration
        cues = iter_cues(
            select_captions(self.lines, last.width, last.height, span), last.width, last.height
        )
        return [(cue.text, round(cue.start, 3), round(cue.end, 3)) for cue in cues]

    def get_word_ids(self, text):
        return {word.track for frame in self.frames for word in frame.words if word.text == text}
