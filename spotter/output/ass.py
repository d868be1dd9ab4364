"""Advanced SubStation Alpha subtitles, with each line at its position, size and color."""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from spotter.core.geometry import Array
from spotter.output.escaping import escape_controls
from spotter.output.fonts import find_font
from spotter.output.line_store import Content
from spotter.output.subtitles import WORD_JOINER, escape_braces, report_missing_captions
from spotter.output.text_color import Color
from spotter.output.writer import LineWriter
from spotter.results import Keyframe, TimedLine

_DEFAULT_FAMILY = "Arial"
_ARIAL_FAMILIES = "Liberation Sans", "Arimo"  # They have the metrics of Arial.
# Encoding -1 makes libass take the direction of each line from its text.
_HEADER = """\
[Script Info]
ScriptType: v4.00+
PlayResX: {width}
PlayResY: {height}
LayoutResX: {width}
LayoutResY: {height}
WrapStyle: 2
Kerning: yes
ScaledBorderAndShadow: yes
YCbCr Matrix: None

[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, SecondaryColour, OutlineColour, BackColour, \
Bold, Italic, Underline, StrikeOut, ScaleX, ScaleY, Spacing, Angle, BorderStyle, Outline, Shadow, \
Alignment, MarginL, MarginR, MarginV, Encoding
Style: Default,{family},{size},&H00FFFFFF,&H00FFFFFF,&H00000000,&H00000000,\
0,0,0,0,100,100,0,0,1,2,0,5,0,0,0,-1

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
"""
_MEASURE_SIZE = 48  # Pixels per em at which text is measured.
_POLYGON_MARGIN = 1 / 12  # Polygon heights between the glyphs and each side of the polygon.
# The width of a line is measured more accurately than its height. Within this factor of the
# height, the width decides the font size; the rest of the difference becomes horizontal scale.
_HEIGHT_TOLERANCE = 1.12
_SCALE_RANGE = 0.4, 2.0
_MIN_RISE = 0.25  # Polygon heights over the line's length; a smaller tilt is measurement noise.
_OUTLINE_WIDTH = 0.05  # Ems.
_MAX_DARK_LUMA = 70  # A fill up to this gray level gets a white outline.
_LINE_BREAK_PREFIX = re.compile(r"\\(?=[Nnh{}])")


@dataclass(frozen=True)
class _TextMetrics:
    """The extent of a text's glyphs in ems, relative to the center of its layout box."""

    family: str
    line_height: float  # The ASS font size of one em.
    width: float
    height: float
    center_x: float = 0
    center_y: float = 0


