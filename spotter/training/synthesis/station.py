"""A synthetic railway platform with signs: the scene of the sample clips."""

import random
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageFont

from spotter.core.geometry import Array
from spotter.errors import DataError
from spotter.training.synthesis.fonts import EM, Font
from spotter.training.synthesis.painting import blend_mask, dilate_mask, generate_smooth_noise
from spotter.training.synthesis.text_rendering import BASELINE, render_line

WIDTH, HEIGHT = 2200, 720
BOLD, MONO = "Lato-Bold.ttf", "LiberationMono-Bold.ttf"
Colour = tuple[int, int, int]  # BGR
WHITE, BLACK, YELLOW = (250, 250, 250), (22, 20, 20), (60, 215, 255)
_NAVY, _GREEN, _RED, _IRON = (96, 48, 18), (70, 120, 20), (52, 48, 170), (70, 62, 52)
_AMBER, _CREAM, _WALL, _WOOD = (40, 180, 255), (220, 238, 246), (178, 204, 224), (58, 96, 146)
_FLOOR_Y = 560  # Row at which the wall ends.
_COLUMN_SPACING = 440  # Pixels.


@cache
def _load_font(name: str) -> Font:
    try:
        return Font(Path(str(ImageFont.truetype(name).path)))
    except OSError:
        raise DataError(f"{name} is not installed (Debian: fonts-lato, fonts-liberation)") from None


