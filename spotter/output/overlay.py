"""Word boxes, line labels, the statistics panel and the heat map, drawn on a frame."""

import math

import cv2
import numpy as np

from spotter.core.geometry import Array
from spotter.output.label_layout import MIN_LABEL_SIZE, LabelLayout, PlacedImage
from spotter.output.labels import DARK, draw_label
from spotter.output.statistics import RunStatistics, merge_cascade_stages
from spotter.results import FrameResult, Word

_BOX_COLOR, _BAR_COLOR, _BAR_BACKGROUND = (120, 230, 60), (60, 170, 255), (80, 76, 72)  # BGR.
_RELATIVE_FONT_SIZE = 1 / 36  # Of the image's shorter side.
_RELATIVE_PANEL_FONT_SIZE = 0.75  # Of the largest label.
_SUBPIXEL_BITS = 3  # Corners have a precision of 1/8 pixel, so that moving boxes do not jitter.
_MIN_THICK_BOX_HEIGHT = 28  # Pixels; a thick box would cover the glyphs of smaller text.
_PANEL_REFRESH_INTERVAL = 0.25  # Seconds of source time; faster changes are illegible.
_PANEL_CORNER_DELAY = 0.5  # Seconds that a corner must be free of text before the panel moves in.
_MAX_PANEL_FRACTION = 0.4  # Of the image's width or height; a larger panel is omitted.
_PANEL_OPACITY = 0.85
# (Cr, Cb) from the first cascade stage to the last: gray, blue, green, yellow and orange.
_HEAT_CHROMA = (128, 128), (120, 146), (114, 122), (132, 100), (158, 100)


def annotate(frame: FrameResult) -> Array:
    """Return a BGR copy of the frame's image with a box per word and a label per line.

    Labels cover neither text nor each other, so a line with no free space beside it has none.
    """
    return Overlay(RunStatistics()).draw_frame(frame)