class AssWriter(LineWriter):
    """`.ass`: one event per caption line, and per interval between the keyframes of moving text."""

    content = Content.LINES | Content.COLORS

    def close(self) -> None:
        width, height = self.store.statistics.width, self.store.statistics.height
        self.destination.write(
            _HEADER.format(width=width, height=height, family=_DEFAULT_FAMILY, size=height // 18)
        )
        has_events = False
        for line in self.store.iter_captions():
            for event in iter_events(line, self.store.get_color(line)):
                self.destination.write(event)
                has_events = True
        if not has_events:
            report_missing_captions(self)


def iter_events(line: TimedLine, color: Color | None) -> Iterator[str]:
    """Yield the Dialogue rows of `line`. Without `color`, its gray level or white is used."""
    if not (text := escape_controls((line.text or "").replace("\n", " ")).strip()):
        return
    if color is None:
        color = (min(max(round(line.style.fill_luma), 0), 255) if line.style else 255,) * 3
    pieces = list(text) if _is_vertical(text, np.array(line.polygon)) else [text]
    metrics = list(map(_measure_text, pieces))
    for first, last in _iter_intervals(line):
        start, end = _to_centiseconds(first.time), _to_centiseconds(last.time)
        if start == end and line.start < line.end:
            continue
        times = f"{_format_time(start)},{_format_time(max(end, start + 1))}"
        quads = [_split_column(np.array(each.polygon), len(pieces)) for each in (first, last)]
        for piece, piece_metrics, first_quad, last_quad in zip(
            pieces, metrics, *quads, strict=True
        ):
            tags = _format_tags(piece_metrics, first_quad, last_quad, color)
            escaped = escape_braces(_LINE_BREAK_PREFIX.sub(rf"\g<0>{WORD_JOINER}", piece))
            yield f"Dialogue: 0,{times},Default,,0,0,0,,{{{tags}}}{escaped}\n"


def _iter_intervals(line: TimedLine) -> Iterator[tuple[Keyframe, Keyframe]]:
    """Yield the keyframes at both ends of each interval in which `line` is visible."""
    keyframes = line.keyframes or (Keyframe(line.start, line.polygon),)
    if line.fixed:  # Registration noise must not make a caption move or flicker.
        changes = (b for a, b in pairwise(keyframes) if a.visible != b.visible)
        keyframes = tuple(
            Keyframe(k.time, line.polygon, k.visible) for k in (keyframes[0], *changes)
        )
    first = Keyframe(line.start, keyframes[0].polygon, keyframes[0].visible)
    inner = [keyframe for keyframe in keyframes[1:] if line.start < keyframe.time < line.end]
    for start, end in pairwise([first, *inner, Keyframe(line.end, keyframes[-1].polygon)]):
        if start.visible:
            yield start, end


def _is_vertical(text: str, quad: Array) -> bool:
    width, height = np.ptp(quad, axis=0)
    is_cjk = any(unicodedata.east_asian_width(character) in "WF" for character in text)
    return bool(is_cjk and len(text) > 1 and height > 1.5 * width)


def _split_column(quad: Array, count: int) -> list[Array]:
    """Split a vertical column into `count` upright cells. With `count` 1, return `quad`."""
    if count == 1:
        return [quad]
    (left, top), (right, bottom) = quad.min(axis=0), quad.max(axis=0)
    rows = pairwise(np.linspace(top, bottom, count + 1))
    return [np.array([(left, y0), (right, y0), (right, y1), (left, y1)]) for y0, y1 in rows]


@lru_cache(maxsize=1024)
def _measure_text(text: str) -> _TextMetrics:
    if font := find_font(text):
        # The mask's bounds exclude the side bearings, which `getbbox` of the font includes.
        mask, offset = font.get_face(_MEASURE_SIZE).getmask2(text, anchor="ms")
        if bounds := mask.getbbox():
            left, top, right, bottom = (np.add(bounds, offset * 2) / _MEASURE_SIZE).tolist()
            family = _DEFAULT_FAMILY if font.family in _ARIAL_FAMILIES else font.family
            center = (left + right) / 2, (top + bottom + font.ascent - font.descent) / 2
            size = right - left, bottom - top
            return _TextMetrics(family, font.ascent + font.descent, *size, *center)
    # Without a font, assume average glyph widths.
    width = sum(1 if unicodedata.east_asian_width(each) in "WF" else 0.5 for each in text)
    return _TextMetrics(_DEFAULT_FAMILY, 1.12, width, 0.9)


def _format_tags(metrics: _TextMetrics, first_quad: Array, last_quad: Array, color: Color) -> str:
    position, shape, em_size = _fit_text(metrics, first_quad)
    tags = rf"\pos({position}){shape}"
    if not np.array_equal(first_quad, last_quad):
        last_position, last_shape, _ = _fit_text(metrics, last_quad)
        tags = rf"\move({position},{last_position}){shape}\t({last_shape})"
    if metrics.family != _DEFAULT_FAMILY:
        tags += rf"\fn{metrics.family}"
    red, green, blue = color
    tags += rf"\c&H{blue:02X}{green:02X}{red:02X}&\bord{em_size * _OUTLINE_WIDTH:.1f}"
    is_dark = 0.3 * red + 0.59 * green + 0.11 * blue <= _MAX_DARK_LUMA
    return tags + r"\3c&HFFFFFF&" * is_dark


def _fit_text(metrics: _TextMetrics, quad: Array) -> tuple[str, str, float]:
    """Return "X,Y", the size and rotation tags, and the em size that map the text onto `quad`."""
    top_left, top_right, _, bottom_left = quad.tolist()
    height = max(math.dist(top_left, bottom_left), 1)
    width = max(math.dist(top_left, top_right) - 2 * _POLYGON_MARGIN * height, 1)
    size_by_width = width / metrics.width
    size_by_height = height * (1 - 2 * _POLYGON_MARGIN) / metrics.height
    size = min(
        max(size_by_width, size_by_height / _HEIGHT_TOLERANCE), size_by_height * _HEIGHT_TOLERANCE
    )
    size = min(size, size_by_width / _SCALE_RANGE[0])
    scale = min(size_by_width / size, _SCALE_RANGE[1])
    angle = math.atan2(top_right[1] - top_left[1], top_right[0] - top_left[0])
    if abs(angle) * width < _MIN_RISE * height:
        angle = 0
    offset = complex(metrics.center_x * scale, metrics.center_y) * size
    anchor = complex(*quad.mean(axis=0)) - offset * complex(math.cos(angle), math.sin(angle))
    shape = (
        rf"\fs{size * metrics.line_height:.1f}\fscx{100 * scale:.1f}\frz{-math.degrees(angle):z.1f}"
    )
    return f"{anchor.real:.1f},{anchor.imag:.1f}", shape, size


def _to_centiseconds(seconds: float) -> int:
    """Round down, so that an event covers its first frame and not the frame after its last."""
    return math.floor(seconds * 100 + 1e-3)


def _format_time(centiseconds: int) -> str:
    minutes, remainder = divmod(centiseconds, 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{remainder // 100:02}.{remainder % 100:02}"