@dataclass
class Canvas:
    image: Array  # Float32 BGR.
    lines: list[tuple[str, Array]] = field(default_factory=list)  # Text and rectangle.

    def fill_rectangle(self, x: int, y: int, width: int, height: int, colour: Colour) -> None:
        self.image[max(y, 0) : y + height, max(x, 0) : max(x + width, 0)] = colour

    def draw_plate(self, x: int, y: int, width: int, height: int, colour: Colour) -> None:
        """Draw a framed rectangle with a drop shadow."""
        self.image[y + 6 : y + height + 10, x + 4 : x + width + 9] *= 0.8
        self.fill_rectangle(x - 3, y - 3, width + 6, height + 6, _IRON)
        self.fill_rectangle(x, y, width, height, colour)

    def draw_text(
        self,
        text: str,
        position: tuple[float, float],
        size: float,
        colour: Colour,
        font_name: str = BOLD,
        is_outlined: bool = False,
    ) -> None:
        """Draw one line at font `size` (pixels), with its baseline centred on `position`."""
        line, scale = render_line(text, _load_font(font_name), 0.01, 1.15), size / EM
        mask = cv2.resize(line.mask, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        x, y = round(position[0] - mask.shape[1] / 2), round(position[1] - BASELINE * scale)
        patch = self.image[y : y + mask.shape[0], x : x + mask.shape[1]]
        mask = mask[: patch.shape[0]]
        if is_outlined:
            blend_mask(
                patch, dilate_mask(mask, size * 0.07)[..., None], np.array(BLACK, np.float32)
            )
        blend_mask(patch, mask[..., None], np.array(colour, np.float32))
        self.lines.append((text, line.bounds * scale + np.array([x, y, x, y])))


def draw_station(rng: random.Random, has_signs: bool = True) -> Canvas:
    canvas = Canvas(np.full((HEIGHT, WIDTH, 3), _WALL, np.float32))
    _draw_wall(canvas, rng)
    _draw_platform(canvas)
    if has_signs:
        _draw_signs(canvas)
    canvas.image *= 1 + 0.05 * generate_smooth_noise(rng, (HEIGHT, WIDTH))[..., None]
    return canvas


def _create_gradient(row_count: int, top: Colour, bottom: Colour) -> Array:
    return np.linspace(top, bottom, row_count, dtype=np.float32)[:, None]


def _draw_wall(canvas: Canvas, rng: random.Random) -> None:
    """Draw wall tiles, and arched windows that show a skyline."""
    for row, y in enumerate(range(0, _FLOOR_Y, 20)):
        for x in range(-24 * (row % 2), WIDTH, 48):
            tile = canvas.image[y : y + 19, max(x, 0) : x + 47]
            tile[:] = np.array(_WALL if y < 440 else (112, 116, 48)) * rng.uniform(1.02, 1.08)
    skyline = Canvas(np.repeat(_create_gradient(HEIGHT, (215, 130, 70), (20, 220, 400)), WIDTH, 1))
    for colour, max_height in ((168, 138, 150), 150), ((126, 96, 104), 95):
        for x in range(0, WIDTH, 38):
            skyline.fill_rectangle(
                x, 420 - rng.randint(25, max_height), rng.randint(30, 60), max_height, colour
            )
    window_mask, frame_mask = np.zeros((2, HEIGHT, WIDTH), np.uint8)
    for centre_x in range(_COLUMN_SPACING // 2, WIDTH, _COLUMN_SPACING):
        arch = cv2.ellipse2Poly((centre_x, 235), (140, 130), 0, 180, 360, 3)
        outline = np.array([*arch, (centre_x + 140, 415), (centre_x - 140, 415)], np.int32)
        cv2.fillPoly(window_mask, [outline], 255, cv2.LINE_AA)
        cv2.polylines(frame_mask, [outline], True, 255, 8, cv2.LINE_AA)
        cv2.line(frame_mask, (centre_x, 105), (centre_x, 415), 255, 3)
        cv2.line(frame_mask, (centre_x - 140, 235), (centre_x + 140, 235), 255, 3)
    blend_mask(canvas.image, window_mask[..., None], skyline.image)
    blend_mask(canvas.image, frame_mask[..., None], np.array(_IRON, np.float32))


def _draw_platform(canvas: Canvas) -> None:
    canvas.image[:70] = _create_gradient(70, (52, 44, 38), (92, 82, 72))
    canvas.image[70:130] *= np.linspace(0.7, 1, 60)[:, None, None]
    canvas.image[_FLOOR_Y:] = _create_gradient(HEIGHT - _FLOOR_Y, (112, 116, 122), (74, 76, 82))
    reflection = cv2.blur(canvas.image[_FLOOR_Y - 1 : 2 * _FLOOR_Y - HEIGHT - 1 : -1], (21, 21))
    canvas.image[_FLOOR_Y:] += (reflection - canvas.image[_FLOOR_Y:]) * 0.2
    canvas.fill_rectangle(0, _FLOOR_Y - 8, WIDTH, 10, _IRON)
    canvas.fill_rectangle(0, HEIGHT - 22, WIDTH, 8, (50, 185, 220))
    for x in range(0, WIDTH + 1, _COLUMN_SPACING):
        canvas.fill_rectangle(x - 16, 70, 32, _FLOOR_Y - 55, (84, 82, 40))
        canvas.fill_rectangle(x - 10, 70, 6, _FLOOR_Y - 55, (116, 114, 66))
        for y in 70, _FLOOR_Y - 5:
            canvas.fill_rectangle(x - 26, y, 52, 22, (66, 64, 30))
    for x in 120, 1000, 1880:  # Benches.
        for leg_x in x + 14, x + 178:
            canvas.fill_rectangle(leg_x, 490, 8, 92, BLACK)
        for y in 486, 504, 534:
            canvas.fill_rectangle(x, y, 200, 13, _WOOD)


def _draw_signs(canvas: Canvas) -> None:
    def draw_hanging_sign(x: int, y: int, width: int, height: int, colour: Colour) -> None:
        for rod_x in x + 24, x + width - 28:
            canvas.fill_rectangle(rod_x, 70, 4, y - 70, BLACK)
        canvas.draw_plate(x, y, width, height, colour)

    draw_hanging_sign(290, 140, 300, 66, _NAVY)
    canvas.draw_text("Platform 4", (440, 188), 44, WHITE)
    canvas.draw_plate(350, 290, 180, 130, _CREAM)
    canvas.draw_text("Café Lumière", (440, 332), 25, _RED)
    canvas.draw_text("Coffee €2.40", (440, 370), 21, BLACK)
    canvas.draw_text("Open daily", (440, 400), 21, BLACK)
    draw_hanging_sign(690, 150, 380, 190, BLACK)
    canvas.draw_text("Departures", (880, 194), 32, WHITE)
    for row, departure in enumerate(["09:15 Zürich", "09:32 Málaga", "09:48 Kraków"]):
        canvas.draw_text(departure, (880, 240 + 38 * row), 30, _AMBER, MONO)
    canvas.draw_plate(1150, 330, 340, 70, _RED)
    canvas.draw_text("NORTH HARBOUR", (1320, 378), 34, WHITE)
    draw_hanging_sign(1230, 140, 180, 62, _GREEN)
    canvas.draw_text("Way out", (1320, 184), 36, WHITE)
    draw_hanging_sign(1590, 150, 340, 62, _NAVY)
    canvas.draw_text("Tickets and travel", (1760, 193), 34, WHITE)
    canvas.draw_plate(1680, 290, 160, 110, YELLOW)
    canvas.draw_text("Mind", (1760, 336), 34, BLACK)
    canvas.draw_text("the gap", (1760, 376), 34, BLACK)
