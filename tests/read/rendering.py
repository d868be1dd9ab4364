"""Rendered captions in any script, and engines that read them."""

import subprocess
from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import spotter
from tests.scenes import create_background

ALPHABETIC_FONT, EAST_ASIAN_FONT = "DejaVu Sans", "WenQuanYi Micro Hei"


@cache
def load_font(family, size=30):
    command = ["fc-list", "--format=%{file}\n", f"{family}:weight=80:slant=0:width=100"]
    paths = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\n")
    if not paths[0]:
        pytest.skip(f"needs the font {family}")
    return ImageFont.truetype(min(filter(None, paths)), size)


def render_texts(*items, family=ALPHABETIC_FONT):
    """Return a gray image with each (text, x, y) of `items` outlined and centered at its point."""
    image = Image.fromarray(create_background()).convert("L")
    for text, x, y in items:
        style = {"anchor": "mm", "stroke_width": 2, "stroke_fill": 0}
        ImageDraw.Draw(image).text((x, y), text, 255, load_font(family), **style)
    return np.array(image)


def render_caption(*rows, family=ALPHABETIC_FONT):
    return render_texts(*((row, 320, 270 + 44 * i) for i, row in enumerate(rows)), family=family)


@cache
def create_engine(**options):
    return spotter.Spotter(threads=1, **options)


def read_text(image, **options):
    return spotter.text_of(create_engine(**options).read(image))
