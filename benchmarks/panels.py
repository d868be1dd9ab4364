"""Generated instrument panels whose values change on known frames.

    python -m benchmarks.panels samples/panel.mp4

Needs the DejaVu fonts. The command writes the sample for `spotter watch`.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tests.clips import write_clip

RATE = 25
SIZE = 640, 360
REGIONS = {
    "speed": (220, 30, 380, 60),
    "level": (220, 110, 380, 60),
    "lane": (220, 190, 380, 60),
    "status": (220, 270, 380, 60),
}
_FONTS = "DejaVuSans.ttf", "DejaVuSansMono-Bold.ttf", "DejaVuSerif.ttf", "DejaVuSansCondensed.ttf"
_COLORS = ((24, 26, 30), (235, 240, 235)), ((205, 215, 205), (30, 35, 30))  # Background, text.
_STATUSES = "normal", "ERROR 41", "ERROR 47", "ERROR 17", "standby", "door open"
_BRIEF_FRAME_COUNT = round(0.2 * RATE)


@dataclass(frozen=True, order=True)
class Change:
    frame_index: int
    region: str
    text: str  # Empty if the region becomes blank.


def create_changes(count: int, seed: int) -> list[Change]:
    """Return the initial values and `count` changes. A quarter of the values last 0.2 s."""
    random = Random(seed)
    values = {"speed": "87 km/h", "level": "1042.5", "lane": "3", "status": "normal"}
    changes = [Change(0, region, text) for region, text in values.items()]
    next_indices = {region: RATE + 3 * index for index, region in enumerate(values)}
    for _ in range(count):
        region = min(next_indices, key=next_indices.__getitem__)
        text = values[region]
        while text == values[region]:
            text = _create_value(region, values[region], random)
        values[region] = text
        changes.append(Change(next_indices[region], region, text))
        is_brief = random.random() < 0.25
        next_indices[region] += _BRIEF_FRAME_COUNT if is_brief else random.randint(8, 2 * RATE)
    return changes


def _create_value(region: str, previous: str, random: Random) -> str:
    if region == "status":
        return random.choice((*_STATUSES, ""))
    if region == "speed" and random.random() < 0.4:
        return f"{random.randint(5, 140)} km/h"
    index = random.choice([i for i, character in enumerate(previous) if character.isdigit()])
    return f"{previous[:index]}{random.randint(index == 0, 9)}{previous[index + 1 :]}"


@lru_cache(maxsize=2)
def _render_panel(values: tuple[str, ...], style: int) -> np.ndarray:
    background, color = _COLORS[(style + style // 4) % 2]
    image = Image.new("RGB", SIZE, background)
    draw, font_name = ImageDraw.Draw(image), _FONTS[style % len(_FONTS)]
    label_font, font = (ImageFont.truetype(font_name, size) for size in (22, 36 - 4 * (style % 3)))
    for (name, (x, y, width, height)), text in zip(REGIONS.items(), values, strict=True):
        draw.rectangle((x, y, x + width, y + height), outline=(110, 115, 120))
        draw.text((40, y + height // 2), name.upper(), color, label_font, "lm")
        draw.text((x + 24, y + height // 2), text, color, font, "lm")
    return np.asarray(image)


def iter_frames(
    changes: Sequence[Change],
    frame_count: int,
    style: int = 0,
    noise: float = 0.0,
    shake: float = 0.2,
) -> Iterator[np.ndarray]:
    """Yield frames. `noise` is the standard deviation of sensor noise in gray levels. Unless it
    is 0, the exposure also flickers, and the camera shakes by a deviation of `shake` pixels."""
    values, pending = dict.fromkeys(REGIONS, ""), sorted(changes, reverse=True)
    random = np.random.default_rng(style)
    width, height = SIZE
    field = random.normal(0, noise, (4 * height, 2 * width)).astype(np.float32)
    for index in range(frame_count):
        while pending and pending[-1].frame_index <= index:
            change = pending.pop()
            values[change.region] = change.text
        image = _render_panel(tuple(values.values()), style)
        if noise:
            (dx, dy), gain = random.normal(0, shake, 2), random.normal(1, 0.01)
            luma = cv2.getRectSubPix(
                cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
                SIZE,
                ((width - 1) / 2 + dx, (height - 1) / 2 + dy),
            )
            top, left = random.integers((3 * height, width))
            grain = field[top : top + height, left : left + width]
            image = cv2.addWeighted(luma, gain, grain, 1, 0, dtype=cv2.CV_8U)
        yield image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    values = {
        "speed": {0: "87 km/h", 20: "88 km/h", 45: "104 km/h", 70: "126 km/h", 110: "96 km/h"},
        "level": {0: "1042.5", 35: "1042.6", 90: "1043.6"},
        "lane": {0: "3", 60: "4", 65: "5"},
        "status": {0: "normal", 50: "ERROR 41", 75: "ERROR 47", 100: "normal"},
    }
    changes = [Change(i, name, text) for name in values for i, text in values[name].items()]
    write_clip(parser.parse_args().output, iter_frames(changes, 5 * RATE), RATE)


if __name__ == "__main__":
    main()
