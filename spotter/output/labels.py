"""Rendering of text labels in any script."""

import threading
import unicodedata
from functools import lru_cache

import cv2
import numpy as np

from spotter.core.geometry import Array
from spotter.output.escaping import escape_controls

DARK, LIGHT = (24, 20, 16), (245, 245, 245)  # BGR.
_WEIGHT = 450  # Slightly above regular, to survive video compression.
_PROBE_SIZE = 12  # Pixels; enough to distinguish a glyph from a question mark.
_FIRST_COMPLEX_CHARACTER = "\u0590"  # Hebrew; Latin, Greek and Cyrillic precede it.

_builtin_face = cv2.FontFace("sans")  # Has Latin and Cyrillic glyphs.
_lock = threading.Lock()  # A face holds its current size, and two threads may draw.


@lru_cache(maxsize=1024)
def render_label(text: str, size: int) -> Array | None:
    """Return `text` at `size` pixels per em on a dark BGR image, which is shared and read-only.

    Return None if no font has its glyphs, or if its script cannot be shaped on this system.
    """
    text = escape_controls(text)
    with _lock:
        if text.isascii() or all(map(_has_builtin_glyph, text)):
            return _render_builtin(text, size)
        return _render_system(text, size)


def draw_label(text: str, size: int) -> Array:
    """Return `render_label`, with "?" for the non-ASCII characters of a text that it rejects."""
    label = render_label(text, size)
    return draw_label(text.encode("ascii", "replace").decode(), size) if label is None else label


def _render_builtin(text: str, size: int) -> Array:
    origin = size // 5, size
    width = cv2.getTextSize((0, 0), text, origin, _builtin_face, size, _WEIGHT)[2]
    label = np.full((size * 4 // 3, width + 2 * origin[0], 3), DARK, np.uint8)
    cv2.putText(label, text, origin, LIGHT, _builtin_face, size, _WEIGHT)
    return label


@lru_cache(maxsize=1024)
def _has_builtin_glyph(character: str) -> bool:
    """OpenCV indicates a missing glyph only by drawing a question mark."""
    if character.isascii() or _requires_shaping(character):
        return character.isascii()
    glyph, question_mark = (_render_builtin(each, _PROBE_SIZE) for each in (character, "?"))
    return not np.array_equal(glyph, question_mark)


def _requires_shaping(character: str) -> bool:
    """Return whether `character` is a mark, or a letter that may be joined or reordered."""
    category = unicodedata.category(character)[0]
    return category == "M" or (
        category == "L"
        and character >= _FIRST_COMPLEX_CHARACTER
        and unicodedata.east_asian_width(character) not in "WFH"
        and not unicodedata.name(character, "").startswith(("LATIN", "GREEK"))
    )


def _render_system(text: str, size: int) -> Array | None:
    from PIL import Image, ImageDraw, ImageFont

    from spotter.output.fonts import find_font

    if (font := find_font(text)) is None:
        return None
    face = font.get_face(size)
    if face.layout_engine != ImageFont.Layout.RAQM and any(map(_requires_shaping, text)):
        return None
    left, top, right, bottom = map(int, face.getbbox(text, anchor="ls"))
    margin, baseline = size // 5, max(size, 1 - top)  # Stacked marks may need more height.
    height = baseline + max(size // 3, bottom + 1)
    label = Image.new("RGB", (right - left + 2 * margin, height), DARK)
    ImageDraw.Draw(label).text((margin - left, baseline), text, LIGHT, face, anchor="ls")
    return np.asarray(label)