class Overlay:
    """Draws the frames of one run, resized by `scale`.

    `place_panel` reads the statistics, so call it for each frame in time. `draw_frame` may run
    later, on another thread. With `is_paced`, the panel also shows the playback rate.
    """

    def __init__(self, statistics: RunStatistics, scale: float = 1, is_paced: bool = False) -> None:
        self._statistics, self._scale, self._is_paced = statistics, scale, is_paced
        self._panel: Array | None = None
        self._next_refresh_time = -math.inf
        self._corner_index = 0
        self._corner_text_times = [-math.inf] * 4  # When each corner last had text.
        self._layout = LabelLayout()
        self._layout_key: object = None
        self._labels: list[PlacedImage] = []

    def place_panel(self, frame: FrameResult) -> PlacedImage | None:
        """Return the panel in a corner without text, or None if there is no room for it."""
        width, height = self._get_size(frame)
        if self._panel is None or frame.time >= self._next_refresh_time:
            self._next_refresh_time = frame.time + _PANEL_REFRESH_INTERVAL
            font_size = round(_get_font_size(width, height) * _RELATIVE_PANEL_FONT_SIZE)
            self._panel = self._render_panel(max(font_size, MIN_LABEL_SIZE))
        panel_height, panel_width = self._panel.shape[:2]
        if max(panel_height / height, panel_width / width) > _MAX_PANEL_FRACTION:
            return None
        corners = [(x, y) for y in (0, height - panel_height) for x in (0, width - panel_width)]
        quads, text_times = self._get_quads(frame.words), self._corner_text_times
        minima, maxima = quads.min(axis=1), quads.max(axis=1)
        for index, (x, y) in enumerate(corners):
            if ((maxima > (x, y)) & (minima < (x + panel_width, y + panel_height))).all(1).any():
                text_times[index] = frame.time
        if text_times[self._corner_index] > frame.time - _PANEL_CORNER_DELAY:
            self._corner_index = text_times.index(min(text_times))
        is_free = text_times[self._corner_index] <= frame.time - _PANEL_CORNER_DELAY
        return PlacedImage(self._panel, *corners[self._corner_index]) if is_free else None

    def draw_frame(
        self, frame: FrameResult, panel: PlacedImage | None = None, show_heat: bool = False
    ) -> Array:
        """Return a new BGR image. `show_heat` tints each pixel by its depth in the cascade."""
        source = _blend_heat(frame.image, frame.heat) if show_heat else frame.image
        if self._scale == 1:
            image = np.array(source, order="C")
        else:
            method = cv2.INTER_AREA if self._scale < 1 else cv2.INTER_LINEAR
            image = cv2.resize(source, self._get_size(frame), interpolation=method)
        if panel:
            region = _get_region(image, panel)
            cv2.addWeighted(region, 1 - _PANEL_OPACITY, panel.image, _PANEL_OPACITY, 0, region)
        if frame.words:
            self._draw_words(image, frame.words, panel)
        return image

    def _get_size(self, frame: FrameResult) -> tuple[int, int]:
        return max(round(frame.width * self._scale), 1), max(round(frame.height * self._scale), 1)

    def _get_quads(self, words: tuple[Word, ...]) -> Array:
        return np.multiply([word.polygon for word in words], self._scale).reshape(-1, 4, 2)

    def _draw_words(self, image: Array, words: tuple[Word, ...], panel: PlacedImage | None) -> None:
        font_size, quads = _get_font_size(*image.shape[:2]), self._get_quads(words)
        corners = np.rint((quads - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
        is_large = np.ptp(quads, axis=1).min(axis=1) >= _MIN_THICK_BOX_HEIGHT
        for subset, thickness in (corners[~is_large], 1), (corners[is_large], 2):
            cv2.polylines(image, list(subset), True, _BOX_COLOR, thickness, shift=_SUBPIXEL_BITS)
        reserved = panel.rectangle if panel else None
        if self._layout_key != (layout_key := (words, reserved, image.shape)):
            self._layout_key = layout_key
            self._labels = self._layout.place_labels(words, quads, image.shape, font_size, reserved)
        for label in self._labels:
            _get_region(image, label)[:] = label.image

    def _render_panel(self, font_size: int) -> Array:
        """Render the frame rates, and a bar per stage with the fraction that it rejected."""
        statistics = self._statistics
        rates = [("engine", statistics.recent_engine_fps)]
        rates += [("playback", statistics.recent_fps)] * self._is_paced
        stages = merge_cascade_stages(statistics.stages)
        row_height, margin = font_size * 4 // 3, font_size // 2
        bar_left, bar_right, width = (round(font_size * ems) for ems in (5.6, 9.3, 13))
        row_count = len(rates) + 1 + len(stages)
        panel = np.empty((row_count * row_height + 2 * margin, width, 3), np.uint8)
        cv2.rectangle(panel, (0, 0), panel.shape[1::-1], DARK, cv2.FILLED)
        rows = [(name, f"{rate:,.0f} FPS") for name, rate in rates] + [("", "rejected")]
        rows += [(stage.name, f"{int(100 * stage.rejected_fraction)}%") for stage in stages]
        for index, (name, value) in enumerate(rows):
            row = panel[margin + index * row_height :][:row_height, margin:-margin]
            name_image, value_image = (draw_label(text, font_size) for text in (name, value))
            row[:, : name_image.shape[1]] = name_image[:, : row.shape[1]]
            row[:, -value_image.shape[1] :] = value_image[:, -row.shape[1] :]
        for index, stage in enumerate(stages, len(rates) + 1):
            top = margin + index * row_height + font_size // 3
            bar = panel[top : top + font_size * 2 // 3, bar_left:bar_right]
            bar[:] = _BAR_BACKGROUND
            bar[:, : round(stage.rejected_fraction * bar.shape[1])] = _BAR_COLOR
        return panel


def _get_font_size(width: int, height: int) -> int:
    return max(round(min(width, height) * _RELATIVE_FONT_SIZE), MIN_LABEL_SIZE)


def _get_region(image: Array, placed: PlacedImage) -> Array:
    left, top, right, bottom = placed.rectangle
    return image[top:bottom, left:right]


def _blend_heat(image: Array, heat: Array) -> Array:
    """Keep the luma of `image`, so that no detail is hidden, and take the chroma from `heat`."""
    levels = np.linspace(0, 255, len(_HEAT_CHROMA))
    chroma_tables = (np.interp(range(256), levels, values) for values in np.transpose(_HEAT_CHROMA))
    chroma_planes = [cv2.LUT(heat, table.astype(np.uint8)) for table in chroma_tables]
    luma = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return cv2.cvtColor(cv2.merge([luma, *chroma_planes]), cv2.COLOR_YCrCb2BGR)
